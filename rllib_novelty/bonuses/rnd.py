"""Random network distillation (Burda et al., 2019)."""

import numpy as np
import torch

from rllib_novelty.bonuses.steps import Losses, State, Steps
from rllib_novelty.bonuses.trained import EMBEDDING_SIZE, Scale, Trainer
from rllib_novelty.networks.relu import relu_network


class Rnd:
    """The mean squared error of a trained predictor against a frozen random target."""

    def __init__(self, scale: Scale, size: int, rng: np.random.Generator, normalise: bool = False) -> None:
        self._scale, self._normalise = scale, normalise
        self._target = relu_network(size, 2, EMBEDDING_SIZE, rng).requires_grad_(False)
        self._predictor = relu_network(size, 4, EMBEDDING_SIZE, rng)
        self._trainer = Trainer(target=self._target, predictor=self._predictor)
        self._moments = np.zeros(3)  # of all errors so far: their number, sum, and sum of squares

    def _error(self, inputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return (self._predictor(inputs) - targets).square().mean(dim=1)

    @torch.no_grad()
    def score(self, steps: Steps) -> np.ndarray:
        inputs = torch.from_numpy(self._scale(steps.observations))
        errors = self._error(inputs, self._target(inputs)).numpy().take(steps.after)
        if not self._normalise:
            return errors
        self._moments += errors.size, errors.sum(dtype=float), np.square(errors).sum(dtype=float)
        _, mean, mean_square = self._moments / self._moments[0]
        return errors / np.float32(np.sqrt(max(mean_square - mean**2, 0)) + 1e-8)

    def learn(self, steps: Steps) -> Losses:
        inputs = torch.from_numpy(self._scale(steps.observations))
        counts = np.bincount(steps.after.ravel(), minlength=len(inputs))
        shares, targets = torch.from_numpy(counts / steps.after.size).float(), self._target(inputs)
        return {"rnd_loss": self._trainer.fit(lambda: shares @ self._error(inputs, targets))}

    def get_state(self) -> State:
        return self._trainer.get_state() | {"moments": self._moments.copy()}

    def set_state(self, state: State) -> None:
        self._trainer.set_state(state)
        self._moments = state["moments"].copy()
