"""Sparse cooperative environments, batched for training and as PettingZoo `ParallelEnv`s."""

from novelty_envs.catalog import env_names
from novelty_envs.documents import InputError
from novelty_envs.parallel import parallel_env

__all__ = ["InputError", "env_names", "parallel_env"]
