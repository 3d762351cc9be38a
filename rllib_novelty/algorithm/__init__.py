"""Independent PPO on RLlib, with arrays in place of episode objects."""
