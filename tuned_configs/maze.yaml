# Maze, which has one checkpoint: all five schemes, three seeds each.
env: grid/maze
sharing: local
steps: 3e6
grid_search:
  scheme: [none, lifelong, episodic, hybrid, additive]
  seed: [0, 1, 2]
