# Optimistic PPO on Pass.
env: grid/pass
ppo: {optimistic: true}
grid_search:
  sharing: [local, sum]
  scheme: [episodic, lifelong, hybrid]
  seed: [0, 1, 2, 3, 4, 5, 6]
