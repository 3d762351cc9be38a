# Pass: the lifelong bonus against the hybrid one, two seeds each.
env: grid/pass
sharing: local
steps: 10e6
grid_search:
  scheme: [lifelong, hybrid]
  seed: [0, 1]
