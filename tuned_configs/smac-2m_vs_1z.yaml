# SMAC's 2m_vs_1z in StarCraft II, sparse: the hybrid bonus against none, three seeds each.
env: smac/2m_vs_1z
sharing: sum
steps: 5e6
grid_search:
  scheme: [hybrid, none]
  seed: [0, 1, 2]
