# Overcooked narrow-counter with shared novelty: three schemes, three seeds each.
env: overcooked/narrow-counter
sharing: sum
steps: 6e6
grid_search:
  scheme: [lifelong, episodic, hybrid]
  seed: [0, 1, 2]
