# Reachability on Overcooked and the SMAC simulator. Report it beside figure-7.
sharing: sum
novelty: {episodic: reachability}
grid_search:
  env: [overcooked/small-coor, overcooked/more-exchange, smac-sim/2m_vs_1z]
  scheme: [episodic, lifelong, hybrid]
  seed: [0, 1, 2, 3, 4, 5, 6]
