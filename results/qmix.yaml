# QMIX with a replay buffer and all its defaults, on two battles that pay for damage.
learner: replay
scheme: none
evaluation: {every: 5e4, episodes: 200}
tasks:
  Shaped 3m: {env: smac-sim/3m, env_config: {reward: shaped}, steps: 2e5}
  SMAX 2s3z: {env: smax/2s3z, steps: 6e5}
grid_search:
  seed: [0, 1, 2]
