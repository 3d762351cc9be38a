# The field's standard tasks at their published budgets: the robust recipe's IPPO and MAPPO, with and without exploring
# To add your method, write a file with `extends: benchmark` and one more variant, and give it the same --out.
recipe: robust
ppo.share_weights: true
evaluation: {every: 1e6, episodes: 200}
tasks:
  Foraging 8x8-2p-2f-coop: {env: "lbforaging:Foraging-8x8-2p-2f-coop-v3", steps: 20e6}
  Foraging 15x15-3p-5f: {env: "lbforaging:Foraging-15x15-3p-5f-v3", steps: 20e6}
  Foraging 15x15-4p-3f: {env: "lbforaging:Foraging-15x15-4p-3f-v3", steps: 20e6}
  Foraging 15x15-4p-5f: {env: "lbforaging:Foraging-15x15-4p-5f-v3", steps: 20e6}
  RWARE tiny-2ag: {env: "rware:rware-tiny-2ag-v2", steps: 40e6}
  RWARE tiny-4ag: {env: "rware:rware-tiny-4ag-v2", steps: 40e6}
  RWARE small-4ag: {env: "rware:rware-small-4ag-v2", steps: 40e6}
  Cramped room:
    env: overcooked/cramped_room
    steps: 5e6
    env_config: &published {reward: shaped, observation: lossless, auto_cook: true}
  Asymmetric advantages: {env: overcooked/asymmetric_advantages, steps: 5e6, env_config: *published}
  Coordination ring: {env: overcooked/coordination_ring, steps: 5e6, env_config: *published}
  Forced coordination: {env: overcooked/forced_coordination, steps: 5e6, env_config: *published}
  Counter circuit: {env: overcooked/counter_circuit_o_1order, steps: 5e6, env_config: *published}
  Spread: {env: mpe/simple_spread, steps: 20e6}
  Simulated 3m: {env: smac-sim/3m, steps: 10e6, env_config: {reward: shaped}}
variants:
  IPPO: {scheme: none, ppo.kept_wins: 0}
  IPPO + robust: {}
  MAPPO: {scheme: none, ppo.kept_wins: 0, ppo.critic: state}
  MAPPO + robust: {ppo.critic: state}
grid_search:
  seed: [0, 1, 2, 3, 4]
