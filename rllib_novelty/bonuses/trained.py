"""What the learned estimators share: how their networks are trained and saved."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from rllib_novelty.bonuses.steps import State
from rllib_novelty.networks.adam import Adam

LEARNING_RATE, STEPS_PER_BATCH = 3e-4, 10
EMBEDDING_SIZE = 32

Scale = Callable[[np.ndarray], np.ndarray]  # observations [n, size] to a network's inputs


class Trainer:
    def __init__(self, **networks: nn.Module) -> None:
        self._networks = nn.ModuleDict(networks)
        self._optimizer = Adam(
            [weights for weights in self._networks.parameters() if weights.requires_grad], LEARNING_RATE
        )

    def fit(self, loss: Callable[[], torch.Tensor], steps: int = STEPS_PER_BATCH) -> float:
        """Returns the mean loss over the steps."""
        total = 0.0
        for _ in range(steps):
            value = loss()
            value.backward()
            self._optimizer.step()
            total += value.item()
        return total / steps

    def get_state(self) -> State:
        weights = {name: tensor.numpy().copy() for name, tensor in self._networks.state_dict().items()}
        return {"weights": weights, "optimizer": self._optimizer.get_state()}

    def set_state(self, state: State) -> None:
        self._networks.load_state_dict({name: torch.tensor(array) for name, array in state["weights"].items()})
        self._optimizer.set_state(state["optimizer"])
