# The quickstart on the paper's seven seeds.
env: grid/pass
sharing: local
steps: 10e6
grid_search:
  scheme: [lifelong, hybrid]
  seed: [0, 1, 2, 3, 4, 5, 6]
