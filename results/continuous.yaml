# Continuous control with default settings, beside the discrete twin of one task.
ppo.share_weights: true
tasks:
  Spread: {env: mpe/simple_spread}
  Continuous spread: {env: mpe/simple_spread, env_config: {continuous_actions: true}}
  VMAS balance: {env: vmas/balance, steps: 2e6}
  VMAS navigation: {env: vmas/navigation, steps: 2e6}
  HalfCheetah 2x3: {env: mamujoco/HalfCheetah-2x3, env_config: {agent_obsk: 1}, steps: 2e6}
grid_search:
  seed: [0, 1]
