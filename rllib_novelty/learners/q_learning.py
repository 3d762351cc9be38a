"""What the two learners of action values share: an agent's network, and its targets."""

import numpy as np
from torch import nn

from novelty_envs.batched import Description
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.policies.policy import Policy

MIXER = "mixer"  # its name among a learner's modules


class QNetwork(nn.Module):
    """Its `actor` gives a value for each action. The first action's stands for being dead."""

    def __init__(self, config: TrialConfig, env: Description, rng: np.random.Generator, agents: list[int]) -> None:
        super().__init__()
        self.policy = Policy(config, env, rng)
        self.actor = self.policy.actor


def q_lambda(
    rewards: np.ndarray, next_values: np.ndarray, ended: np.ndarray, traces: np.ndarray | float, gamma: float
) -> np.ndarray:
    """Peng's Q(lambda): `G = r + gamma * ((1 - lambda) * max Q' + lambda * G')`. All arrays are [time, ...].

    `next_values` is `max Q'`, and 0 after a termination. It stands alone where the episode or the batch has ended.
    """
    targets, carried = rewards + gamma * next_values.astype(float), gamma * traces * ~ended
    for time in range(len(rewards) - 2, -1, -1):
        targets[time] += carried[time] * (targets[time + 1] - next_values[time])
    return targets.astype(np.float32)
