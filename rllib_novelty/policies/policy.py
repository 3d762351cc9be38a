"""The policy of one group of agents that share weights.

The sampler has it `step` and `draw`, and a learner has it `evaluate`.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from novelty_envs.batched import Description
from rllib_novelty.config.schedules import value_at
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.networks.building import ACTOR_GAIN, build_network
from rllib_novelty.networks.inputs import InputLayout
from rllib_novelty.networks.recurrent import Sequences
from rllib_novelty.policies.distributions import FIRST_LOG_STD, EpsilonGreedy, distribution_for
from rllib_novelty.policies.views import GroupView


class Taken(NamedTuple):
    """One agent's samples in a minibatch. All are [sample, ...]."""

    rows: torch.Tensor  # where each stands in the actor's outputs
    masks: torch.Tensor
    actions: torch.Tensor


class Evaluation(NamedTuple):
    """What the policy, as it is now, makes of those samples. All have gradients."""

    log_probs: torch.Tensor  # [sample]
    entropies: torch.Tensor  # [sample]
    outputs: torch.Tensor  # the actor's, of which `Taken.rows` are the samples'


class Policy:
    """It owns the actor, its action distribution, the masks and the memory."""

    def __init__(self, config: TrialConfig, env: Description, rng: np.random.Generator) -> None:
        replays = config.section == "replay"
        with_index, with_action = (
            (config.replay.agent_index, config.replay.last_action) if replays else (True, False)
        )
        self.layout, self.mask_columns = InputLayout(config, env, False, with_index, with_action), env.mask_columns
        self.actor: Any = build_network(config, self.layout, env.num_actions, ACTOR_GAIN, rng)
        self.memory_size = config.model.hidden if config.common.recurrent else 0
        if env.num_reals:
            self.actor.log_std = nn.Parameter(torch.full((env.num_reals,), FIRST_LOG_STD))
        self.distribution = distribution_for(env, lambda: self.actor.log_std)
        self._epsilon, self._num_actions = config.updates.chance_of_random_action, env.num_actions
        self.explore_as_after(None)

    def explore_as_after(self, env_steps: int | None) -> None:
        """As training does after so many steps, or with None as a finished policy does."""
        if self._epsilon is not None:  # its outputs are action values
            epsilon = 0.0 if env_steps is None else value_at(self._epsilon, env_steps)
            self.distribution = EpsilonGreedy(self._num_actions, epsilon)

    @torch.no_grad()
    def step(
        self, agents: Sequence[int], rows: np.ndarray, memory: np.ndarray, context: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The actor's outputs for `rows`, and the next `memory`. All are [agent, env, ...]."""
        by_agent = zip(agents, rows, context, strict=True)
        inputs = torch.from_numpy(np.vstack([self.layout([own], agent, more) for agent, own, more in by_agent]))
        if not self.memory_size:
            return self.actor(inputs).numpy().reshape(*rows.shape[:2], -1), memory
        states = self.actor.step(self.actor.body(inputs), torch.from_numpy(memory).flatten(0, 1))
        return self.actor.read(states).numpy().reshape(*rows.shape[:2], -1), states.numpy().reshape(memory.shape)

    def draw(self, outputs: np.ndarray, masks: np.ndarray, uniforms: np.ndarray) -> list[np.ndarray]:
        """Actions and their log-probabilities. All are [agent, env, ...]."""
        shape = outputs.shape[:2]
        flat = (array.reshape(math.prod(shape), *array.shape[2:]) for array in (outputs, masks, uniforms))
        return [array.reshape(*shape, *array.shape[1:]) for array in self.distribution.draw(*flat)]

    def evaluate(self, view: GroupView, starts: Sequence[np.ndarray], taken: Sequence[Taken]) -> list[Evaluation]:
        """For each of its agents' samples in a minibatch. `starts` is each one's memory as its chunks began."""
        return [
            Evaluation(*self.distribution.evaluate(outputs.index_select(0, rows), masks, actions), outputs)
            for outputs, (rows, masks, actions) in zip(view.outputs(self.actor, starts), taken, strict=True)
        ]

    def replay(self, inputs: torch.Tensor, rows: np.ndarray, first: np.ndarray, start: np.ndarray) -> torch.Tensor:
        """The outputs for any `inputs`. With a memory, there is one for each step of the episodes that `rows`
        [time, env] make of them, which open at `first` and go on from `start` [env, hidden]."""
        return self.actor(inputs, Sequences(rows, first, start)) if self.memory_size else self.actor(inputs)
