"""How the sampler gets one agent's actions."""

from functools import partial
from typing import Any

import numpy as np
import torch

from novelty_envs.batched import Description
from rllib_novelty.algorithm.policy_table import Evaluate, PolicyTable, draw, softmax
from rllib_novelty.networks import gru, kernels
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


class TableActor:
    """A feed-forward policy: the table holds each observation's probabilities."""

    def __init__(self, module: Any, agent: int, env: Description, capacity: int) -> None:
        self._module, self._agent = module, agent
        self.table = PolicyTable(capacity, env.row_size, env.num_actions, env.mask_columns)

    def begin_batch(self) -> None:
        self.table.clear(_evaluator(self._module, self._module.actor, self._agent))

    def act(self, rows: np.ndarray, opening: np.ndarray, uniforms: np.ndarray, actions: np.ndarray) -> None:
        """All are [env]. `opening` is not 0 where an episode starts."""
        draw(self.table.outputs, rows, uniforms, actions)


class RecurrentActor:
    """The table holds each observation's input to the GRU, whose `state` [env, hidden] is moved on in place."""

    def __init__(self, module: Any, agent: int, env: Description, capacity: int, state: np.ndarray) -> None:
        self._module, self._agent, self._state = module, agent, state
        self._masks = env.mask_columns.start, env.mask_columns.stop
        self._envs = np.arange(len(state), dtype=np.int32)
        self._outputs = np.empty((len(state), env.num_actions), np.float32)
        self.table = PolicyTable(capacity, env.row_size, 3 * state.shape[1], None)

    def begin_batch(self) -> None:
        self.table.clear(_evaluator(self._module, self._module.actor.body, self._agent))
        self._weights = self._module.actor.frozen()

    def act(self, rows: np.ndarray, opening: np.ndarray, uniforms: np.ndarray, actions: np.ndarray) -> None:
        gru.act(self.table.outputs, *self._weights, rows, opening != 0, self._state, self._outputs)
        softmax(self._outputs, self.table.observations[rows], *self._masks, 0, len(rows))
        draw(self._outputs, self._envs, uniforms, actions)
