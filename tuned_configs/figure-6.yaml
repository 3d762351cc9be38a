# Learning curves with summed novelty on six maps.
sharing: sum
grid_search:
  env:
    - grid/maze
    - grid/pass
    - grid/pass-small-room
    - grid/pass-double-room
    - grid/pass-wide-corridor
    - grid/pass-narrow-corridor
  scheme: [episodic, lifelong, hybrid]
  seed: [0, 1, 2, 3, 4, 5, 6]
