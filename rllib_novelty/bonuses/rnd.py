"""Random network distillation (Burda et al., 2019)."""

from functools import partial

import numpy as np
import torch

from rllib_novelty.bonuses.steps import Losses, State, Steps
from rllib_novelty.bonuses.trained import EMBEDDING_SIZE, Scale, Trainer, minibatches
from rllib_novelty.networks.relu import ReluNetwork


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
    def score(self, steps: Steps) -> np.ndarray:
        errors = self._errors(*self._examples(steps)).numpy().take(steps.after)
        if not self._normalise:
            return errors
        valid = errors[steps.valid]
        self._moments += valid.size, valid.sum(dtype=float), np.square(valid).sum(dtype=float)
        _, mean, mean_square = self._moments / max(self._moments[0], 1)
        return errors / np.float32(np.sqrt(max(mean_square - mean**2, 0)) + 1e-8)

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
