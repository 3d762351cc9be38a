"""A team's observations as rows of one width."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from novelty_envs import user_code
from novelty_envs.batched import Description
from novelty_envs.documents import InputError
from novelty_envs.outside.actions import TeamActions
from novelty_envs.outside.adapter import Adapter
from novelty_envs.outside.agents import Agent

FARTHEST_SHIFT, LARGEST_SCALE = 16, 1e30
EXACT_UP_TO = 2**14  # below this, float32 rounds by less than a thousandth


def view_size(agents: Sequence[Agent], adapter: Adapter, sources: user_code.Sources, observations: Mapping) -> int:
    """The size of what novelty sees, where that is not the whole observation. `observations` are any real ones."""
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
        self.agents, self.adapter, self.sources = agents, adapter, sources
        self.warnings: set[str] = set()  # what is no fault, and worth telling the user
        self.numbers = {agent.name: number for number, agent in enumerate(agents)}
        self._view, self._chosen = adapter.view_function, [] if adapter.view_function else adapter.novelty_view
        self._columns = [agent.columns(self._chosen) for agent in agents]
        self._size = size = max(len(agent.scale) for agent in agents)
        self._scale, self._shift = np.zeros((2, len(agents), 1, size))
        for number, agent in enumerate(agents):
            self._scale[number, 0, : len(agent.scale)] = agent.scale
            self._shift[number, 0, : len(agent.scale)] = agent.shift
        # Bounds that lie far from 0 for their width, or are too close for float32, are scaled before the rounding.
        self._needs_float64 = (np.abs(self._shift) > FARTHEST_SHIFT) | (self._scale > LARGEST_SCALE)
        self._scale32, self._shift32 = (
            np.where(self._needs_float64, neutral, factor).astype(np.float32)
            for neutral, factor in ((1, self._scale), (0, self._shift))
        )
        self.actions = TeamActions(agents, adapter.raw_actions)
        num_actions, ones = self.actions.size, np.ones(size, np.float32)
        self._view_start = size + num_actions
        self._mask_columns = [  # a slice is faster, and serves wherever there are no gaps
            size + own if self.actions.are_vectors else slice(size, size + len(own)) for own in self.actions.columns
        ]
        self.has_met_a_mask = False
        is_whole = not self._view and all(agent.is_whole(self._chosen) for agent in agents)
        self.description = Description(
            num_agents=len(agents),
            num_actions=num_actions,
            max_steps=adapter.max_steps,
            low=-np.inf * ones,
            high=np.inf * ones,
            scale=ones,
            shift=0 * ones,
            unbounded=tuple(sorted({entry for agent in agents for entry in agent.unscaled_entries})),
            has_tight_bounds=False,
            milestones=tuple(user_code.portable(adapter.checkpoints)),
            keys_of=self.bits if adapter.countable or is_whole else None,
            masked=True,
            view_size=view_size,
            judged=adapter.success is not None,
            resumable=False,
            own_rows=self.row_of,
            continuous=self.actions.are_vectors,
            choices=self.actions.choices if self.actions.are_vectors else (),
            own_actions=self._in_its_space,
            row_scaling=(self._scale[:, 0], self._shift[:, 0]),
        )

    @staticmethod
    def bits(seen: np.ndarray) -> np.ndarray:
        """Keys to count by."""
        return (seen + np.float32(0)).view(np.int32)  # the sum turns -0.0 into 0.0

    def write(self, number: int, observation: Any, info: Any, row: np.ndarray, acts: bool = True) -> None:
        """Writes into a row of zeros, which `finish` then scales. A mask is read only if the agent `acts` again."""
        agent = self.agents[number]
        agent.write(observation, row)
        self._write_mask(number, agent.mask(observation, info) if acts else None, row)
        if self._view and len(row) > self._view_start:
            seen = np.ravel(user_code.load(self._view, self.sources)(agent.name, observation))
            if len(seen) > self.description.view_size:
                raise InputError(
                    f"adapter.novelty_view gave {len(seen)} numbers, after {self.description.view_size}"
                )
            row[self._view_start : self._view_start + len(seen)] = seen

    def write_batch(self, number: int, observations: Any, infos: Any, rows: np.ndarray) -> None:
        """Likewise, for all the copies of a vector environment."""
        agent = self.agents[number]
        agent.write_batch(observations, rows)
        self._write_mask(number, agent.mask(observations, infos, rows.shape[:1]), rows)

    def _write_mask(self, number: int, mask: np.ndarray | None, rows: np.ndarray) -> None:
        rows[..., self._mask_columns[number]] = 1 if mask is None else mask
        self.has_met_a_mask |= mask is not None

    def allow_all(self, raw: np.ndarray, which: np.ndarray) -> None:
        """An agent's last observation has no mask, and so counts as one in which it is present."""
        if self.has_met_a_mask:
            np.copyto(
                raw[..., self._size : self._view_start], self.actions.everything[:, None], where=which[..., None]
            )

    def check_masks(self, masks: np.ndarray, acting: np.ndarray) -> None:
        """`masks` is [agent, env, action], and `acting` [agent, env] says whose count."""
        is_odd = ((masks != 0) & (masks != 1)).any(axis=2)
        for number, index in np.argwhere(acting & (is_odd | self.actions.lacks_a_choice(masks))):
            agent = self.agents[number]
            if is_odd[number, index]:
                raise agent.bad_mask(masks[number, index, self.actions.columns[number]])
            raise InputError(f"{agent.name}'s action mask allows no action, though the agent is not done")

    def finish(self, raw: np.ndarray, rows: np.ndarray) -> None:
        """Scale `raw` [agent, n, row] float64 into `rows`, which are float32."""
        self._scale_into(raw, rows, slice(None))
        for agent_rows, columns in zip(rows, self._columns, strict=True) if self._chosen else ():
            agent_rows[:, self._view_start : self._view_start + len(columns)] = self.viewed(agent_rows, columns)

    def viewed(self, rows: np.ndarray, columns: list[int]) -> np.ndarray:
        return rows[:, columns]

    def _scale_into(self, raw: np.ndarray, rows: np.ndarray, agents: slice) -> None:
        if self._needs_float64.any():
            raw, observed = raw.copy(), raw[..., : self._size]
            scaled = observed * self._scale[agents] + self._shift[agents]
            present = raw[..., self._size : self._view_start].any(axis=-1, keepdims=True)
            np.copyto(raw[..., : self._size], scaled, where=self._needs_float64[agents] & present)
        if not (raw.min(initial=0) > -EXACT_UP_TO and raw.max(initial=0) < EXACT_UP_TO):
            self._check_large(raw, agents)
        rows[:] = raw
        rows[..., : self._size] *= self._scale32[agents]
        rows[..., : self._size] += self._shift32[agents]

    def _check_large(self, raw: np.ndarray, agents: slice) -> None:
        """Refuses numbers that are not finite, and those of which float32 cannot tell whole steps apart."""
        with np.errstate(over="ignore", invalid="ignore"):
            lost = np.nan_to_num(np.abs(raw.astype(np.float32) - raw), nan=np.inf)
        worst = np.unravel_index(lost.argmax(), lost.shape)
        name, value = self.agents[agents][worst[0]].name, raw[worst]
        advice = "Give its space bounds that are under 10,000 apart, or subtract an offset"
        if not np.isfinite(value):
            raise InputError(f"{name}'s observation is not finite")
        if lost[worst] >= 0.5:
            raise InputError(
                f"{name} observes {value:.17g}, which float32 cannot tell from its neighbours. {advice}"
            )
        if lost[worst] > 1e-3:
            self.warnings.add(f"{name} observes numbers so large that float32 loses their decimals. {advice}")

    def row_of(self, name: Any, observation: Any, info: Any) -> tuple[int, np.ndarray]:
        """Without what novelty sees, so that no code of the user's runs."""
        number, raw = self.number(name), np.zeros((1, 1, self._view_start))
        self.write(number, observation, info, raw[0, 0])
        masks = np.broadcast_to(raw[..., self._size :], (len(self.agents), 1, self.description.num_actions))
        self.check_masks(masks, np.arange(len(masks))[:, None] == number)
        self._scale_into(raw, row := np.empty(raw.shape, np.float32), slice(number, number + 1))
        return number, row[0, 0]

    def _in_its_space(self, number: int, action: np.ndarray) -> Any:
        (own,) = self.actions.in_its_space(number, action[None])
        return own if self.agents[number].actions else int(own)

    def number(self, name: Any) -> int:
        if name not in self.numbers:
            raise InputError(f"the agent {name!r} is not among possible_agents, {list(self.numbers)}")
        return self.numbers[name]
