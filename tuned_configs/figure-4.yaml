# Revisit pressure (beta) on three maps.
sharing: sum
grid_search:
  env: [grid/pass, grid/pass-wide-corridor, grid/pass-narrow-corridor]
  scheme: [episodic, lifelong, hybrid]
  seed: [0, 1, 2, 3, 4, 5, 6]
