"""From an environment's rows to what an actor or a critic takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from novelty_envs.batched import Description
from rllib_novelty.config.schema import TrialConfig


class Encoding(NamedTuple):
    """How an observation is scaled, and followed by sin and cos of pi k position for k = 1, 2, 4."""

    scale: np.ndarray
    shift: np.ndarray
    positions: np.ndarray
    squashed: np.ndarray = np.zeros(0, np.int64)

    @property
    def size(self) -> int:
        return len(self.scale) + 6 * len(self.positions)

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        """The `squashed` dimensions grow only logarithmically outside [-1, 1]."""
        inputs = observations[:, : len(self.scale)] * self.scale
        inputs += self.shift
        if len(self.squashed):
            values = inputs[:, self.squashed]
            inputs[:, self.squashed] = values.clip(-1, 1) + np.sign(values) * np.log(np.abs(values).clip(min=1))
        if len(self.positions):
            angles = observations[:, self.positions, None] * np.array([np.pi, 2 * np.pi, 4 * np.pi], np.float32)
            waves = np.stack([np.sin(angles), np.cos(angles)], -1)
            inputs = np.hstack([inputs, waves.reshape(len(inputs), 6 * len(self.positions))])
        return inputs.astype(np.float32, copy=False)


class InputLayout:
    """One agent's observation or the whole team's, then its context, then its index if weights are shared.

    The context is the episode's latent, and then the agent's last action. Most trials have neither. That action and
    the index are one-hots. For an image all these are further channels, and else further features of one vector.
    """

    def __init__(
        self,
        config: TrialConfig,
        env: Description,
        sees_team: bool,
        with_index: bool = True,
        with_action: bool = False,
    ) -> None:
        positions = env.positions if config.model.sines else ()
        squashed = env.unbounded if config.model.symlog else ()
        self.encoding = Encoding(
            env.scale * env.sharpness,
            env.shift * env.sharpness,
            *(np.array(entries, np.int64) for entries in (positions, squashed)),
        )
        self.sees_team, self.sees_state = sees_team, False
        self.is_plain = config.model.network == "mlp"  # it is for the built-in MLP
        self.indices = env.num_agents if config.common.share_weights and with_index else 0
        self.context_size = config.model.latent_size + with_action * env.num_actions
        self._extras = self.context_size + self.indices
        keeps_shape = config.model.network != "mlp" and len(env.shape) > 1
        self._part = env.shape if keeps_shape else (self.encoding.size,)
        if len(self._part) == 2 and (sees_team or self._extras or config.model.network == "cnn"):
            self._part += (1,)
        self.axis = 0 if len(env.shape) == 3 and config.model.channels == "first" else len(self._part) - 1
        shape = list(self._part)
        shape[self.axis] = shape[self.axis] * (env.num_agents if sees_team else 1) + self._extras
        self.shape, self.size = tuple(shape), math.prod(shape)

    @classmethod
    def of_state(cls, config: TrialConfig, env: Description, with_index: bool = True) -> InputLayout:
        """For the global state, in place of an observation."""
        layout = cls(config, env.as_its_state(), False, with_index)
        layout.sees_state = True
        layout.is_plain |= len(env.shape) > 1  # a network for images cannot take a vector
        return layout

    def __call__(self, observations: Sequence[np.ndarray], agent: int, context: Any = 0) -> np.ndarray:
        """[n, size], from rows [n, row]: the agent's own alone, or each teammate's in order."""
        return self.joined([self.encoding(rows) for rows in observations], agent, context)

    def joined(self, encoded: Sequence[np.ndarray], agent: int, context: Any = 0) -> np.ndarray:
        """Likewise, from observations that are already encoded."""
        parts = [rows.reshape(len(rows), *self._part) for rows in encoded]
        if self._extras:
            shape = len(parts[0]), *self._part[: self.axis], self._extras, *self._part[self.axis + 1 :]
            parts.append(np.zeros(shape, np.float32))
            extras = np.moveaxis(parts[-1], (0, self.axis + 1), (-2, -1))  # a view [..., n, extra]
            extras[..., : self.context_size] = context
            if self.indices:
                extras[..., self.context_size + agent] = 1
        joined = np.concatenate(parts, axis=self.axis + 1) if len(parts) > 1 else parts[0]
        return joined.reshape(len(joined), self.size)

    def without_index(self, inputs: np.ndarray) -> np.ndarray:
        """An actor's inputs [n, size], back as encoded observations."""
        own = inputs.reshape(len(inputs), *self.shape).take(range(self._part[self.axis]), axis=self.axis + 1)
        return own.reshape(len(inputs), -1)

    def of_tensors(self, encoded: torch.Tensor, agent: int, context: torch.Tensor | None = None) -> torch.Tensor:
        """`joined` for an actor, on tensors, so that gradients pass. Without a `context`, that is zeros."""
        if not self._extras:
            return encoded
        index = (torch.arange(self._extras, device=encoded.device) == self.context_size + agent).to(encoded)
        extras = index + (0 if context is None else torch.nn.functional.pad(context, (0, self.indices)))
        shape = [self._extras if axis == self.axis else 1 for axis in range(len(self._part))]
        own = encoded.reshape(-1, *self._part)
        sides = [-1 if axis == self.axis else side for axis, side in enumerate(self._part)]
        return torch.cat([own, extras.view(-1, *shape).expand(own.shape[0], *sides)], self.axis + 1).flatten(1)


