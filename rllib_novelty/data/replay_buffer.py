"""The newest episodes, each compressed, so that the buffer's size in memory is also its size in a checkpoint."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rllib_novelty.data.steps import State

# In a checkpoint, the arrays that hold an episode's fields after its data.
SAVED = {
    "steps": "steps",
    "bonus_worths": "discounted_bonus",
    "total_rewards": "total_reward",
    "priorities": "priority",
}


@dataclass(eq=False)
class Episode:
    """One whole episode in a replay buffer."""

    data: bytes = field(repr=False)
    steps: int  #: Its length.
    discounted_bonus: float  #: The discounted sum of the sizes of its bonuses, before any weight.
    total_reward: float  #: The sum of the task's rewards, as a mean over the agents.
    priority: float = 1.0  #: For a buffer of your own to set and read. It is kept in checkpoints.


class ReplayBuffer:
    """It keeps the newest episodes, and draws them uniformly. Override any of its first four methods."""

    def __init__(self, config: dict) -> None:
        self.config = config  #: `estimator_config`.
        self.episodes: list[Episode] = []  #: The oldest comes first.

    def add(self, episode: Episode) -> None:
        """Stores an episode that has just ended."""
        self.episodes.append(episode)

    def evict(self) -> None:
        """Removes one episode. It is called while the buffer is over `replay.buffer_episodes` or `buffer_mb`."""
        del self.episodes[0]

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Sequence[Episode], np.ndarray]:
        """A minibatch's episodes, and the weight of each in the loss."""
        return [self.episodes[index] for index in rng.choice(len(self.episodes), count, replace=False)], np.ones(
            count
        )

    def update(self, episodes: Sequence[Episode], errors: np.ndarray) -> None:
        """Is told the mean absolute TD error of each episode that has just been learned from."""

    @property
    def megabytes(self) -> float:
        return sum(len(episode.data) for episode in self.episodes) / 1e6

    def get_state(self) -> State:
        data = [episode.data for episode in self.episodes]
        state = {"data": np.frombuffer(b"".join(data), np.uint8), "sizes": np.array(list(map(len, data)), np.int64)}
        return state | {key: np.array([getattr(own, name) for own in self.episodes]) for key, name in SAVED.items()}

    def set_state(self, state: State) -> None:
        data = [part.tobytes() for part in np.split(state["data"], np.cumsum(state["sizes"]))[:-1]]
        self.episodes = list(map(Episode, data, *(state[key].tolist() for key in SAVED), strict=True))
