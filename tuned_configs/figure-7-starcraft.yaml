# Figure 7's three scenarios in StarCraft II.
sharing: sum
grid_search:
  env: [smac/2m_vs_1z, smac/3m, smac/8m]
  scheme: [episodic, lifelong, hybrid]
  seed: [0, 1, 2, 3, 4, 5, 6]
