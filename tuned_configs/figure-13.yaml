# Distinct cells and revisits within an episode, on Pass.
env: grid/pass
sharing: local
grid_search:
  scheme: [episodic, lifelong, hybrid]
  seed: [0, 1, 2, 3, 4, 5, 6]
