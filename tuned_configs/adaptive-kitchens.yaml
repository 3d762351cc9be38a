# The adaptive bonus against hybrid on the three Overcooked layouts, without communication.
grid_search:
  env: [overcooked/small-coor, overcooked/narrow-counter, overcooked/more-exchange]
  scheme: [hybrid, adaptive]
  seed: [0, 1, 2]
