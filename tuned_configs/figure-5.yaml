# Learning curves with local novelty.
sharing: local
grid_search:
  env: [grid/maze, grid/pass, grid/pass-narrow-corridor, overcooked/small-coor, overcooked/narrow-counter]
  scheme: [episodic, lifelong, hybrid]
  seed: [0, 1, 2, 3, 4, 5, 6]
