"""A team's observations as rows of one width."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from novelty_envs import user_code
from novelty_envs.batched import Description
from novelty_envs.documents import InputError
from novelty_envs.outside.adapter import Adapter
from novelty_envs.outside.agents import Agent


def _bits(seen: np.ndarray) -> np.ndarray:
    return (seen + np.float32(0)).view(np.int32)  # the sum turns -0.0 into 0.0


def view_size(agents: Sequence[Agent], adapter: Adapter, sources: user_code.Sources, observations: dict) -> int:
    """Of what novelty sees, where that is not the whole observation. `observations` are any real ones."""
    if not adapter.view_function:
        return max(len(agent.columns(adapter.novelty_view)) for agent in agents) if adapter.novelty_view else 0
    view = user_code.load(adapter.view_function, sources)
    return max(
        np.size(view(agent.name, observations[agent.name])) for agent in agents if agent.name in observations
    )


class Rows:
    """Shorter observations are padded with zeros, and the actions that an agent lacks are masked."""

    def __init__(
        self, agents: Sequence[Agent], adapter: Adapter, sources: user_code.Sources, view_size: int
    ) -> None:
        self._agents, self._adapter, self._sources = agents, adapter, sources
        self.numbers = {agent.name: number for number, agent in enumerate(agents)}
        self._view, self._chosen = adapter.view_function, [] if adapter.view_function else adapter.novelty_view
        self._columns = [agent.columns(self._chosen) for agent in agents]
        self._size = size = max(len(agent.scale) for agent in agents)
        self._scale, self._shift = np.zeros((2, len(agents), 1, size), np.float32)
        for number, agent in enumerate(agents):
            self._scale[number, 0, : len(agent.scale)], self._shift[number, 0, : len(agent.scale)] = (
                agent.scale,
                agent.shift,
            )
        num_actions, ones = max(agent.num_actions for agent in agents), np.ones(size, np.float32)
        self._view_start = size + num_actions
        is_whole = not self._view and all(agent.is_whole(self._chosen) for agent in agents)
        self.description = Description(
            num_agents=len(agents),
            num_actions=num_actions,
            max_steps=adapter.max_steps,
            low=-np.inf * ones,
            high=np.inf * ones,
            scale=ones,
            shift=0 * ones,
            milestones=tuple(user_code.portable(adapter.checkpoints)),
            keys_of=_bits if adapter.countable or is_whole else None,
            masked=True,
            view_size=view_size,
            judged=adapter.success is not None,
            resumable=False,
            seats=self.seat,
        )

    def write(self, number: int, observation: Any, info: Any, row: np.ndarray, acts: bool = True) -> None:
        """To a row that starts as zeros, and is for `finish`. A mask is read only if the agent `acts` again."""
        agent = self._agents[number]
        agent.write(observation, row)
        mask = agent.mask(observation, info) if acts else None
        row[self._size : self._size + agent.num_actions] = 1 if mask is None else mask
        if self._view and len(row) > self._view_start:
            seen = np.ravel(user_code.load(self._view, self._sources)(agent.name, observation))
            if len(seen) > self.description.view_size:
                raise InputError(
                    f"adapter.novelty_view gave {len(seen)} numbers, after {self.description.view_size}"
                )
            row[self._view_start : self._view_start + len(seen)] = seen

    def finish(self, raw: np.ndarray, rows: np.ndarray) -> None:
        """Scale `raw` [agent, n, row] into `rows`."""
        if not np.isfinite(raw).all():
            raise InputError(
                f"{self._agents[np.argwhere(~np.isfinite(raw))[0, 0]].name}'s observation is not finite"
            )
        rows[:] = raw
        rows[..., : self._size] *= self._scale
        rows[..., : self._size] += self._shift
        for own, columns in zip(rows, self._columns, strict=True) if self._chosen else ():
            own[:, self._view_start : self._view_start + len(columns)] = own[:, columns]

    def seat(self, name: Any, observation: Any, info: Any) -> tuple[int, np.ndarray, int]:
        """Without what novelty sees, so that no code of the user's runs."""
        number, row = self.number(name), np.zeros(self._view_start, np.float32)
        self.write(number, observation, info, row)
        row[: self._size] = row[: self._size] * self._scale[number, 0] + self._shift[number, 0]
        return number, row, self._agents[number].first_action

    def number(self, name: Any) -> int:
        if name not in self.numbers:
            raise InputError(f"the agent {name!r} is not among possible_agents, {list(self.numbers)}")
        return self.numbers[name]
