"""Novelty from counting cells, or other discrete observations."""

from collections.abc import Callable

import numpy as np

from novelty_envs.compiling import compiled
from rllib_novelty.bonuses.estimators.memory import EpisodeMemory
from rllib_novelty.bonuses.setup import EstimatorSetup
from rllib_novelty.data.numbering import digests
from rllib_novelty.data.steps import Estimator, State, Steps, as_bytes

KeysOf = Callable[[np.ndarray], np.ndarray]  # observations [n, size] -> what is counted, [n, k] int32


def inverse_root(visits: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(visits.astype(np.float32) + 1)


def first_visit(visits: np.ndarray) -> np.ndarray:
    return (visits == 0).astype(np.float32)


class LifelongCount(Estimator):
    """`1 / sqrt(N + 1)`. The whole batch is counted before any of it is looked up, so order plays no part."""

    def __init__(self, keys_of: KeysOf) -> None:
        self._keys_of = keys_of
        self._numbers: dict[bytes, int] = {}  # of the keys met so far
        self._counts = np.zeros(0, np.int64)

    def score(self, steps: Steps) -> np.ndarray:
        known = self._numbers
        numbers = np.array(
            [known.setdefault(key, len(known)) for key in as_bytes(self._keys_of(steps.observations)).tolist()]
        )
        self._counts = np.pad(self._counts, (0, len(known) - len(self._counts)))
        np.add.at(self._counts, numbers, np.bincount(steps.after[steps.valid], minlength=len(numbers)))
        return inverse_root(self._counts[numbers]).take(steps.after)

    def get_state(self) -> State:
        return {"keys": np.frombuffer(b"".join(self._numbers), np.int32), "counts": self._counts.copy()}

    def set_state(self, state: State) -> None:
        self._counts = state["counts"].copy()
        keys = as_bytes(state["keys"].reshape(len(self._counts), -1)).tolist() if len(self._counts) else []
        self._numbers = {key: number for number, key in enumerate(keys)}


class EpisodicCount(Estimator):
    """`formula` of the number of times that the reached cell stands in the episode's memory."""

    def __init__(self, keys_of: KeysOf, window: int | None, formula: Callable[[np.ndarray], np.ndarray]) -> None:
        self._keys_of, self._formula = keys_of, formula
        self._memory = EpisodeMemory(window)

    def score(self, steps: Steps) -> np.ndarray:
        keys, recall = self._memory.recall(steps, self._keys_of(steps.observations))
        return self._formula(earlier_visits(*recall, len(keys)))

    def get_state(self) -> State:
        return self._memory.get_state()

    def set_state(self, state: State) -> None:
        self._memory.set_state(state)


def lifelong_count(setup: EstimatorSetup) -> LifelongCount:
    return LifelongCount(setup.keys_of or digests)


def inverse_counts(setup: EstimatorSetup) -> EpisodicCount:
    return EpisodicCount(setup.keys_of or digests, setup.window, inverse_root)


def first_visits(setup: EstimatorSetup) -> EpisodicCount:
    """Where there are no cells to count, as for `first-sight`, a state is the exact observation."""
    return EpisodicCount(setup.keys_of or digests, setup.window, first_visit)


def earlier_visits(sequence: np.ndarray, oldest: np.ndarray, position: np.ndarray, num_items: int) -> np.ndarray:
    """How often each step's item stands in its memory."""
    _slide(
        sequence.view(np.uint32), oldest, position, np.zeros(num_items, np.int32), visits := np.empty_like(position)
    )
    return np.ascontiguousarray(visits)


@compiled(allocates=False)
def _slide(
    sequence: np.ndarray, oldest: np.ndarray, position: np.ndarray, tally: np.ndarray, visits: np.ndarray
) -> None:
    """Compiled: the tally slides along, step by step."""
    start = end = 0
    for env in range(position.shape[1]):
        for time in range(position.shape[0]):
            while end < position[time, env]:
                tally[sequence[end]] += 1
                end += 1
            while start < oldest[time, env]:
                tally[sequence[start]] -= 1
                start += 1
            visits[time, env] = tally[sequence[end]]
