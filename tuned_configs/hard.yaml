# The field's hard exploration tasks, under the robust recipe with shared weights
# The package ships runs of the preset `baselines` on these tasks: see `report --against baselines`.
recipe: robust
ppo.share_weights: true
evaluation: {every: 5e5, episodes: 100}
tasks:
  # With a short sight, an agent has to remember where the food was.
  Foraging 2s-9x9-3p-2f-coop: {env: "lbforaging:Foraging-2s-9x9-3p-2f-coop-v3", steps: 4e6, ppo.recurrent: true}
  Foraging 2s-11x11-3p-2f-coop: {env: "lbforaging:Foraging-2s-11x11-3p-2f-coop-v3", steps: 4e6, ppo.recurrent: true}
  Foraging 2s-12x12-2p-2f-coop: {env: "lbforaging:Foraging-2s-12x12-2p-2f-coop-v3", steps: 4e6, ppo.recurrent: true}
  Foraging 4s-11x11-3p-2f-coop: {env: "lbforaging:Foraging-4s-11x11-3p-2f-coop-v3", steps: 5e6, ppo.recurrent: true}
  Foraging 7s-20x20-5p-3f-coop: {env: "lbforaging:Foraging-7s-20x20-5p-3f-coop-v3", steps: 3e6}
  Foraging 8s-25x25-8p-5f-coop: {env: "lbforaging:Foraging-8s-25x25-8p-5f-coop-v3", steps: 3e6}
  Foraging 7s-30x30-7p-4f-coop: {env: "lbforaging:Foraging-7s-30x30-7p-4f-coop-v3", steps: 3e6}
  RWARE tiny-2ag-hard: {env: "rware:rware-tiny-2ag-hard-v2", steps: 4e6}
  RWARE tiny-4ag-hard: {env: "rware:rware-tiny-4ag-hard-v2", steps: 4e6}
  RWARE small-4ag-hard: {env: "rware:rware-small-4ag-hard-v2", steps: 3e6}
  RWARE medium-4ag-hard: {env: "rware:rware-medium-4ag-hard-v2", steps: 10e6}
  RWARE large-4ag-hard: {env: "rware:rware-large-4ag-hard-v2", steps: 10e6}
  # The battles reward only the win.
  Simulated 3m: {env: smac-sim/3m, steps: 2e6, env_config.random_starts: true}
  Simulated 8m: {env: smac-sim/8m, steps: 2e6}
  SMAX 2s3z: {env: smax/2s3z, steps: 5e6, env_config.reward: win}
  SMAX smacv2_5_units: {env: smax/smacv2_5_units, steps: 10e6, env_config.reward: win}
  Overcooked NarrowCounter: {env: overcooked/narrow-counter, steps: 5e6}
  Overcooked counter circuit:
    env: overcooked/counter_circuit_o_1order
    steps: 5e6
    env_config: {reward: deliveries, observation: lossless, auto_cook: true}
grid_search:
  seed: [0, 1, 2, 3, 4]
