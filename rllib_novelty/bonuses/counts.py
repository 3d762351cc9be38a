"""Novelty from counting cells."""

from collections.abc import Callable

import numpy as np
from numba import njit

from rllib_novelty.bonuses.memory import EpisodeMemory
from rllib_novelty.bonuses.steps import Losses, State, Steps

CellsOf = Callable[[np.ndarray], np.ndarray]


def inverse_root(visits: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(visits.astype(np.float32) + 1)


def first_visit(visits: np.ndarray) -> np.ndarray:
    return (visits == 0).astype(np.float32)


class LifelongCount:
    """`1 / sqrt(N + 1)`. The whole batch is counted before any of it is looked up, so order plays no part."""

    def __init__(self, cells_of: CellsOf, num_cells: int) -> None:
        self._cells_of = cells_of
        self._counts = np.zeros(num_cells, np.int64)

    def score(self, steps: Steps) -> np.ndarray:
        cells = self._cells_of(steps.observations)
        np.add.at(self._counts, cells, np.bincount(steps.after.ravel(), minlength=len(cells)))
        return inverse_root(self._counts[cells]).take(steps.after)

    def learn(self, steps: Steps) -> Losses:
        return {}

    def get_state(self) -> State:
        return {"counts": self._counts.copy()}

    def set_state(self, state: State) -> None:
        self._counts[:] = state["counts"]


class EpisodicCount:
    """`formula` of the number of times that the reached cell stands in the episode's memory."""

    def __init__(self, cells_of: CellsOf, window: int | None, formula: Callable[[np.ndarray], np.ndarray]) -> None:
        self._cells_of, self._formula = cells_of, formula
        self._memory = EpisodeMemory(window)

    def score(self, steps: Steps) -> np.ndarray:
        cells, recall = self._memory.recall(steps, self._cells_of(steps.observations)[:, None])
        return self._formula(earlier_visits(*recall, len(cells)))

    def learn(self, steps: Steps) -> Losses:
        return {}

    def get_state(self) -> State:
        return self._memory.get_state()

    def set_state(self, state: State) -> None:
        self._memory.set_state(state)


@njit(cache=True)
def earlier_visits(sequence: np.ndarray, oldest: np.ndarray, position: np.ndarray, num_items: int) -> np.ndarray:
    """How often each step's item stands in its memory. Compiled: the tally slides along, step by step."""
    visits, tally = np.empty_like(position), np.zeros(num_items, np.int32)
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
    return visits
