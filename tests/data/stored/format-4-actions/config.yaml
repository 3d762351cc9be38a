steps: 600
scheme: none
model: {hidden: 4}
ppo: {num_envs: 2, rollout_length: 100}
evaluation: {episodes: 1}
tasks:
  Market: {env: "market.py:Market"}
  VMAS: {env: vmas/passage, env_config: {max_steps: 20}}
  MuJoCo: {env: mamujoco/Hopper-3x1}
