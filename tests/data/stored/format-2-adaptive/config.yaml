env: grid/pass
env_config: {max_steps: 40, goal: {rows: [5, 9], cols: [0, 9]}}
scheme: adaptive
steps: 600
model: {hidden: 8}
ppo: {num_envs: 8, rollout_length: 25, epochs: 3}
