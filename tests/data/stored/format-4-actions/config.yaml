steps: 600
scheme: none
model: {hidden: 4}
ppo: {num_envs: 8, rollout_length: 25}
tasks:
  Market: {env: "market.py:Market"}
  VMAS: {env: vmas/passage}
  MuJoCo: {env: mamujoco/Hopper-3x1}
