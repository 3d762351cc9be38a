"""How the sampler gets the team's actions."""

from functools import partial
from typing import Any

import numpy as np
import torch

from novelty_envs.batched import Description
from rllib_novelty.algorithm.policy_table import Evaluate, PolicyTables, draw, softmax
from rllib_novelty.networks import kernels
from rllib_novelty.networks.mlp import has_kernels


def _evaluator(module: Any, network: Any, agent: int) -> Evaluate:
    """For the weights that a feed-forward `network` has now."""
    if module.uses_kernels and has_kernels(network):
        return partial(kernels.evaluate, network.frozen(module.actor_layout.encoding, agent))

    @torch.no_grad()
    def evaluate(observations: np.ndarray, start: int, stop: int, outputs: np.ndarray) -> None:
        outputs[start:stop] = network(
            torch.from_numpy(module.actor_layout([observations[start:stop]], agent))
        ).numpy()

    return evaluate


class TableActors:
    """Feed-forward policies: the tables hold each observation's probabilities."""

    def __init__(self, modules: list[Any], env: Description, capacity: int) -> None:
        self._modules = modules
        self.tables = PolicyTables(len(modules), capacity, env.row_size, env.num_actions, env.mask_columns)

    def begin_batch(self) -> None:
        self.tables.clear([_evaluator(module, module.actor, agent) for agent, module in enumerate(self._modules)])

    def act(self, rows: np.ndarray, opening: np.ndarray, uniforms: np.ndarray, actions: np.ndarray) -> None:
        """All are [agent, env]. `opening` is not 0 where an episode starts."""
        draw(self.tables.outputs, rows, uniforms, actions)


class RecurrentActors:
    """The tables hold each observation's input to the GRU, whose `states` [agent, env, hidden] move on in place."""

    def __init__(self, modules: list[Any], env: Description, capacity: int, states: np.ndarray) -> None:
        agents, num_envs, hidden = states.shape
        self._modules, self._states = modules, states
        self._masks = env.mask_columns.start, env.mask_columns.stop
        self._envs = np.tile(np.arange(num_envs, dtype=np.int32), (agents, 1))
        self._outputs = np.empty((agents, num_envs, env.num_actions), np.float32)
        self.tables = PolicyTables(agents, capacity, env.row_size, 3 * hidden, None)

    def begin_batch(self) -> None:
        team = enumerate(self._modules)
        self.tables.clear([_evaluator(module, module.actor.body, agent) for agent, module in team])
        self._grus, biases = zip(*(module.actor.frozen() for module in self._modules), strict=True)
        self._biases, self._gates = np.stack(biases)[:, None], self._grus[0].room_for_gates(1, self._envs.shape[1])

    def act(self, rows: np.ndarray, opening: np.ndarray, uniforms: np.ndarray, actions: np.ndarray) -> None:
        first = opening != 0
        for agent, gru in enumerate(self._grus):
            now = slice(agent, agent + 1)  # as a sequence of one step
            steps, outputs = (rows[now], first[now], self._states[agent]), self._outputs[now]
            gru.run(self.tables.outputs[agent], steps, self._states[now], self._gates, outputs)
            outputs += self._biases[agent]
            softmax(outputs[0], self.tables.observations[agent, rows[agent]], *self._masks, 0, rows.shape[1])
        draw(self._outputs, self._envs, uniforms, actions)
