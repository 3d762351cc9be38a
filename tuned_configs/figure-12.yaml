# Episodic windows of 1, 10 and 50 steps, and the whole episode.
scheme: hybrid
sharing: sum
grid_search:
  env: [grid/pass-double-room, overcooked/small-coor]
  novelty.window: [1, 10, 50, null]
  seed: [0, 1, 2, 3, 4, 5, 6]