def run_network(network: Any, inputs: torch.Tensor, first: np.ndarray, memory: np.ndarray) -> tuple[Any, Any]:
    """The outputs and the hidden states, for inputs [member, time, column, size].

    `memory` [member, column, hidden] is the hidden state as the columns begin. Without a memory, hidden is 0.
    """
    if not memory.shape[-1]:
        outputs = network(inputs.flatten(0, 2)).unflatten(0, inputs.shape[:3])
        return outputs, outputs[..., :0]
    opens, state = (torch.tensor(array, device=inputs.device) for array in (first, memory))
    outputs, states = network(inputs.transpose(0, 1), opens.transpose(0, 1), state)
    return outputs.transpose(0, 1), states.transpose(0, 1)


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a network takes at each step of its *members*, the agents that share it.

    As in a batch, each distinct input is stored once. The other arrays are [member, time, column].
    """

    rows: np.ndarray  # [row, size]
    steps: np.ndarray  # the row that each step started from
    first: np.ndarray  # the step opens an episode
    after: Any = None  # the row that it led to. Only a whole batch has those

    @staticmethod
    def joined(members: Sequence[Inputs]) -> Inputs:
        if len(members) == 1:
            return members[0]
        offsets = np.cumsum([0, *(len(own.rows) for own in members[:-1])], dtype=np.int32)[:, None, None]
        rows, steps, first, after = map(np.concatenate, zip(*(vars(own).values() for own in members), strict=True))
        return Inputs(rows, steps + offsets, first, after + offsets)

    def run(self, network: Any, memory: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """As `run_network`."""
        inputs = torch.from_numpy(self.rows[self.steps]).to(next(network.parameters()).device)
        return run_network(network, inputs, self.first, memory)

    @torch.no_grad()
    def predict(self, network: Any, memory: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The outputs before each step, those after it, and the hidden states.

        A step mostly leads to the next one's input. Where it does not, the network takes one more step.
        """
        before, states = (tensor.cpu().numpy() for tensor in self.run(network, memory))
        after = np.roll(before, -1, axis=1)
        is_cut = np.roll(self.first, -1, axis=1) | (self.after != np.roll(self.steps, -1, axis=1))
        is_cut[:, -1] = True
        cuts = np.unravel_index(np.flatnonzero(is_cut), is_cut.shape)
        rows = self.after[cuts][None, None]
        outputs, _ = Inputs(self.rows, rows, np.zeros(rows.shape, bool)).run(network, states[cuts][None])
        after[cuts] = outputs.cpu().numpy()[0, 0]
        return before, after, states
