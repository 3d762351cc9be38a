# A check on the learner: 3m in our simulator, with SMAC's shaped reward and no bonus.
env: smac-sim/3m
env_config: {reward: shaped}
scheme: none
steps: 5e6
stop_at_success: 0.9
grid_search:
  seed: [0, 1, 2]
