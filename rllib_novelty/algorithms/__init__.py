"""The learners: PPO, HAPPO, PQN and QMIX, each beside its keys."""
