"""Action spaces as plain data, and the way from the team's actions to what each agent's space takes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from novelty_envs.boxes import from_standard_units
from novelty_envs.documents import Document, InputError

WIDEST_SCALED = 1e4  # of an observation, and of an action under `adapter.raw_actions`. Wider bounds mean "unknown"
LARGEST_BOUND = 1e18  # of an action. A larger one, such as the largest float, stands for none


class ActionArray(Document):
    """A `MultiDiscrete`, a `MultiBinary` or a `Box`. Its lists have an entry for each number of an action."""

    shape: list[int]
    dtype: str
    choices: list[int] = []  # a MultiDiscrete's
    low: list[float | None]  # or its first choices. None is no bound
    high: list[float | None] = []

    @classmethod
    def of(cls, name: Any, space: Any) -> Self:
        if isinstance(space, spaces.MultiBinary):
            space = spaces.MultiDiscrete(np.full(space.shape, 2), dtype=np.int8)
        if not isinstance(space, spaces.Box | spaces.MultiDiscrete):
            raise InputError(
                f"{name} has {type(space).__name__} actions. Give it one Discrete, MultiDiscrete, MultiBinary or "
                "Box"
            )
        kind = {"shape": space.shape, "dtype": str(space.dtype)}
        if isinstance(space, spaces.MultiDiscrete):
            return cls.model_validate(
                kind | {"choices": space.nvec.ravel().tolist(), "low": space.start.ravel().tolist()}
            )
        low, high = (
            [float(end) if np.isfinite(end) else None for end in ends.ravel()] for ends in (space.low, space.high)
        )
        return cls.model_validate(kind | {"low": low, "high": high})

    @property
    def size(self) -> int:
        """Of an action as a vector, which has a one-hot for each choice."""
        return sum(self.choices) + len(self.high)


class _Own(NamedTuple):
    """One agent's part of the team's layout. A `Discrete` is one choice with no shape."""

    choices: list[np.ndarray]  # for each, its columns
    reals: np.ndarray  # their columns
    low: np.ndarray
    high: np.ndarray
    shape: list[int]
    dtype: np.dtype


class TeamActions:
    """If all agents' spaces are `Discrete`, an action is a whole number. Else it is a vector with a one-hot for
    each choice and then the reals, wide enough for every agent, whose mask says which columns are its own."""

    def __init__(self, agents: Sequence[Any], are_raw: bool = False) -> None:
        """`are_raw` is `adapter.raw_actions`."""
        self._are_raw = are_raw
        self.are_vectors = any(agent.actions for agent in agents)
        self._first = np.array([[agent.first_action] for agent in agents])
        arrays = [
            agent.actions
            or ActionArray(shape=[], dtype="int64", choices=[agent.num_actions], low=[agent.first_action])
            for agent in agents
        ]
        places = range(max(len(array.choices) for array in arrays))
        self.choices = tuple(
            max(max(array.choices[place : place + 1], default=0) for array in arrays) for place in places
        )
        *starts, first_real = np.cumsum([0, *self.choices]).tolist()
        self.size = first_real + max(len(array.high) for array in arrays)
        self.layouts = [
            _Own(
                [start + np.arange(count) for start, count in zip(starts, array.choices, strict=False)],
                first_real + np.arange(len(array.high)),
                np.array([-np.inf if end is None else end for end in array.low]),
                np.array([np.inf if end is None else end for end in array.high]),
                array.shape,
                np.dtype(array.dtype),
            )
            for array in arrays
        ]
        self.columns = [np.hstack([*own.choices, own.reals]) for own in self.layouts]  # each agent's
        self.everything = np.array([np.isin(np.arange(self.size), own) for own in self.columns])  # [agent, column]

    def lacks_a_choice(self, masks: np.ndarray) -> np.ndarray:
        """[agent, env]: where `masks` [agent, env, column] allow nothing of some choice."""
        if not self.are_vectors:
            return np.asarray(~masks.any(axis=2))
        return np.array(
            [
                ~np.all([own[:, columns].any(axis=1) for columns in (*agent.choices, slice(None))], axis=0)
                for own, agent in zip(masks, self.layouts, strict=True)
            ]
        )

    def first_allowed(self, masks: np.ndarray) -> np.ndarray:
        """Actions [agent, env, ...] with the first of each choice that `masks` allow, and each real at 0."""
        return masks * (np.arange(self.size) < sum(self.choices)) if self.are_vectors else masks.argmax(axis=2)

    def in_their_spaces(self, actions: np.ndarray) -> Sequence[np.ndarray]:
        """For each agent, [env, ...]."""
        if not self.are_vectors:
            return list(actions + self._first)
        return [self.in_its_space(agent, own) for agent, own in enumerate(actions)]

    def in_its_space(self, agent: int, actions: np.ndarray) -> np.ndarray:
        """From the policy's actions [env, ...], whose reals are in standard units."""
        own = self.layouts[agent]
        if not self.are_vectors:
            return actions + self._first[agent]
        if own.choices:
            values = np.column_stack([actions[:, columns].argmax(axis=1) for columns in own.choices]) + own.low
        else:
            values = self._in_its_box(own, actions[:, own.reals])
        values = values if own.dtype.kind == "f" else np.rint(values)
        return values.astype(own.dtype).reshape(len(values), *own.shape)

    def bounds_of(self, own: _Own) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of a `Box`: its bounds, which are infinite where they stand for none, and which numbers are scaled."""
        largest = min(float(_limits(own.dtype).max), LARGEST_BOUND) if own.dtype.itemsize >= 4 else np.inf
        low, high = np.where(own.low > -largest, own.low, -np.inf), np.where(own.high < largest, own.high, np.inf)
        return low, high, (own.high < own.low + WIDEST_SCALED) | (not self._are_raw)

    def _in_its_box(self, own: _Own, reals: np.ndarray) -> np.ndarray:
        (low, high, is_scaled), limits = self.bounds_of(own), _limits(own.dtype)
        values = np.where(is_scaled, from_standard_units(reals, low, high), reals).clip(own.low, own.high)
        return values.clip(float(limits.min), min(float(limits.max), LARGEST_BOUND))


def _limits(dtype: np.dtype) -> Any:
    return np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
