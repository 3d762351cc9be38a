"""From batches, which cut episodes anywhere, to whole episodes, and from those to a minibatch.

An episode of T steps is stored as a table with T + 1 rows. The last says what the final step led to.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import torch

from novelty_envs.batched import RUNNING, terminates
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.data.batch import Batch
from rllib_novelty.data.minibatch import OF_THE_TEAM, Columns, Minibatch
from rllib_novelty.data.numbering import distinct_rows
from rllib_novelty.data.replay_buffer import Episode
from rllib_novelty.data.steps import State
from rllib_novelty.models.actors import as_last_actions
from rllib_novelty.models.behaviour import LearnerSetup
from rllib_novelty.models.inputs import InputLayout, Inputs

CODEC = pa.Codec("zstd")
TYPES = {"actions": np.int64} | dict.fromkeys(("masks", "opens", "present", "acted"), np.bool_)  # else float32


class Episodes:
    """It keeps each environment's running episode until that ends."""

    def __init__(
        self, config: TrialConfig, layout: InputLayout, setup: LearnerSetup, more: Mapping[str, tuple[int, ...]]
    ) -> None:
        """`more` has the shape of each further column, for one step of one agent."""
        self._layout, self._setup, self._gamma, agents = layout, setup, config.common.gamma, setup.num_agents
        self._shapes = {
            "actor_inputs": (agents, layout.size),  # its observation, its context and its index
            "masks": (agents, setup.num_actions),
            "actions": (agents,),  # 0 for a dead agent
            "rewards": (agents,),  # the task's
            "bonuses": (agents,),  # before any weight
            "opens": (agents,),  # its memory starts empty here
            "present": (agents,),  # it has a value: it takes part, alive or dead, and has not terminated
            "acted": (agents,),
            "state": (setup.state_size,),
            "latents": (setup.latent_size,),
        } | {name: (agents, *shape) for name, shape in more.items()}
        *self._edges, self.width = np.cumsum([math.prod(shape) for shape in self._shapes.values()]).tolist()
        self._running = [np.zeros((0, self.width), np.float32)] * config.common.num_envs

    def fields(self, table: np.ndarray) -> dict[str, np.ndarray]:
        """Views of rows [..., width], with the agent as their first axis if they have one."""
        fields = {}
        for (name, shape), part in zip(self._shapes.items(), np.split(table, self._edges, axis=-1), strict=True):
            field = part.reshape(*table.shape[:-1], *shape)
            fields[name] = field if name in OF_THE_TEAM else np.moveaxis(field, table.ndim - 1, 0)
        return fields

    def completed_by(self, batch: Batch, fresh: Minibatch) -> tuple[list[Episode], np.ndarray]:
        """The episodes that end in this batch, in the order in which they do. Then the actors' inputs in it."""
        rows, last_rows = self._rows_of(batch, fresh)
        for env in np.flatnonzero(batch["episode_length"][0] == 1):  # a resumed trial may have begun anew
            self._running[env] = rows[:0, env]
        episodes, starts = [], np.zeros(rows.shape[1], int)
        for (time, env), last in zip(np.argwhere(batch["outcomes"] != RUNNING), last_rows, strict=True):
            episodes.append(self._packed(np.vstack([self._running[env], rows[starts[env] : time + 1, env], last])))
            self._running[env], starts[env] = rows[:0, env], time + 1
        self._running = [np.vstack([own, rows[starts[env] :, env]]) for env, own in enumerate(self._running)]
        return episodes, self.fields(rows)["actor_inputs"]

    def _packed(self, table: np.ndarray) -> Episode:
        fields = self.fields(table)
        discounted_bonus = float(np.abs(fields["bonuses"]).mean(axis=0) @ self._gamma ** np.arange(len(table)))
        total_reward = float(fields["rewards"].mean(axis=0).sum())
        return Episode(CODEC.compress(table, asbytes=True), len(table) - 1, discounted_bonus, total_reward)

    def _rows_of(self, batch: Batch, fresh: Minibatch) -> tuple[np.ndarray, np.ndarray]:
        """One for each step, [time, env, width], and one for the end of each episode, [episode, width]."""
        team, ended, layout = batch["steps"], batch["outcomes"] != RUNNING, self._layout
        rows, last_rows = (np.zeros((*shape, self.width), np.float32) for shape in (ended.shape, [ended.sum()]))
        now, last = self.fields(rows), self.fields(last_rows)
        for name in now.keys() & fresh.columns.keys():
            now[name][:] = fresh.array(name)
        now["actions"] *= now["acted"]
        now["bonuses"][:], now["opens"][:] = batch.get("bonus_rewards", 0), [steps.first for steps in team]
        last["state"][:], last["latents"][:] = fresh.array("next_state")[ended], now["latents"][ended]
        last["masks"][:] = fresh.array("next_masks")[:, ended]
        last["present"][:] = (fresh.array("present") & ~terminates(batch["endings"]))[:, ended]

        for agent, steps in enumerate(team):
            context = batch["context"][agent].reshape(ended.size, -1) if layout.context_size else 0
            inputs = layout([steps.observations[steps.before.ravel()]], agent, context)
            now["actor_inputs"][agent] = inputs.reshape(*ended.shape, -1)
            taken = as_last_actions(steps.actions[ended], batch["alive"][agent][ended], self._setup.num_actions)
            context = np.hstack([last["latents"], taken])[:, : layout.context_size]
            last["actor_inputs"][agent] = layout([steps.observations[steps.after[ended]]], agent, context)
        return rows, last_rows

    def minibatch(
        self, episodes: Sequence[Episode], modules: Mapping[str, list[int]], device: torch.device
    ) -> Minibatch:
        """The episodes side by side. Each is padded with its last row, so even the longest ends in padding."""
        lengths = np.array([episode.steps for episode in episodes])
        table = np.empty((lengths.max() + 1, len(episodes), self.width), np.float32)
        for column, episode in enumerate(episodes):
            data = CODEC.decompress(episode.data, 4 * self.width * (episode.steps + 1))
            rows = np.frombuffer(data, np.float32).reshape(-1, self.width)
            table[: len(rows), column], table[len(rows) :, column] = rows, rows[-1]
        fields = {
            name: own.astype(TYPES.get(name, np.float32), copy=False) for name, own in self.fields(table).items()
        }
        times, seen = np.arange(len(table))[:, None], fields["actor_inputs"]

        def observations() -> np.ndarray:
            return self._layout.without_index(seen.reshape(-1, seen.shape[-1])).reshape(*seen.shape[:3], -1)

        inputs = {}
        for name, agents in modules.items():
            own = seen.take(agents, axis=0).reshape(-1, seen.shape[-1])
            kept, numbers = distinct_rows(own)
            inputs[name] = Inputs(own[kept], numbers.reshape(-1, *table.shape[:2]), fields["opens"][agents])
        columns: Columns = {
            "valid": times < lengths,
            "first": (times < lengths) & (times == 0),
            "observations": observations,
            "next_observations": lambda: np.roll(observations(), -1, axis=1),
            "next_state": lambda: np.roll(fields["state"], -1, axis=0),
        }
        no_memory = np.zeros((len(seen), 1, len(episodes), self._setup.memory_size), np.float32)
        return Minibatch(columns | fields, {"actor": inputs}, {"actor": no_memory}, device)

    def get_state(self) -> State:
        return {"rows": np.vstack(self._running), "lengths": np.array([len(own) for own in self._running])}

    def set_state(self, state: State) -> None:
        self._running = np.split(state["rows"].copy(), np.cumsum(state["lengths"])[:-1])
