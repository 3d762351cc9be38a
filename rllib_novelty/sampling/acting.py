"""How the sampler gets the team's actions, each with its probability: from `Actors.act`, or faster from a table."""

from functools import partial

import numpy as np
import torch
from torch import nn

from novelty_envs.batched import Description
from rllib_novelty import fast_path
from rllib_novelty.fast_path import has_twin
from rllib_novelty.networks.inputs import InputLayout
from rllib_novelty.policies.actors import Actors, Carried
from rllib_novelty.policies.distributions import Categorical, Distribution, EpsilonGreedy
from rllib_novelty.sampling.policy_table import Evaluate, PolicyTables, draw, epsilon_greedy, softmax


class Acting:
    """The plain way, whose `tables` only number the observations. What is `carried` moves in place."""

    def __init__(self, actors: Actors, env: Description, capacity: int, carried: Carried, width: int = 0) -> None:
        self._actors, self._carried, self._masks = actors, carried, env.mask_columns
        self.tables = PolicyTables(env.num_agents, capacity, env.row_size, width)
        self._team = np.arange(env.num_agents)[:, None]

    def begin_batch(self) -> None:
        self.tables.clear([lambda *_: None] * len(self._team))

    def act(
        self, rows: np.ndarray, opening: np.ndarray, uniforms: np.ndarray, actions: np.ndarray, odds: np.ndarray
    ) -> None:
        """All are [agent, env], and the last two are written. `opening` is not 0 where an episode starts."""
        seen = self.tables.observations[self._team, rows]
        actions[:], odds[:] = self._actors.act(seen, opening != 0, self._carried, uniforms)

    def log_probs(self, odds: np.ndarray) -> np.ndarray:
        """From all that `act` has written to `odds` in a batch."""
        return odds


@has_twin("mlp")
def evaluator(network: nn.Module, layout: InputLayout, agent: int) -> Evaluate:
    @torch.no_grad()
    def evaluate(observations: np.ndarray, start: int, stop: int, outputs: np.ndarray) -> None:
        outputs[start:stop] = network(torch.from_numpy(layout([observations[start:stop]], agent))).numpy()

    return evaluate


def _to_probabilities(distribution: Distribution, masks: slice) -> Evaluate | None:
    """For one whole number, whose draw is compiled too. `masks` are the columns of a row that hold its mask."""
    if isinstance(distribution, EpsilonGreedy):
        return partial(epsilon_greedy, distribution.epsilon, masks.start, masks.stop)
    return partial(softmax, masks.start, masks.stop) if isinstance(distribution, Categorical) else None


class TableActing(Acting):
    """Without a memory, the tables hold each observation's outputs, or the probabilities that those give."""

    def begin_batch(self) -> None:
        team = self._actors.policies
        self._to_probabilities = _to_probabilities(team[0].distribution, self._masks)
        evaluators = [evaluator(policy.actor, policy.layout, agent) for agent, policy in enumerate(team)]
        self.tables.clear(evaluators, self._to_probabilities)

    def act(
        self, rows: np.ndarray, opening: np.ndarray, uniforms: np.ndarray, actions: np.ndarray, odds: np.ndarray
    ) -> None:
        if self._to_probabilities:
            draw(self.tables.outputs, rows, uniforms, actions, odds)
        else:
            self._draw(self.tables.outputs[self._team, rows], rows, uniforms, actions, odds)

    def _draw(
        self, outputs: np.ndarray, rows: np.ndarray, uniforms: np.ndarray, actions: np.ndarray, odds: np.ndarray
    ) -> None:
        masks = self.tables.observations[self._team, rows, self._masks]
        for policy, agents in self._actors.groups:
            actions[agents], odds[agents] = policy.draw(outputs[agents], masks[agents], uniforms[agents])

    def log_probs(self, odds: np.ndarray) -> np.ndarray:
        return np.log(odds) if self._to_probabilities else odds


class RecurrentActing(TableActing):
    """With a memory, the tables hold what its body makes of each observation."""

    def __init__(self, actors: Actors, env: Description, capacity: int, carried: Carried) -> None:
        agents, num_envs, hidden = carried.memory.shape
        super().__init__(actors, env, capacity, carried, actors.policies[0].actor.projected_size(hidden))
        self._num_masks = self._masks.stop - self._masks.start
        self._envs = np.tile(np.arange(num_envs, dtype=np.int32), (agents, 1))
        self._outputs = np.empty((agents, num_envs, env.num_actions), np.float32)

    def begin_batch(self) -> None:
        team = self._actors.policies
        self.tables.clear([evaluator(policy.actor.body, policy.layout, agent) for agent, policy in enumerate(team)])
        self._steppers = [policy.actor.stepper(self._envs.shape[1]) for policy in team]
        self._to_probabilities = _to_probabilities(team[0].distribution, slice(0, self._num_masks))

    def act(
        self, rows: np.ndarray, opening: np.ndarray, uniforms: np.ndarray, actions: np.ndarray, odds: np.ndarray
    ) -> None:
        first = opening != 0
        for agent, (step, outputs) in enumerate(zip(self._steppers, self._outputs, strict=True)):
            step(self.tables.outputs[agent], rows[agent], first[agent], self._carried.memory[agent], outputs)
        if self._to_probabilities:
            masks = self.tables.observations[:, :, self._masks][self._team, rows].reshape(
                rows.size, self._num_masks
            )
            self._to_probabilities(masks, 0, rows.size, self._outputs.reshape(rows.size, -1))
            draw(self._outputs, self._envs, uniforms, actions, odds)
        else:
            self._draw(self._outputs, rows, uniforms, actions, odds)


def acting_for(actors: Actors, env: Description, capacity: int, carried: Carried) -> Acting:
    """A table serves where the actors' outputs follow from an observation and a memory alone."""
    if not fast_path.is_on("table") or actors.context_size or actors.behaviour is not None:
        return Acting(actors, env, capacity, carried)
    if carried.memory.size:
        return RecurrentActing(actors, env, capacity, carried)
    return TableActing(actors, env, capacity, carried, env.num_actions)
