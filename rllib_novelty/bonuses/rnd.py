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

    def _errors(self, observations: np.ndarray) -> torch.Tensor:
        inputs = torch.from_numpy(self._scale(observations))
        return (self._predictor(inputs) - self._target(inputs)).square().mean(dim=1)

    @torch.no_grad()
    def score(self, steps: Steps) -> np.ndarray:
        errors = self._errors(steps.observations).numpy().take(steps.after)
        if not self._normalise:
            return errors
        valid = errors[steps.valid]
        self._moments += valid.size, valid.sum(dtype=float), np.square(valid).sum(dtype=float)
        _, mean, mean_square = self._moments / max(self._moments[0], 1)
        return errors / np.float32(np.sqrt(max(mean_square - mean**2, 0)) + 1e-8)

    def learn(self, steps: Steps) -> Losses:
        def loss(samples: np.ndarray) -> torch.Tensor:
            rows, counts = np.unique(steps.after.take(samples), return_counts=True)
            return torch.from_numpy(counts / len(samples)).float() @ self._errors(steps.observations[rows])

        return {"rnd_loss": self._trainer.fit([partial(loss, samples) for samples in minibatches(steps)])}

    def get_state(self) -> State:
        return self._trainer.get_state() | {"moments": self._moments.copy()}

    def set_state(self, state: State) -> None:
        self._trainer.set_state(state)
        self._moments = state["moments"].copy()
