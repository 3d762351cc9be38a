"""The newest episodes, each compressed, so that the buffer's size in memory is also its size in a checkpoint."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from novelty_envs.documents import InputError
from rllib_novelty.bonuses.steps import State
from rllib_novelty.config.sections import Replay

CODEC = pa.Codec("zstd")


class Stored(NamedTuple):
    data: bytes
    steps: int
    bonus_worth: float  # the size of its discounted bonuses


class Buffer:
    def __init__(self, keys: Replay, width: int) -> None:
        """`width` is that of an episode's rows."""
        self._keys, self._width = keys, width
        self._episodes, self.bytes = deque[Stored](), 0

    def __len__(self) -> int:
        return len(self._episodes)

    def add(self, rows: np.ndarray, bonus_worth: float) -> None:
        """The oldest go once there are too many, or they take too much room."""
        keys = self._keys
        self._episodes.append(Stored(CODEC.compress(rows, asbytes=True), len(rows) - 1, bonus_worth))
        self.bytes += len(self._episodes[-1].data)
        while len(self) > keys.buffer_episodes or self.bytes > keys.buffer_mb * 1e6:
            if len(self) <= keys.batch_episodes:
                raise InputError(
                    f"replay.buffer_mb: {keys.buffer_mb:g} MB hold only {len(self) - 1} of these episodes, and a "
                    f"minibatch has {keys.batch_episodes}. Raise it, or lower replay.batch_episodes"
                )
            self.bytes -= len(self._episodes.popleft().data)

    def draw(self, rng: np.random.Generator) -> list[Stored]:
        """One minibatch, with no episode twice."""
        return [self._episodes[index] for index in rng.choice(len(self), self._keys.batch_episodes, replace=False)]

    def rows_of(self, episodes: Sequence[Stored]) -> np.ndarray:
        """[row, width], with one episode after another."""
        sizes = (4 * self._width * (episode.steps + 1) for episode in episodes)
        parts = [CODEC.decompress(episode.data, size) for episode, size in zip(episodes, sizes, strict=True)]
        return np.concatenate([np.frombuffer(part, np.float32) for part in parts]).reshape(-1, self._width)

    def get_state(self) -> State:
        return {
            "data": np.frombuffer(b"".join(episode.data for episode in self._episodes), np.uint8),
            "sizes": np.array([len(episode.data) for episode in self._episodes], np.int64),
            "steps": np.array([episode.steps for episode in self._episodes], np.int64),
            "bonus_worths": np.array([episode.bonus_worth for episode in self._episodes], float),
        }

    def set_state(self, state: State) -> None:
        parts = np.split(state["data"], np.cumsum(state["sizes"]))[:-1]
        columns = [part.tobytes() for part in parts], state["steps"].tolist(), state["bonus_worths"].tolist()
        self._episodes, self.bytes = deque(map(Stored, *columns)), len(state["data"])
