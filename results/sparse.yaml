# The robust recipe on the paper's tasks, with its own defaults. Trials stop once they are solved.
recipe: robust
stop_at_success: 0.9
tasks:
  Maze: {env: grid/maze}
  Pass: {env: grid/pass}
  DoubleRoom: {env: grid/pass-double-room}
  NarrowCorridor: {env: grid/pass-narrow-corridor}
  SmallRoom: {env: grid/pass-small-room}
  WideCorridor: {env: grid/pass-wide-corridor}
  SecretRoom: {env: grid/secret-room}
  MultiRoom with sum: {env: grid/multi-room, sharing: sum, steps: 15e6}
  SmallCoor: {env: overcooked/small-coor}
  MoreExchange with sum: {env: overcooked/more-exchange, sharing: sum}
  2m_vs_1z: {env: smac-sim/2m_vs_1z, steps: 1e6}
  3m: {env: smac-sim/3m, steps: 3e6}
grid_search:
  seed: [0, 1, 2, 3, 4]
