# The adaptive bonus against hybrid on all eight maps, without communication.
grid_search:
  env: [grid/pass, grid/pass-narrow-corridor, grid/pass-wide-corridor, grid/pass-small-room, grid/pass-double-room,
        grid/secret-room, grid/multi-room, grid/maze]
  scheme: [hybrid, adaptive]
  seed: [0, 1, 2, 3, 4, 5, 6]
