# RWARE's tiny warehouse with two robots, where a delivered shelf pays 1 (pip install rware)
env: rware:rware-tiny-2ag-v2
steps: 10e6
novelty: {coef: 0.01}
ppo: {num_envs: 16, rollout_length: 500, entropy_coef: 0.01}
grid_search:
  scheme: [none, hybrid]
  seed: [0, 1, 2]
