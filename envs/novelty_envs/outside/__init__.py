"""Any PettingZoo `ParallelEnv` or RLlib `MultiAgentEnv`, as a batched environment."""
