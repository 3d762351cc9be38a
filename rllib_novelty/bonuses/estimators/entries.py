"""Novelty by feature: lifelong and episodic counts for each dimension of the observation, and for each pair.

A whole observation is new in a thousand idle ways, which drown the one that matters, such as holding a soup. So
each dimension is rounded to a bin, and a *feature* is one dimension in one bin, or two dimensions each in one. The
idea is near width-based search (Lipovetzky & Geffner, 2012) and CMAE's restricted spaces (Liu et al., 2021).
"""

import math
from typing import Any

import numpy as np

from rllib_novelty.bonuses.estimators import walking
from rllib_novelty.bonuses.estimators.features import Binned, Features
from rllib_novelty.bonuses.setup import EstimatorSetup
from rllib_novelty.data.steps import Estimator, State, Steps
from rllib_novelty.upgrade.checkpoints import upgraded_counts

POWER = 0.5


class EntryFirstVisits(Estimator):
    """1 if the step reaches a feature for the first time in its episode, else 0. The start counts as reached."""

    def __init__(self, setup: EstimatorSetup) -> None:
        self.features = Features(setup)
        self.counts = np.zeros(self.features.size, np.int32)  # of the episodes that have reached each feature
        self._reached = self._nothing_reached(0)

    def _nothing_reached(self, num_envs: int) -> walking.Reached:
        singles = np.zeros((num_envs, math.ceil(self.features.num_singles / 8)), np.uint8)
        return walking.Reached(singles, np.zeros((num_envs, *self.features.tables.pairs.shape[:2]), np.uint64))

    def walk(self, steps: Steps) -> tuple[Binned, np.ndarray, np.ndarray]:
        """Moves on by one batch. Returns its binned rows, the counts before it, and [time, env] the least of those
        counts among the features that each step was the first of its episode to reach, or -1 if there is none."""
        binned, num_envs = self.features.bin(steps, self.counts), steps.first.shape[1]
        if len(self._reached.singles) != num_envs:  # also when stock PPO is restored with other EnvRunners
            self._reached = self._nothing_reached(num_envs)
        earlier = self.counts.copy()
        return (
            binned,
            earlier,
            walking.walk(binned, self.features.tables, steps, self._reached, earlier, self.counts),
        )

    def score(self, steps: Steps) -> np.ndarray:
        return (self.walk(steps)[2] >= 0).astype(np.float32)

    def get_state(self) -> State:
        reached = {name: bits.copy() for name, bits in self._reached._asdict().items()}
        return {"counts": self.counts.copy()} | reached | self.features.get_state()

    def set_state(self, state: State) -> None:
        state = upgraded_counts(state, self.features)
        self.counts = state["counts"].copy()
        self.features.set_state(state)
        self._reached = walking.Reached(state["singles"].copy(), state["pairs"].copy())


class EntryCounts(EntryFirstVisits):
    """`1 / sqrt(N + 1)` of the step's rarest feature, for the N episodes of earlier batches that reached it.

    Beside `entry-first-visit`, a step that reaches new features is judged by those alone. A scheme then gives the
    largest of its values over the features: of `lifelong * episodic`, or of `lifelong + episodic`.
    """

    def __init__(self, setup: EstimatorSetup) -> None:
        super().__init__(setup)
        self.prefers_new = False
        self.needs_old = True  # whether it matters what a step scores that reaches nothing new
        self.is_new = np.zeros(0, bool)  # [time, env]: of the last batch

    def score(self, steps: Steps) -> np.ndarray:
        binned, earlier, least_new = self.walk(steps)
        self.is_new = least_new >= 0
        least = np.full(least_new.shape, np.inf, np.float32)
        if self.needs_old:
            least = walking.least_counts(binned, self.features.tables, earlier).take(steps.after).astype(np.float32)
        if self.prefers_new:
            least[self.is_new] = least_new[self.is_new]
        return (least + 1) ** np.float32(-POWER)


class SameWalk(Estimator):
    """An episodic estimator beside a lifelong one that has already walked through the batch, and noted `is_new`."""

    def __init__(self, lifelong: Any) -> None:
        self._lifelong = lifelong

    def score(self, steps: Steps) -> np.ndarray:
        return self._lifelong.is_new.astype(np.float32)
