# The paper's comparison, under the robust recipe. `hybrid` is in the blocks of robust.yaml.
recipe: robust
stop_at_success: 0.9
grid_search:
  scheme: [lifelong, episodic, additive]
  seed: [0, 1, 2]
