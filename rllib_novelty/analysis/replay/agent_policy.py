"""One agent's way from its observation to its greedy action as a torch module, which ONNX can hold.

In training, the scaling on both sides of the network is NumPy's. The tests hold these actions equal to those.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import nn

from novelty_envs.batched import Task
from novelty_envs.boxes import LARGEST_EXPONENT
from novelty_envs.outside.actions import TeamActions
from novelty_envs.outside.task import Outside
from rllib_novelty.models.actors import Actors
from rllib_novelty.models.behaviour import adjusted


def _tensor(values: Any) -> torch.Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float32)


def _in_units_of_box(actions: torch.Tensor, low: np.ndarray, high: np.ndarray) -> torch.Tensor:
    """As `novelty_envs.boxes.from_standard_units`."""
    has_low, has_high = (torch.tensor(np.isfinite(bounds)) for bounds in (low, high))
    lowest, highest = (_tensor(np.nan_to_num(bounds, posinf=0, neginf=0)) for bounds in (low, high))
    between = (lowest + highest) / 2 + (highest - lowest) / 2 * actions.clamp(-1, 1)
    growth = actions.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT).exp()
    unit = torch.where(lowest + highest != 0, (lowest + highest).abs(), 1.0)
    without_low = torch.where(has_high, highest - unit / growth, (growth - 1 / growth) / 2)
    return torch.where(has_low, torch.where(has_high, between, lowest + unit * growth), without_low)


class AgentPolicy(nn.Module):
    """Its memory is the network's hidden state, followed by the last action if the network takes that."""

    def __init__(self, actors: Actors, task: Task, agent: int) -> None:
        super().__init__()
        self._env = env = task.describe()
        self._policy, self._agent, self._latent_size = actors.policies[agent], agent, actors.latent_size
        self.actor, self.behaviour = self._policy.actor, actors.behaviour
        self._size, size_of_action = (
            env.agent_sizes[agent] if env.agent_sizes else (len(env.scale), env.num_actions)
        )
        self._team = task.rows().actions if isinstance(task, Outside) else None
        self._columns = self._team.columns[agent] if self._team else np.arange(size_of_action)
        self._last_action_size = actors.context_size - actors.latent_size

    def example_inputs(self) -> dict[str, torch.Tensor]:
        sizes = {
            "observation": self._size,
            "action_mask": len(self._columns) * (self._env.masked and len(self._columns) > self._num_reals),
            "memory": self._policy.memory_size + self._last_action_size,
            "latent": self._latent_size,
        }
        return {name: torch.ones(3, size) for name, size in sizes.items() if size}

    @property
    def _num_reals(self) -> int:
        return int(np.count_nonzero(self._columns >= self._env.num_actions - self._env.num_reals))

    @property
    def notes(self) -> dict[str, Any]:
        """What is needed to sample actions, beside the outputs."""
        deviations = self._policy.distribution.log_std().exp().tolist()[: self._num_reals]
        return {"standard_deviations": deviations} if deviations else {}

    def forward(
        self, observation: torch.Tensor, action_mask: Any = None, memory: Any = None, latent: Any = None
    ) -> dict[str, torch.Tensor]:
        nothing, hidden_size = observation[:, :0], self._policy.memory_size
        carried, latent = (nothing if given is None else given for given in (memory, latent))
        hidden, context = carried[:, :hidden_size], torch.cat([latent, carried[:, hidden_size:]], dim=1)
        inputs = self._policy.layout.of_tensors(self._encoded(observation), self._agent, context)
        if hidden_size:
            hidden = self.actor.step(self.actor.body(inputs), hidden)
        outputs = self.actor.read(hidden) if hidden_size else self.actor(inputs)
        if self.behaviour is not None:
            of_the_team = (own.expand(self._env.num_agents, *own.shape) for own in (outputs, hidden))
            outputs = adjusted(self.behaviour, *of_the_team, latent)[self._agent]  # type: ignore[call-arg]
        outputs = outputs[:, self._columns.tolist()]
        outputs = outputs if action_mask is None else outputs.masked_fill(action_mask == 0, -1e9)

        results = {"action": self._greedy(outputs), "outputs": outputs}
        if memory is not None:
            taken = outputs.argmax(dim=1, keepdim=True) == torch.arange(self._last_action_size)
            results["next_memory"] = torch.cat([hidden, taken.float()], dim=1)
        return results

    def _encoded(self, observation: torch.Tensor) -> torch.Tensor:
        """As `Description.row_of`, and then `Encoding`."""
        encoding, shape = self._policy.layout.encoding, (self._env.num_agents, len(self._env.scale))
        scale, shift = (np.broadcast_to(own, shape)[self._agent] for own in self._env.row_scaling)
        padded = nn.functional.pad(observation, (0, shape[1] - self._size)).double()  # bounds may lie far from 0
        row = (padded * torch.tensor(scale, dtype=torch.float64) + torch.tensor(shift, dtype=torch.float64)).float()
        inputs = row * _tensor(encoding.scale) + _tensor(encoding.shift)
        squashed = inputs.clamp(-1, 1) + inputs.sign() * inputs.abs().clamp(min=1).log()
        inputs = torch.where(torch.tensor(np.isin(np.arange(shape[1]), encoding.squashed)), squashed, inputs)
        if not len(encoding.positions):
            return inputs
        angles = row[:, encoding.positions.tolist(), None] * _tensor([math.pi, 2 * math.pi, 4 * math.pi])
        return torch.cat([inputs, torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)], dim=1)

    def _greedy(self, outputs: torch.Tensor) -> torch.Tensor:
        """As `Description.in_its_space`, of the likeliest action."""
        if self._team:
            return self._in_its_own_space(self._team, outputs)
        if not self._env.continuous:
            return outputs.argmax(dim=1)
        return _in_units_of_box(outputs, *(np.full(len(self._columns), end) for end in self._env.action_bounds))

    def _in_its_own_space(self, team: TeamActions, outputs: torch.Tensor) -> torch.Tensor:
        own = team.layouts[self._agent]
        if own.choices:
            parts = outputs.split([len(columns) for columns in own.choices], dim=1)
            values = torch.stack([part.argmax(dim=1) for part in parts], dim=1) + torch.tensor(own.low).long()
        else:
            low, high, is_scaled = team.bounds_of(own)
            values = torch.where(torch.tensor(is_scaled), _in_units_of_box(outputs, low, high), outputs)
            values = values.clamp(_tensor(own.low), _tensor(own.high))
            values = values if own.dtype.kind == "f" else values.round().long()
        return values.reshape(-1, *own.shape)
