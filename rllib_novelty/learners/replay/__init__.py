"""QMIX as PyMARL has it: a buffer of episodes, double Q-learning and a target network."""
