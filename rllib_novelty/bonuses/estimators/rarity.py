"""The robust recipe's bonus, for rare features that an episode reaches for the first time.

A *feature* is one dimension of the observation in one of its bins. docs/methods/robust.md has the formulas.
"""

import math

import numpy as np

from novelty_envs.compiling import compiled
from rllib_novelty.bonuses.estimators.bins import ObservedBins
from rllib_novelty.bonuses.estimators.walking import visit
from rllib_novelty.bonuses.setup import EstimatorSetup
from rllib_novelty.data.steps import Estimator, State, Steps

BINS = 32
TINY = 1e-30
MEMORY = 1e6  # steps, over which the counts fall to 1 / e
LEAST_EARNED = 0.3  # added to what a dimension earns in an episode, so that one which never changes stays bounded


class FeatureNovelty(Estimator):
    """A sum over a step's features, in which every dimension earns about as much in an episode as any other.

    With `by_rarity` a feature is worth -log p, where p is the share of recent episodes that have reached it, and
    otherwise 1. With `first_only` it counts only at its first visit in an episode. The start counts as visited.
    """

    def __init__(self, setup: EstimatorSetup, by_rarity: bool, first_only: bool) -> None:
        self._by_rarity, self._first_only = by_rarity, first_only
        self._bins = ObservedBins(np.full(setup.size, BINS))
        self._episodes = np.zeros((setup.size, 1))  # [dimension, 1]: those that have begun
        self._reached = np.zeros((setup.size, BINS))  # [dimension, bin]: the episodes that have reached it
        self._credited = np.zeros((setup.size, BINS))  # [dimension, bin]: the steps whose sums it has been in
        self._visited = np.zeros((0, self._reached.size // 8), np.uint8)  # [env, byte]: in this episode
        self.is_new = np.zeros(0, bool)  # [time, env], of the last batch: the step made a first visit

    def score(self, steps: Steps) -> np.ndarray:
        features = self._features_of(steps)
        found, at = self._first_visits(features, steps)
        for counts in (self._episodes, self._reached, self._credited):
            counts *= math.exp(-steps.valid.size / MEMORY)
        self._episodes += np.count_nonzero(steps.first & steps.valid)
        is_step = at >= 0
        self.is_new = np.bincount(at[is_step], minlength=steps.valid.size).reshape(steps.valid.shape) > 0
        if self._first_only:  # a start earns nothing, and so does not make its features less rare
            found, at = found[is_step], at[is_step]
        np.add.at(self._reached.ravel(), found, 1.0)
        if not self._first_only:
            found = features[steps.after[steps.valid]].ravel()
            at = np.flatnonzero(steps.valid).repeat(features.shape[1])
        np.add.at(self._credited.ravel(), found, 1.0)
        sums = np.bincount(at, self._worths().ravel()[found], minlength=steps.valid.size)
        return sums.reshape(steps.valid.shape).astype(np.float32)

    def _worths(self) -> np.ndarray:
        """[dimension, bin], divided by what that dimension has earned in an episode, on average."""
        episodes, worths = self._episodes.clip(min=TINY), np.ones_like(self._reached)
        if self._by_rarity:
            worths = np.log(episodes / self._reached.clip(min=TINY)).clip(min=0)
        earned = (self._credited * worths).sum(axis=1, keepdims=True) / episodes
        return worths / (earned + LEAST_EARNED)

    def _features_of(self, steps: Steps) -> np.ndarray:
        """[row, dimension], as flat indices into [dimension, bin].

        A dimension whose bins have widened, and so changed their meaning, is counted afresh.
        """
        rows = np.ascontiguousarray(steps.observations, np.float32)
        widened = self._bins.fit(rows, steps.rows_met())
        self._episodes[widened] = np.count_nonzero(~steps.first[0])  # those that are running
        self._reached[widened] = self._credited[widened] = 0
        return self._bins(rows) + BINS * np.arange(len(widened), dtype=np.int32)

    def _first_visits(self, features: np.ndarray, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """Each one's feature, and its step as a flat index into [time, env], or -1 for an episode's start."""
        if len(self._visited) != steps.first.shape[1]:  # also when stock PPO is restored with other EnvRunners
            self._visited = np.zeros((steps.first.shape[1], self._visited.shape[1]), np.uint8)
        found, at = np.empty((2, 2 * steps.first.size * features.shape[1]), np.int32)
        count = _walk(features, steps.before, steps.after, steps.first, steps.valid, self._visited, found, at)
        return found[:count], at[:count]

    def get_state(self) -> State:
        arrays = {name: getattr(self, f"_{name}").copy() for name in ("episodes", "reached", "credited", "visited")}
        return arrays | {"bins": self._bins.get_state()}

    def set_state(self, state: State) -> None:
        self._bins.set_state(state["bins"])
        for name in state.keys() - {"bins"}:
            setattr(self, f"_{name}", state[name].copy())


def rarity(setup: EstimatorSetup) -> FeatureNovelty:
    return FeatureNovelty(setup, by_rarity=True, first_only=False)


def first_visits(setup: EstimatorSetup) -> FeatureNovelty:
    return FeatureNovelty(setup, by_rarity=False, first_only=True)


@compiled(allocates=False)
def _walk(
    features: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    first: np.ndarray,
    valid: np.ndarray,
    visited: np.ndarray,
    found: np.ndarray,
    at: np.ndarray,
) -> int:
    """Writes `found` and `at`, and returns how many it has written. Each step of an episode depends on the last."""
    count, (length, num_envs) = 0, first.shape
    for env in range(num_envs):
        bits = visited[env]
        for time in range(length):
            old, new = features[before[time, env]], features[after[time, env]]
            if first[time, env] and valid[time, env]:
                bits[:] = 0
                for feature in old:
                    visit(bits, feature)
                    found[count], at[count] = feature, -1
                    count += 1
            for dimension in range(len(new) if valid[time, env] else 0):
                if new[dimension] != old[dimension] and visit(bits, new[dimension]):
                    found[count], at[count] = new[dimension], time * num_envs + env
                    count += 1
    return count
