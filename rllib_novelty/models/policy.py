"""The policy of one group of agents that share weights."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from novelty_envs.batched import Description
from rllib_novelty.config.schedules import value_at
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.models.building import ACTOR_GAIN, build_network
from rllib_novelty.models.distributions import FIRST_LOG_STD, EpsilonGreedy, distribution_for
from rllib_novelty.models.inputs import InputLayout


class Policy:
    """It owns the actor, its action distribution, the masks and the memory."""

    def __init__(self, config: TrialConfig, env: Description, rng: np.random.Generator) -> None:
        with_index, with_action = config.updates.actor_takes
        self.layout, self.mask_columns = InputLayout(config, env, False, with_index, with_action), env.mask_columns
        self.actor: Any = build_network(config, self.layout, env.num_actions, ACTOR_GAIN, rng)
        self.memory_size = config.model.hidden if config.common.recurrent else 0
        if env.num_reals:
            self.actor.log_std = nn.Parameter(torch.full((env.num_reals,), FIRST_LOG_STD))
        self.distribution = distribution_for(env, partial(getattr, self.actor, "log_std"))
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

    def evaluate(self, outputs: torch.Tensor, masks: torch.Tensor, actions: torch.Tensor) -> list[torch.Tensor]:
        """The actions' log-probabilities and the entropies, with gradients. All are [agent, time, column, ...]."""
        flat = (tensor.flatten(0, 2) for tensor in (outputs, masks, actions))
        return [tensor.view(outputs.shape[:3]) for tensor in self.distribution.evaluate(*flat)]
