"""`scheme: adaptive`: a bonus that one agent sizes from its own novelty and its own rewards."""

import numpy as np

from rllib_novelty.bonuses.steps import State

MEMORY = 0.9  # of the reward's flow, from one batch to the next
MOST_OF_PRIZE = 0.5  # what going on for ever may be worth, against the largest reward seen


def _relative(novelty: np.ndarray, steps: int) -> np.ndarray:
    """With a mean size of 1 over `steps`, unless it is 0 throughout."""
    total = np.abs(novelty).sum(dtype=float)
    return novelty * (steps / total) if total else novelty


class AdaptiveBonus:
    def __init__(self, level: float, episodic_share: float, recede: bool, gamma: float) -> None:
        self._level, self._share, self._recede, self._gamma = level, episodic_share, recede, gamma
        self._prize = 0.0  # the largest reward of any step so far
        self._paid = self._episodes = 0.0  # fading sums of the positive rewards, and of the episodes begun

    def observe(self, rewards: np.ndarray, episodes: int) -> None:
        """Take in a batch's extrinsic rewards, and the number of episodes that began in it."""
        self._prize = max(self._prize, float(rewards.max()))
        self._paid = MEMORY * self._paid + float(rewards.clip(min=0).sum(dtype=float))
        self._episodes = MEMORY * self._episodes + episodes

    @property
    def weight(self) -> float:
        """The mean bonus for a step."""
        if not (self._prize and self._recede):
            return self._level
        flow = self._paid / max(self._prize * self._episodes, self._paid, np.finfo(float).tiny)
        return min(self._level, MOST_OF_PRIZE * (1 - self._gamma) * self._prize) * (1 - flow)

    def __call__(self, hybrid: np.ndarray, episodic: np.ndarray, steps: int) -> np.ndarray:
        """The bonus [time, env], for a batch in which the agent acted `steps` times."""
        mixed = (1 - self._share) * _relative(hybrid, steps) + self._share * _relative(episodic, steps)
        return self.weight * mixed

    def get_state(self) -> State:
        return {"prize": self._prize, "paid": self._paid, "episodes": self._episodes}

    def set_state(self, state: State) -> None:
        self._prize, self._paid, self._episodes = (float(state[key]) for key in ("prize", "paid", "episodes"))
