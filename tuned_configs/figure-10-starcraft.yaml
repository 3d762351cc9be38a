# Reachability on 2m_vs_1z in StarCraft II.
env: smac/2m_vs_1z
sharing: sum
novelty: {episodic: reachability}
grid_search:
  scheme: [episodic, lifelong, hybrid]
  seed: [0, 1, 2, 3, 4, 5, 6]
