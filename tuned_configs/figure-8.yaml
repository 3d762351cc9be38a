# Learning curves with MACE.
sharing: mace
grid_search:
  env:
    - grid/pass
    - grid/pass-narrow-corridor
    - overcooked/small-coor
    - overcooked/more-exchange
    - overcooked/narrow-counter
  scheme: [episodic, lifelong, hybrid]
  seed: [0, 1, 2, 3, 4, 5, 6]
