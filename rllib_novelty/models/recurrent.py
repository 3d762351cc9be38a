"""A memory after a feed-forward network: a GRU, or a minimal one."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import nn

from rllib_novelty.models.mlp import Mlp, initialise

# At first, the units of a memory keep a number for between about one step and 50, so that a far cue can be learned.
QUICKEST, SLOWEST = 2.0, -4.0  # as logits of the share that a step replaces


class Recurrent(nn.Module, ABC):
    """All that depends on the observation alone is in `body`."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    @staticmethod
    @abstractmethod
    def projected_size(hidden: int) -> int:
        """The outputs that `body` must have, for a state of `hidden` numbers."""

    @abstractmethod
    def step(self, projected: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        """The next state, from the outputs of `body`."""

    @abstractmethod
    def read(self, states: torch.Tensor) -> torch.Tensor:
        """The network's outputs."""

    def unroll(self, projected: torch.Tensor, first: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        """The states [time, ..., hidden] after each of `projected`. The state is zeroed where a step is `first`."""
        states = []
        for now, opens in zip(projected, first, strict=True):
            states.append(state := self.step(now, state * ~opens[..., None]))
        return torch.stack(states)

    def forward(self, inputs: torch.Tensor, first: torch.Tensor, state: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """The outputs and the states, for inputs [time, ..., size]."""
        projected = self.body(inputs.flatten(0, -2)).unflatten(0, inputs.shape[:-1])
        states = self.unroll(projected, first, state)
        return self.read(states), states


class Gru(Recurrent):
    """As `torch.nn.GRUCell`, and then LayerNorm and a linear head."""

    def __init__(
        self,
        body: nn.Module,
        hidden: int,
        outputs: int,
        head_gain: float,
        layer_norm: bool,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(body)
        self.loop = initialise(nn.Linear(hidden, 3 * hidden), 1.0, rng)
        keep_gates = slice(hidden, 2 * hidden)
        self.loop.bias.data[keep_gates] = -torch.linspace(QUICKEST, SLOWEST, hidden)
        self.head = initialise(nn.Linear(hidden, outputs), head_gain, rng)
        self.norm = nn.LayerNorm(hidden) if layer_norm else nn.Identity()

    @staticmethod
    def projected_size(hidden: int) -> int:
        return 3 * hidden

    def step(self, projected: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        (in_reset, in_keep, in_new), (reset, keep, new) = projected.chunk(3, -1), self.loop(state).chunk(3, -1)
        candidate = torch.tanh(in_new + torch.sigmoid(in_reset + reset) * new)
        return torch.lerp(candidate, state, torch.sigmoid(in_keep + keep))

    def read(self, states: torch.Tensor) -> torch.Tensor:
        return self.head(self.norm(states))


class MinGru(Recurrent):
    """`state = gate * candidate + (1 - gate) * state`, where the body gives both (Feng et al., 2024).

    No product waits for the step before. But what is remembered is then only an average, so a hidden layer follows.
    Half of the state is a highway, whose gates are always open. Without it, reflexes are learned far more slowly.
    """

    leaning: torch.Tensor

    def __init__(
        self,
        body: nn.Module,
        hidden: int,
        outputs: int,
        head_gain: float,
        layer_norm: bool,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(body)
        self.top = Mlp(hidden, hidden, outputs, head_gain=head_gain, layer_norm=layer_norm, rng=rng, depth=1)
        self.register_buffer("leaning", torch.linspace(QUICKEST, SLOWEST, hidden // 2))

    @staticmethod
    def projected_size(hidden: int) -> int:
        """The candidates of the half that remembers, those of the highway, and the gates of the first."""
        return hidden + hidden // 2

    def step(self, projected: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        half = len(self.leaning)
        candidate, highway, gate = projected.split([half, state.shape[-1] - half, half], -1)
        return torch.cat(
            [torch.lerp(state[..., :half], candidate, torch.sigmoid(gate + self.leaning)), highway], -1
        )

    def read(self, states: torch.Tensor) -> torch.Tensor:
        return self.top(states)


MEMORIES: dict[str, type[Gru | MinGru]] = {"gru": Gru, "mingru": MinGru}
