# The inverse count as episodic novelty. Report it beside figure-6.
sharing: sum
novelty: {episodic: inverse-count}
grid_search:
  env: [grid/pass, grid/pass-narrow-corridor, grid/pass-double-room]
  scheme: [episodic, lifelong, hybrid]
  seed: [0, 1, 2, 3, 4, 5, 6]
