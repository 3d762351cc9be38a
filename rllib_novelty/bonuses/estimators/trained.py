"""What the learned estimators share: how their networks are trained and saved."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import nn

from rllib_novelty.data.steps import State, Steps
from rllib_novelty.models.adam import Adam

LEARNING_RATE, STEPS_PER_BATCH = 3e-4, 10
EMBEDDING_SIZE = 32
LEAST_MINIBATCH = 512

Scale = Callable[[np.ndarray], np.ndarray]  # observations [n, size] to a network's inputs


def minibatches(steps: Steps) -> list[np.ndarray]:
    """The valid samples, as flat indices, split evenly into a minibatch for each optimiser step."""
    samples = np.flatnonzero(steps.valid)
    parts = min(len(samples) // LEAST_MINIBATCH or 1, STEPS_PER_BATCH, len(samples))
    return [samples[part::parts] for part in range(parts)]


class Trainer:
    def __init__(self, **networks: nn.Module) -> None:
        self._networks = nn.ModuleDict(networks)
        self._optimizer = Adam(
            [weights for weights in self._networks.parameters() if weights.requires_grad], LEARNING_RATE
        )

    def fit(self, losses: Sequence[Callable[[], torch.Tensor]]) -> float | None:
        """Ten steps, on each of `losses` in turn. Returns their mean, or None if there are none."""
        if not losses:
            return None
        total = 0.0
        for step in range(STEPS_PER_BATCH):
            value = losses[step % len(losses)]()
            value.backward()
            self._optimizer.step()
            total += value.item()
        return total / STEPS_PER_BATCH

    def get_state(self) -> State:
        weights = {name: tensor.numpy().copy() for name, tensor in self._networks.state_dict().items()}
        return {"weights": weights, "optimizer": self._optimizer.get_state()}

    def set_state(self, state: State) -> None:
        self._networks.load_state_dict({name: torch.tensor(array) for name, array in state["weights"].items()})
        self._optimizer.set_state(state["optimizer"])
