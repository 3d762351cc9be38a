"""The team's policies as tables that grow while a batch is sampled: an actor runs on an observation only once.

Only what is met is filled in, so the cost does not depend on how many cells or doors a map has.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from novelty_envs.batched import Description
from rllib_novelty.fast import mlp
from rllib_novelty.fast.drawing import draw, epsilon_greedy, softmax
from rllib_novelty.fast.grouping import kernels_of
from rllib_novelty.models.actors import Actors, Carried
from rllib_novelty.models.distributions import Categorical, Distribution, EpsilonGreedy
from rllib_novelty.models.inputs import InputLayout
from rllib_novelty.sampling.acting import Acting

Evaluate = Callable[[np.ndarray, int, int, np.ndarray], None]  # (observations, start, stop, outputs to write)


def _evaluator(network: Any, layout: InputLayout, agent: int) -> Evaluate:
    @torch.no_grad()
    def by_torch(observations: np.ndarray, start: int, stop: int, outputs: np.ndarray) -> None:
        outputs[start:stop] = network(torch.from_numpy(layout([observations[start:stop]], agent))).numpy()

    compiled = mlp.compiled_of(network)
    return mlp.evaluator(network, compiled, layout.encoding, agent) if compiled else by_torch


def _stepper(network: Any, num_envs: int) -> Callable[..., None]:
    """It moves `states` [env, hidden] on by the `rows` [env] of `projected`, and writes `outputs`."""

    @torch.no_grad()
    def by_torch(
        projected: np.ndarray, rows: np.ndarray, first: np.ndarray, states: np.ndarray, outputs: np.ndarray
    ) -> None:
        new_states = network.step(torch.from_numpy(projected[rows]), torch.from_numpy(states * ~first[:, None]))
        states[:], outputs[:] = new_states.numpy(), network.read(new_states).numpy()

    kernels = kernels_of(network)
    return (kernels and kernels.stepper(network, num_envs)) or by_torch


def _to_probabilities(distribution: Distribution, masks: slice) -> Evaluate | None:
    """For one whole number, whose draw is compiled too. `masks` are the columns of a row that hold its mask."""
    if type(distribution) is EpsilonGreedy:
        return partial(epsilon_greedy, distribution.epsilon, masks.start, masks.stop)
    return partial(softmax, masks.start, masks.stop) if type(distribution) is Categorical else None


class TableActing(Acting):
    """Without a memory, the tables hold each observation's outputs, or the probabilities that those give."""

    def __init__(self, actors: Actors, env: Description, capacity: int, carried: Carried, width: int) -> None:
        super().__init__(actors, env, capacity, carried)
        self._masks, self._tables = env.mask_columns, np.empty((env.num_agents, capacity, width), np.float32)

    def begin_batch(self) -> None:
        team = self.actors.policies
        self._to_probabilities = _to_probabilities(team[0].distribution, self._masks)
        self._start([policy.actor for policy in team], self._to_probabilities)

    def _start(self, networks: list[Any], finish: Evaluate | None) -> None:
        super().begin_batch()
        layout = self.actors.policies[0].layout
        evaluators = [_evaluator(network, layout, agent) for agent, network in enumerate(networks)]
        self._by_agent = list(zip(evaluators, self.observations, self._tables, strict=True))
        self._finish, self._evaluated = finish, [0] * len(networks)

    def look_up(self, bits: np.ndarray, which: np.ndarray, rows: np.ndarray) -> bool:
        if not Acting.look_up(self, bits, which, rows):
            return False
        starts, self._evaluated = self._evaluated, self.sizes.tolist()
        for (evaluate, observations, table), start, stop in zip(
            self._by_agent, starts, self._evaluated, strict=True
        ):
            if stop > start:
                evaluate(observations, start, stop, table)
                if self._finish:
                    self._finish(observations, start, stop, table)
        return True

    def act(
        self,
        rows: np.ndarray,
        opening: np.ndarray,
        uniforms: np.ndarray,
        actions: np.ndarray,
        log_probs: np.ndarray,
    ) -> None:
        if self._to_probabilities:
            draw(self._tables, rows, uniforms, actions, log_probs)
        else:
            self._draw(self._tables[self.team, rows], rows, uniforms, actions, log_probs)

    def _draw(
        self,
        outputs: np.ndarray,
        rows: np.ndarray,
        uniforms: np.ndarray,
        actions: np.ndarray,
        log_probs: np.ndarray,
    ) -> None:
        masks = self.observations[self.team, rows, self._masks]
        for policy, agents in self.actors.groups:
            actions[agents], log_probs[agents] = policy.draw(outputs[agents], masks[agents], uniforms[agents])

    def end_batch(self, log_probs: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """The compiled draw has written probabilities, whose logarithms are far quicker to take all at once."""
        return super().end_batch(np.log(log_probs) if self._to_probabilities else log_probs)


class RecurrentActing(TableActing):
    """With a memory, the tables hold what its body makes of each observation."""

    def __init__(self, actors: Actors, env: Description, capacity: int, carried: Carried) -> None:
        agents, num_envs, hidden = carried.memory.shape
        super().__init__(actors, env, capacity, carried, actors.policies[0].actor.projected_size(hidden))
        self._num_masks = self._masks.stop - self._masks.start
        self._envs = np.tile(np.arange(num_envs, dtype=np.int32), (agents, 1))
        self._outputs = np.empty((agents, num_envs, env.num_actions), np.float32)

    def begin_batch(self) -> None:
        team = self.actors.policies
        self._start([policy.actor.body for policy in team], None)
        self._steppers = [_stepper(policy.actor, self._envs.shape[1]) for policy in team]
        self._to_probabilities = _to_probabilities(team[0].distribution, slice(0, self._num_masks))

    def act(
        self,
        rows: np.ndarray,
        opening: np.ndarray,
        uniforms: np.ndarray,
        actions: np.ndarray,
        log_probs: np.ndarray,
    ) -> None:
        first = opening != 0
        for agent, (step, outputs) in enumerate(zip(self._steppers, self._outputs, strict=True)):
            step(self._tables[agent], rows[agent], first[agent], self.carried.memory[agent], outputs)
        if self._to_probabilities:
            masks = self.observations[:, :, self._masks][self.team, rows].reshape(rows.size, self._num_masks)
            self._to_probabilities(masks, 0, rows.size, self._outputs.reshape(rows.size, -1))
            draw(self._outputs, self._envs, uniforms, actions, log_probs)
        else:
            self._draw(self._outputs, rows, uniforms, actions, log_probs)


def acting(
    sampler: Any, actors: Actors, env: Description, capacity: int, carried: Carried, reference: Callable
) -> Acting:
    """In place of `Sampler.acting`, where the actors' outputs follow from an observation and a memory alone."""
    if actors.context_size or actors.behaviour is not None:
        return reference(sampler, actors, env, capacity, carried)
    if carried.memory.size:
        return RecurrentActing(actors, env, capacity, carried)
    return TableActing(actors, env, capacity, carried, env.num_actions)
