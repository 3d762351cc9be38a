# Level-Based Foraging, 8 x 8, where two agents must lift each food together (pip install lbforaging)
env: lbforaging:Foraging-8x8-2p-2f-coop-v3
steps: 1.5e6
novelty: {coef: 0.01}  # the whole episode's reward is 1
ppo: {rollout_length: 50, entropy_coef: 0.01}
grid_search:
  scheme: [none, hybrid]
  seed: [0, 1, 2]
