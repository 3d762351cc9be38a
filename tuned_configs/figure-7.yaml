# Learning curves with summed novelty on Overcooked and the SMAC simulator.
sharing: sum
grid_search:
  env:
    - overcooked/small-coor
    - overcooked/more-exchange
    - overcooked/narrow-counter
    - smac-sim/2m_vs_1z
    - smac-sim/3m
    - smac-sim/8m
  scheme: [episodic, lifelong, hybrid]
  seed: [0, 1, 2, 3, 4, 5, 6]
