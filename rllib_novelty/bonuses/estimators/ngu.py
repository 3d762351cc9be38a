"""The two factors of Never Give Up's bonus (Badia et al., 2020), with that paper's constants."""

import numpy as np

from novelty_envs.compiling import compiled
from rllib_novelty.bonuses.estimators.embedding import EmbeddingNovelty
from rllib_novelty.bonuses.estimators.memory import Recall
from rllib_novelty.bonuses.estimators.rnd import Rnd
from rllib_novelty.bonuses.setup import EstimatorSetup
from rllib_novelty.data.steps import State, Steps

NEIGHBOURS = 10
KERNEL_EPSILON, CLUSTER_DISTANCE, PSEUDO_COUNT, LARGEST_SIMILARITY = 1e-4, 0.008, 0.001, 8.0
LARGEST_MODULATOR = 5.0


class LifelongModulator(Rnd):
    """`1 + (error - mean) / deviation` of RND's error, held within 1 and 5."""

    def __init__(self, setup: EstimatorSetup) -> None:
        super().__init__(setup.scale, setup.size, setup.rng())

    def score(self, steps: Steps) -> np.ndarray:
        errors = self.errors(steps).take(steps.after)
        mean, deviation = self.moments_with(errors[steps.valid])
        return np.clip(1 + (errors - mean) / deviation, 1, LARGEST_MODULATOR)


class PseudoCounts(EmbeddingNovelty):
    """One over the root of a soft count of the step's ten nearest neighbours in the episode's memory."""

    def __init__(self, setup: EstimatorSetup) -> None:
        super().__init__(setup.scale, setup.size, setup.num_actions, setup.window, nearest_squares, setup.rng())
        self._sums = np.zeros(2)  # of all squared distances to neighbours so far: their number and their sum

    def score(self, steps: Steps) -> np.ndarray:
        squares = super().score(steps)
        met = squares[np.isfinite(squares) & steps.valid[..., None]]
        self._sums += met.size, met.sum(dtype=float)
        return pseudo_count_bonus(squares, max(self._sums[1], 1e-12) / max(self._sums[0], 1))

    def get_state(self) -> State:
        return super().get_state() | {"sums": self._sums.copy()}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._sums = state["sums"].copy()


def pseudo_count_bonus(squares: np.ndarray, mean_square: float) -> np.ndarray:
    """From the squared distances [..., neighbour], which are infinite where the memory has too few."""
    distances = np.maximum(squares / np.float32(mean_square) - CLUSTER_DISTANCE, 0)
    similarity = np.sqrt((KERNEL_EPSILON / (distances + KERNEL_EPSILON)).sum(axis=-1)) + PSEUDO_COUNT
    return np.where(similarity > LARGEST_SIMILARITY, 0, 1 / similarity)


@compiled(fastmath={"contract", "reassoc"})
def nearest_squares(embeddings: np.ndarray, recall: Recall) -> np.ndarray:
    """[time, env, neighbour], in rising order. Compiled: a step meets up to a whole episode."""
    sequence, oldest, position = recall
    nearest = np.full((*position.shape, NEIGHBOURS), np.inf, np.float32)
    for time in range(position.shape[0]):
        for env in range(position.shape[1]):
            item, smallest = sequence[position[time, env]], nearest[time, env]
            for other in sequence[oldest[time, env] : position[time, env]]:
                square = np.float32(0)
                for axis in range(embeddings.shape[1]):
                    square += (embeddings[item, axis] - embeddings[other, axis]) ** 2
                if square < smallest[-1]:
                    slot = NEIGHBOURS - 1
                    while slot and smallest[slot - 1] > square:
                        smallest[slot] = smallest[slot - 1]
                        slot -= 1
                    smallest[slot] = square
    return nearest
