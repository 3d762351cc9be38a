# Train on a map of your own:  rllib-novelty train examples/own_map.yaml
# Expect hybrid to solve it on both seeds, and no bonus on neither.
env: airlock.yaml
steps: 10e6
stop_at_success: 0.9
grid_search:
  scheme: [none, hybrid]
  seed: [0, 1]
