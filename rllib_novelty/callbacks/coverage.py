"""Where one agent goes: over a whole run, and within each episode."""

import numpy as np

from novelty_envs.batched import Description, Floor
from novelty_envs.compiling import compiled
from rllib_novelty.bonuses.estimators.counts import earlier_visits
from rllib_novelty.bonuses.estimators.memory import EpisodeMemory
from rllib_novelty.data.numbering import digests
from rllib_novelty.data.steps import State, Steps
from rllib_novelty.runs.visits import WALL


class Visits:
    """How many steps have ended in each cell."""

    def __init__(self, floor: Floor) -> None:
        self._floor, self._counts, self._frontier = floor, np.zeros(floor.walls.size, np.int64), 0

    def add(self, steps: Steps) -> dict[str, float]:
        cells = self._floor.cells_of(steps.observations).ravel()
        arrivals = np.bincount(steps.after.ravel(), minlength=len(cells))
        self._frontier += len(np.unique(cells[(arrivals > 0) & (self._counts[cells] == 0)]))
        np.add.at(self._counts, cells, arrivals)
        metrics: dict[str, float] = {"frontier": self._frontier}
        if len(self._floor.bottleneck):
            metrics["bottleneck_visits"] = float(self._counts[self._floor.bottleneck].mean())
        return metrics

    def on_map(self) -> np.ndarray:
        return np.where(self._floor.walls, WALL, self._counts.reshape(self._floor.walls.shape))

    def get_state(self) -> State:
        cells = np.flatnonzero(self._counts)
        return {"cells": cells, "counts": self._counts[cells]}

    def set_state(self, state: State) -> None:
        self._counts[:], self._frontier = 0, len(state["cells"])
        self._counts[state["cells"]] = state["counts"]


class Revisits:
    """A state is what the count bonuses count, or else the whole observation. The start is a visit."""

    def __init__(self, env: Description) -> None:
        self._seen, self._keys_of = env.novelty_columns, env.keys_of or digests
        self._memory, self._running = EpisodeMemory(None), np.zeros((0, 2), np.int32)

    def add(self, steps: Steps, closing: np.ndarray) -> np.ndarray:
        """Distinct states and the most visits to one, [episode, 2], for those that `closing` [time, env] ends."""
        keys, recall = self._memory.recall(steps, self._keys_of(steps.observations[:, self._seen]))
        if not len(self._running):
            self._running = np.ones((closing.shape[1], 2), np.int32)
        closed = np.empty((np.count_nonzero(closing), 2), np.int32)
        _tally(earlier_visits(*recall, len(keys)), steps.first, steps.valid, closing, self._running, closed)
        return closed

    def get_state(self) -> State:
        return {"memory": self._memory.get_state(), "running": self._running.copy()}

    def set_state(self, state: State) -> None:
        self._memory.set_state(state["memory"])
        self._running = state["running"].copy()


@compiled(allocates=False)
def _tally(
    earlier: np.ndarray,
    first: np.ndarray,
    valid: np.ndarray,
    closing: np.ndarray,
    running: np.ndarray,
    closed: np.ndarray,
) -> None:
    """Compiled: it is a recursion in time. `running` [env, 2] is moved on, and `closed` is written."""
    count = 0
    for time in range(len(earlier)):
        for env in range(earlier.shape[1]):
            if first[time, env]:
                running[env, 0] = running[env, 1] = 1
            if valid[time, env]:
                running[env, 0] += earlier[time, env] == 0
                running[env, 1] = max(running[env, 1], earlier[time, env] + 1)
            if closing[time, env]:
                closed[count, 0], closed[count, 1] = running[env, 0], running[env, 1]
                count += 1
