# Overcooked more-exchange with shared novelty: three schemes, three seeds each.
env: overcooked/more-exchange
sharing: sum
steps: 6e6
grid_search:
  scheme: [lifelong, episodic, hybrid]
  seed: [0, 1, 2]
