"""A memory after a feed-forward network: a GRU, or a minimal one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from rllib_novelty.fast_path import has_twin
from rllib_novelty.networks.mlp import Mlp, initialise

# At first, the units of a memory keep a number for between about one step and 50, so that a far cue can be learned.
QUICKEST, SLOWEST = 2.0, -4.0  # as logits of the share that a step replaces


class Sequences(NamedTuple):
    rows: np.ndarray  # [time, env]: which of the distinct observations each step has
    first: np.ndarray  # [time, env]: the state is zeroed before this step
    start: np.ndarray  # [env, hidden]: the state carried in from before


class Recurrent(nn.Module, ABC):
    """All that depends on the observation alone is in `body`, and so runs once for each distinct one."""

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
        """The states [time, env, hidden] after each of `projected` [time, env, ...]."""
        states = []
        for now, opens in zip(projected, first, strict=True):
            states.append(state := self.step(now, state * ~opens[:, None]))
        return torch.stack(states)

    def recur(self, projected: torch.Tensor, sequences: Sequences) -> tuple[torch.Tensor, torch.Tensor]:
        """The outputs and the states [time, env, ...], from the body's outputs for each distinct observation."""
        rows, first, start = (torch.tensor(array, device=projected.device) for array in sequences)
        states = self.unroll(projected[rows], first, start)
        return self.read(states), states

    def forward(self, inputs: torch.Tensor, sequences: Sequences) -> torch.Tensor:
        """Outputs [time * env, out]. Gradients flow through all of `sequences`, as far as an episode's start."""
        return self.recur(self.body(inputs), sequences)[0].flatten(0, 1)

    def stepper(self, num_envs: int) -> Callable[..., None]:
        """For sampling, with the weights as they are now."""

        @torch.no_grad()
        def step(
            projected: np.ndarray, rows: np.ndarray, first: np.ndarray, states: np.ndarray, outputs: np.ndarray
        ) -> None:
            """Moves `states` [env, hidden] on by the `rows` [env] of `projected`, and writes `outputs`."""
            new_states = self.step(torch.from_numpy(projected[rows]), torch.from_numpy(states * ~first[:, None]))
            states[:], outputs[:] = new_states.numpy(), self.read(new_states).numpy()

        return step


class Gru(Recurrent):
    """As `torch.nn.GRUCell`, and then LayerNorm and a linear head."""

    recur, stepper = has_twin("gru")(Recurrent.recur), has_twin("gru")(Recurrent.stepper)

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

    recur, stepper = has_twin("mingru")(Recurrent.recur), has_twin("mingru")(Recurrent.stepper)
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
