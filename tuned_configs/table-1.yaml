# Four tasks, three sharings and four schemes.
grid_search:
  env: [grid/pass, grid/pass-narrow-corridor, overcooked/small-coor, overcooked/narrow-counter]
  sharing: [local, sum, mace]
  scheme: [episodic, lifelong, hybrid, additive]
  seed: [0, 1, 2, 3, 4, 5, 6]
