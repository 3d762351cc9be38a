"""The robust recipe's bonus, for rare features that an episode reaches for the first time.

A *projection* is one dimension of the observation, or a pair of dimensions. A *feature* is one projection in one of
its bins. docs/methods/robust.md has the formulas.
"""

import math

import numpy as np

from novelty_envs.compiling import compiled
from rllib_novelty.bonuses.estimators.bins import ObservedBins
from rllib_novelty.bonuses.estimators.walking import visit
from rllib_novelty.bonuses.setup import EstimatorSetup
from rllib_novelty.data.steps import Estimator, State, Steps

BINS = 32
MOST_PAIRED = 11  # dimensions. A larger observation has no pairs
TINY = 1e-30
MEMORY = 1e6  # steps, over which the counts fall to 1 / e
LEAST_EARNED = 0.3  # added to what a projection earns in an episode, so that one which never changes stays bounded


class FeatureNovelty(Estimator):
    """A sum over a step's features, in which every projection earns about as much in an episode as any other.

    With `by_rarity` a feature is worth -log p, where p is the share of recent episodes that have reached it, and
    otherwise 1. With `first_only` it counts only at its first visit in an episode. The start counts as visited.
    """

    def __init__(self, setup: EstimatorSetup, by_rarity: bool, first_only: bool) -> None:
        self._by_rarity, self._first_only = by_rarity, first_only
        self._bins = ObservedBins(np.full(setup.size, BINS))
        self._pairs = np.column_stack(np.triu_indices(setup.size if setup.size <= MOST_PAIRED else 0, 1))
        counts = [setup.size, len(self._pairs)]
        self._sizes = np.repeat([BINS, BINS**2], counts)  # [projection]: the number of its features
        self._offsets = (np.cumsum(self._sizes) - self._sizes).astype(np.int32)
        self._weights = np.repeat([1, setup.size / max(len(self._pairs), 1)], counts)  # pairs have half of the sum

        self._episodes = np.zeros(len(self._sizes))  # [projection]: those that have begun
        self._reached = np.zeros(self._sizes.sum())  # [feature]: the episodes that have reached it
        self._credited = np.zeros(self._sizes.sum())  # [feature]: the steps whose sums it has been in
        self._visited = np.zeros((0, math.ceil(len(self._reached) / 8)), np.uint8)  # [env, byte]: in this episode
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
        np.add.at(self._reached, found, 1.0)
        if not self._first_only:
            found, at = (
                features[steps.after[steps.valid]].ravel(),
                np.flatnonzero(steps.valid).repeat(len(self._sizes)),
            )
        np.add.at(self._credited, found, 1.0)
        sums = np.bincount(at, self._worths()[found], minlength=steps.valid.size)
        return sums.reshape(steps.valid.shape).astype(np.float32)

    def _worths(self) -> np.ndarray:
        """[feature], divided by what its projection has earned in an episode, on average."""
        episodes, worths = self._episodes.clip(min=TINY), np.ones(len(self._reached))
        if self._by_rarity:
            worths = np.log(episodes.repeat(self._sizes) / self._reached.clip(min=TINY)).clip(min=0)
        earned = np.add.reduceat(self._credited * worths, self._offsets) / episodes
        return worths * (self._weights / (earned + LEAST_EARNED)).repeat(self._sizes)

    def _features_of(self, steps: Steps) -> np.ndarray:
        """[row, projection].

        A projection whose bins have widened, and so changed their meaning, is counted afresh.
        """
        rows = np.ascontiguousarray(steps.observations, np.float32)
        if (widened := self._bins.fit(rows, steps.rows_met())).any():
            widened = np.append(widened, widened[self._pairs].any(axis=1))
            self._episodes[widened] = np.count_nonzero(~steps.first[0])  # those that are running
            self._reached[widened.repeat(self._sizes)] = self._credited[widened.repeat(self._sizes)] = 0
        bins, (one, other) = self._bins(rows), self._pairs.T
        return np.hstack([bins, BINS * bins[:, one] + bins[:, other]]) + self._offsets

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
            for projection in range(len(new) if valid[time, env] else 0):
                if new[projection] != old[projection] and visit(bits, new[projection]):
                    found[count], at[count] = new[projection], time * num_envs + env
                    count += 1
    return count
