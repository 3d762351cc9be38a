"""One copy of a user's environment, and what is known of its running episode."""

import random
from typing import Any

from novelty_envs.outside import contract
from novelty_envs.outside.contract import FLOAT64_ERROR


class Episode:
    def __init__(self, env: Any, seed: int) -> None:
        self.env, self._seed = env, seed
        self.number = 0  # of the episodes that have started

    def start(self) -> tuple[Any, Any]:
        """Returns the first observations and infos. Each episode has a seed of its own."""
        seed = random.Random(f"{self._seed} {self.number}").getrandbits(31)
        observations, infos = contract.first_observations(self.env, seed)
        self.number += 1
        self.length = 0
        self.acting = contract.first_agents(self.env, observations)
        self.departed: set = set()  # those who have acted, and have left since
        self.unflagged: set = set()  # of those, the ones who left without a flag
        self.paid = self.rounding = 0.0  # the sum of all rewards, and a bound on its rounding error
        return observations, infos

    def pay(self, reward: float, rounding: float) -> None:
        self.paid += reward
        self.rounding += rounding + (0 if self.paid.is_integer() else abs(self.paid) * FLOAT64_ERROR)
