# SMAC's 8m in our simulator, sparse: the hybrid bonus against none, three seeds each.
env: smac-sim/8m
sharing: sum
steps: 5e6
grid_search:
  scheme: [hybrid, none]
  seed: [0, 1, 2]
