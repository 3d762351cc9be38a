"""How the sampler gets one agent's actions."""

from typing import Any

import numpy as np
import torch

from novelty_envs.batched import Description
from rllib_novelty.algorithm.policy_table import PolicyTable, draw, softmax


class TableActor:
    """A feed-forward policy: the table holds each observation's probabilities."""

    def __init__(self, module: Any, env: Description, capacity: int) -> None:
        self._module = module
        self.table = PolicyTable(capacity, env.row_size, env.num_actions, env.mask_columns)

    def begin_batch(self) -> None:
        self.table.clear(self._module.actor.frozen(self._module.encoding))

    def act(self, rows: np.ndarray, opening: np.ndarray, uniforms: np.ndarray, actions: np.ndarray) -> None:
        """All are [env]. `opening` is not 0 where an episode starts."""
        draw(self.table.outputs, rows, uniforms, actions)


class RecurrentActor:
    """The table holds each observation's input to the GRU, whose `state` [env, hidden] is moved on in place."""

    def __init__(self, module: Any, env: Description, capacity: int, state: np.ndarray) -> None:
        self._module, self._state = module, torch.from_numpy(state)
        self._masks = env.mask_columns.start, env.mask_columns.stop
        self._envs = np.arange(len(state), dtype=np.int32)
        self.table = PolicyTable(capacity, env.row_size, module.actor.body.sizes[-1], None)

    def begin_batch(self) -> None:
        self.table.clear(self._module.actor.body.frozen(self._module.encoding))

    @torch.no_grad()
    def act(self, rows: np.ndarray, opening: np.ndarray, uniforms: np.ndarray, actions: np.ndarray) -> None:
        network, goes_on = self._module.actor, torch.from_numpy(opening == 0)[:, None]
        self._state.copy_(network.step(torch.from_numpy(self.table.outputs[rows]), self._state * goes_on))
        outputs = network.read(self._state).numpy()
        softmax(outputs, self.table.observations[rows], *self._masks, 0, len(rows))
        draw(outputs, self._envs, uniforms, actions)
