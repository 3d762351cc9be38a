# RWARE's tiny warehouse with two robots, where a delivered shelf earns 1
env: rware:rware-tiny-2ag-v2
steps: 10e6
grid_search:
  scheme: [none, hybrid]
  seed: [0, 1, 2]
