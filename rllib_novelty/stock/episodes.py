"""RLlib's episode chunks, laid out as the arrays that the bonuses take."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from novelty_envs.batched import TERMINATED, TIME_LIMIT, Description
from novelty_envs.documents import InputError
from rllib_novelty.data.batch import Batch
from rllib_novelty.data.steps import Steps


class Team(NamedTuple):
    """How an environment's own observations and actions become arrays."""

    description: Description
    numbers: dict[Any, int]  # of the agents, by name
    write: Callable[[Any, Any, dict, np.ndarray], None]  # (name, observation, info, row of zeros)
    finish: Callable[[np.ndarray], np.ndarray]  # [agent, n, row], from float64 to float32, once all are written
    action: Callable[[Any, Any], Any]  # (name, action) -> its number, or its vector
    definition: dict[str, Any] | None = None  # of a built-in environment's task


class Place(NamedTuple):
    """Where one agent's steps of one chunk lie in the arrays."""

    agent: int
    times: slice
    column: int


def _offset(chunk: Any, name: Any) -> int:
    """The chunk's steps before the agent's first."""
    # Counted from the end: for an agent that joins after a cut, RLlib's list starts before the chunk does.
    times = chunk.env_t_to_agent_t[name].get(slice(0, None))[-len(chunk) - 1 :]
    seen = [indices != chunk.SKIP_ENV_TS_TAG for indices in times]
    offset, length = seen.index(True), len(chunk.agent_episodes[name])
    if not all(seen[offset : offset + length]):
        raise InputError(f"{name} skips steps. Novelty is shared step by step, so taking turns is not supported")
    return offset


class EpisodeLayout:
    """An episode keeps its column from batch to batch, which is how an estimator's memory follows it."""

    def __init__(self, team: Team, num_envs: int) -> None:
        self._team, self._num_envs = team, num_envs
        self._running: dict[tuple[str, int], int] = {}  # an episode's id and its steps so far -> its column

    def forget(self) -> None:
        self._running = {}

    def _arrange(self, chunks: Sequence[Any]) -> tuple[dict[int, tuple[int, int, bool]], int]:
        """For each chunk its column, its first time, and whether it follows nothing known. Then the length."""
        episodes: dict[str, list[int]] = defaultdict(list)
        for index in sorted(range(len(chunks)), key=lambda index: chunks[index].env_t_started):
            episodes[chunks[index].id_].append(index)

        def column_of(chunk_numbers: list[int]) -> int | None:
            return self._running.get((chunks[chunk_numbers[0]].id_, chunks[chunk_numbers[0]].env_t_started))

        filled, running, places = [0] * self._num_envs, dict[int, tuple[str, int]](), {}
        # Episodes that continue from the last batch come first in a column, and those that continue in the next,
        # last.
        for chunk_numbers in sorted(
            episodes.values(), key=lambda indices: (column_of(indices) is None, not chunks[indices[-1]].is_done)
        ):
            carried = column_of(chunk_numbers)
            column = (
                min(range(self._num_envs), key=lambda n: (n in running, filled[n])) if carried is None else carried
            )
            for index in chunk_numbers:
                places[index] = column, filled[column], carried is None and index == chunk_numbers[0]
                filled[column] += len(chunks[index])
            running.pop(column, None)  # only the loss of an EnvRunner leaves more episodes than columns
            if not (last := chunks[chunk_numbers[-1]]).is_done:
                running[column] = last.id_, last.env_t
        self._running = {episode: column for column, episode in running.items()}
        return places, max(filled)

    def __call__(self, chunks: Sequence[Any]) -> tuple[Batch, list[dict[Any, Place]]]:
        """The batch, and for each chunk where its agents are in it. Steps that no agent took are not valid."""
        team, env, (arranged, length) = self._team, self._team.description, self._arrange(chunks)
        shape = env.num_agents, length, self._num_envs
        raw = np.zeros((env.num_agents, 2, length, self._num_envs, env.row_size))
        actions = np.zeros((*shape, env.num_actions), np.float32) if env.continuous else np.zeros(shape, np.int32)
        first, there, endings = np.zeros(shape, bool), np.zeros(shape, bool), np.full(shape, TERMINATED, np.int8)
        rewards = np.zeros(shape, np.float32)
        places: list[dict[Any, Place]] = [{} for _ in chunks]
        for index, chunk in enumerate(chunks):
            column, start, is_new = arranged[index]
            for name, own in chunk.agent_episodes.items():
                if not len(own):
                    continue
                agent, begin = team.numbers[name], start + _offset(chunk, name)
                places[index][name] = where = Place(agent, slice(begin, begin + len(own)), column)
                rows = np.zeros((len(own) + 1, env.row_size))
                for time, row in enumerate(rows):
                    team.write(name, own.get_observations(time), own.get_infos(time) or {}, row)
                raw[agent, :, where.times, column] = rows[:-1], rows[1:]
                actions[where] = [team.action(name, own.get_actions(time)) for time in range(len(own))]
                rewards[where] = own.get_rewards(slice(0, len(own)))
                first[agent, begin, column], there[where], endings[where] = is_new or own.t_started == 0, True, 0
                if own.is_done:
                    endings[agent, where.times.stop - 1, column] = TERMINATED if own.is_terminated else TIME_LIMIT
        # An absent agent opens an episode at every step, unless it may yet continue in the next batch.
        waiting = np.logical_and.accumulate(~there[:, ::-1], axis=1)[:, ::-1] & there.any(axis=1, keepdims=True)
        first |= ~there & ~waiting

        seen = team.finish(raw.reshape(env.num_agents, -1, env.row_size))
        present = (
            np.stack([env.present(agent_rows) for agent_rows in seen]).reshape(raw.shape[:-1]) & there[:, None]
        )
        steps = [
            Steps.of(before, after, actions[agent], first[agent], present[agent].all(axis=0))
            for agent, (before, after) in enumerate(seen.reshape(raw.shape))
        ]
        batch: Batch = {
            "steps": steps,
            "alive": present[:, 0],
            "endings": endings,
            "extrinsic": rewards,
        }
        return batch, places
