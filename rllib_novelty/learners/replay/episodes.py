"""From batches, which cut episodes anywhere, to whole episodes as tables of numbers.

An episode of T steps has T + 1 rows. The last says what the final step led to.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from novelty_envs.batched import RUNNING, Description, terminates
from rllib_novelty.bonuses.steps import State
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.columns import Batch, takes_part
from rllib_novelty.learners.team_minibatch import masks_of, scaled_states
from rllib_novelty.networks.inputs import InputLayout
from rllib_novelty.policies.actors import as_last_actions
from rllib_novelty.policies.behaviour import LearnerSetup


class Fields(NamedTuple):
    """What a row holds. After the rows' own axes, all but the last two are [agent, ...]."""

    inputs: np.ndarray  # as its actor takes them: its observation, its context and its index
    masks: np.ndarray
    actions: np.ndarray  # 0 for a dead agent
    rewards: np.ndarray  # the task's
    bonuses: np.ndarray  # before any weight
    first: np.ndarray  # its memory starts empty here
    present: np.ndarray  # it has a value: it takes part, alive or dead, and has not terminated
    alive: np.ndarray
    state: np.ndarray
    latents: np.ndarray


class Episodes:
    """It keeps each environment's running episode until that ends."""

    def __init__(self, config: TrialConfig, env: Description, layout: InputLayout, setup: LearnerSetup) -> None:
        self._config, self._env, self._layout, agents = config, env, layout, env.num_agents
        self._shapes = (
            *((agents, layout.size), (agents, env.num_actions)),
            *[(agents,)] * 6,
            *((setup.state_size,), (setup.latent_size,)),
        )
        edges = list(itertools.accumulate(map(math.prod, self._shapes), initial=0))
        self._columns, self.width = list(itertools.starmap(slice, itertools.pairwise(edges))), edges[-1]
        self._running = [self._no_rows()] * config.common.num_envs

    def _no_rows(self) -> np.ndarray:
        return np.zeros((0, self.width), np.float32)

    def fields(self, table: np.ndarray) -> Fields:
        """Views of rows [..., width]."""
        parts = zip(self._columns, self._shapes, strict=True)
        return Fields(*(table[..., columns].reshape(*table.shape[:-1], *shape) for columns, shape in parts))

    def completed_by(self, batch: Batch) -> tuple[list[np.ndarray], Fields]:
        """The episodes that end in this batch, in the order in which they do. Then the batch's own rows."""
        rows, last_rows = self._rows_of(batch)
        for env in np.flatnonzero(batch["episode_length"][0] == 1):  # a resumed trial may have begun anew
            self._running[env] = self._no_rows()
        episodes, starts = [], np.zeros(rows.shape[1], int)
        for (time, env), last in zip(np.argwhere(batch["outcomes"] != RUNNING), last_rows, strict=True):
            episodes.append(np.vstack([self._running[env], rows[starts[env] : time + 1, env], last]))
            self._running[env], starts[env] = self._no_rows(), time + 1
        self._running = [np.vstack([own, rows[starts[env] :, env]]) for env, own in enumerate(self._running)]
        return episodes, self.fields(rows)

    def _rows_of(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """One for each step, [time, env, width], and one for the end of each episode, [episode, width]."""
        team, ended, present = batch["steps"], batch["outcomes"] != RUNNING, takes_part(batch)
        actions = np.stack([steps.actions for steps in team]) * batch["alive"]
        latents = batch.get("latents", np.zeros((*ended.shape, 0), np.float32))
        state, next_state = scaled_states(batch, self._config, self._env)

        rows = np.zeros((*ended.shape, self.width), np.float32)
        now = self.fields(rows)
        now.state[:], now.latents[:] = state, latents
        for field, column in (
            (now.masks, masks_of(batch, self._env, "before")),
            (now.actions, actions),
            (now.rewards, batch["rewards"]),
            (now.bonuses, batch.get("bonus_rewards", 0 * actions)),
            (now.first, np.stack([steps.first for steps in team])),
            (now.present, present),
            (now.alive, batch["alive"]),
        ):
            field[:] = np.moveaxis(column, 0, 2)

        last_rows = np.zeros((np.count_nonzero(ended), self.width), np.float32)
        last = self.fields(last_rows)
        last.state[:], last.latents[:] = next_state[ended], latents[ended]
        last.masks[:] = masks_of(batch, self._env, "after")[:, ended].swapaxes(0, 1)
        last.present[:] = (present & ~terminates(batch["endings"]))[:, ended].T

        for agent, steps in enumerate(team):
            context = batch["context"][agent].reshape(ended.size, -1) if self._layout.context_size else 0
            inputs = self._layout([steps.observations[steps.before.ravel()]], agent, context)
            now.inputs[:, :, agent] = inputs.reshape(*ended.shape, -1)
            taken = as_last_actions(actions[agent][ended], batch["alive"][agent][ended], self._env.num_actions)
            context = np.hstack([latents[ended], taken])[:, : self._layout.context_size]
            last.inputs[:, agent] = self._layout([steps.observations[steps.after[ended]]], agent, context)
        return rows, last_rows

    def get_state(self) -> State:
        return {"rows": np.vstack(self._running), "lengths": np.array([len(own) for own in self._running])}

    def set_state(self, state: State) -> None:
        self._running = np.split(state["rows"].copy(), np.cumsum(state["lengths"])[:-1])


def side_by_side(lengths: Sequence[int]) -> np.ndarray:
    """[time, episode]: the rows of episodes that stand one after another. Each is padded with its last row."""
    last = np.array(lengths)
    return np.cumsum(last + 1) - last - 1 + np.minimum(np.arange(last.max() + 1)[:, None], last)
