"""Random network distillation (Burda et al., 2019)."""

from functools import partial

import numpy as np
import torch

from rllib_novelty.bonuses.estimators.trained import EMBEDDING_SIZE, Scale, Trainer, minibatches
from rllib_novelty.bonuses.setup import EstimatorSetup
from rllib_novelty.data.steps import Losses, State, Steps
from rllib_novelty.models.relu import ReluNetwork


class Rnd:
    """The mean squared error of a trained predictor against a frozen random target."""

    def __init__(self, scale: Scale, size: int, rng: np.random.Generator, normalise: bool = False) -> None:
        self._scale, self._normalise = scale, normalise
        self._target = ReluNetwork(size, 2, EMBEDDING_SIZE, rng).requires_grad_(False)
        self._predictor = ReluNetwork(size, 4, EMBEDDING_SIZE, rng)
        self._trainer = Trainer(target=self._target, predictor=self._predictor)
        self._moments = np.zeros(3)  # of all errors so far: their number, sum, and sum of squares

    def _examples(self, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """The predictor's input and target for each row."""
        inputs = self._scale(steps.observations)
        return inputs, self._target(torch.from_numpy(inputs)).numpy()

    def _errors(self, inputs: np.ndarray, targets: np.ndarray) -> torch.Tensor:
        return (self._predictor(torch.from_numpy(inputs)) - torch.from_numpy(targets)).square().mean(dim=1)

    @torch.no_grad()
    def errors(self, steps: Steps) -> np.ndarray:
        """For each row."""
        return self._errors(*self._examples(steps)).numpy()

    def moments_with(self, errors: np.ndarray) -> tuple[np.float32, np.float32]:
        """The mean and the standard deviation of all errors so far, once these are counted in."""
        self._moments += errors.size, errors.sum(dtype=float), np.square(errors).sum(dtype=float)
        _, mean, mean_square = self._moments / max(self._moments[0], 1)
        return np.float32(mean), np.float32(np.sqrt(max(mean_square - mean**2, 0)) + 1e-8)

    def score(self, steps: Steps) -> np.ndarray:
        errors = self.errors(steps).take(steps.after)
        return errors / self.moments_with(errors[steps.valid])[1] if self._normalise else errors

    def learn(self, steps: Steps) -> Losses:
        inputs, targets = self._examples(steps)

        def loss(samples: np.ndarray) -> torch.Tensor:
            counts = np.bincount(steps.after.take(samples))
            rows = np.flatnonzero(counts)
            return torch.from_numpy(counts[rows] / len(samples)).float() @ self._errors(inputs[rows], targets[rows])

        return {"rnd_loss": self._trainer.fit([partial(loss, samples) for samples in minibatches(steps)])}

    def get_state(self) -> State:
        return self._trainer.get_state() | {"moments": self._moments.copy()}

    def set_state(self, state: State) -> None:
        self._trainer.set_state(state)
        self._moments = state["moments"].copy()


def rnd(setup: EstimatorSetup) -> Rnd:
    return Rnd(setup.scale, setup.size, setup.rng(), setup.normalise_rnd)


class NovelD(Rnd):
    """`max(novelty(after) - novelty(before) / 2, 0)`, for the norm of RND's error (Zhang et al., 2021)."""

    def __init__(self, setup: EstimatorSetup) -> None:
        super().__init__(setup.scale, setup.size, setup.rng())

    def score(self, steps: Steps) -> np.ndarray:
        norms = np.sqrt(EMBEDDING_SIZE * self.errors(steps))
        return np.maximum(norms.take(steps.after) - norms.take(steps.before) / 2, 0)
