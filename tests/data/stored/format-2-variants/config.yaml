env: grid/pass
env_config: {max_steps: 40}
steps: 600
model: {hidden: 8}
ppo: {num_envs: 8, rollout_length: 25, epochs: 3}
evaluation: {every: 400, episodes: 2}
variants:
  Robust: {recipe: robust}
  MAPPO: {ppo: {critic: central, share_weights: true}}
