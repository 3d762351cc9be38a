# Overcooked small-coor with shared novelty: three schemes, three seeds each.
env: overcooked/small-coor
sharing: sum
steps: 6e6
grid_search:
  scheme: [lifelong, episodic, hybrid]
  seed: [0, 1, 2]
