"""One agent's spaces as plain data, so that a stored run opens without its environment."""

import functools
import math
import operator
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from novelty_envs.documents import Document, InputError
from novelty_envs.outside.actions import WIDEST_SCALED, ActionArray

MASK = "action_mask"
MAX_OBSERVATION, MAX_ACTIONS = 100_000, 1000


class Part(Document):
    """A leaf of an observation space."""

    path: list[str | int]
    size: int
    start: int | None = None  # of a Discrete, which is written one-hot
    is_whole: bool = True


def _leaves(space: Any, path: list) -> Iterator[tuple[Part, Any, Any]]:
    """Yields each leaf of a nested space, with its lower and upper bound."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            if [*path, key] != [MASK]:
                yield from _leaves(inner, [*path, key])
    elif isinstance(space, spaces.Discrete):
        yield Part(path=path, size=int(space.n), start=int(space.start)), -1, 1
    elif isinstance(space, spaces.Box):
        yield Part(path=path, size=space.low.size, is_whole=space.low.dtype.kind != "f"), space.low, space.high
    elif isinstance(space, spaces.MultiDiscrete):
        yield Part(path=path, size=space.nvec.size), space.start, space.start + space.nvec - 1
    elif isinstance(space, spaces.MultiBinary):
        yield Part(path=path, size=int(np.prod(space.shape))), 0, 1
    else:
        raise InputError(
            f"{type(space).__name__} observations are not supported. Use Box, Discrete or a Dict of those"
        )


class Agent(Document):
    name: str | int
    parts: list[Part]
    scale: list[float]  # `scale * observation + shift` lies in [-1, 1] where the space has bounds
    shift: list[float]
    num_actions: int  # or the size of an action as a vector
    first_action: int = 0
    actions: ActionArray | None = None  # unless they are `Discrete`

    @classmethod
    def of(cls, name: Any, observation_space: Any, action_space: Any) -> Self:
        if not isinstance(name, str | int | np.integer):
            raise InputError(f"an agent's name must be a string or an integer, got {name!r}")
        actions = None if isinstance(action_space, spaces.Discrete) else ActionArray.of(name, action_space)
        num_actions = actions.size if actions else int(action_space.n)
        leaves = list(_leaves(observation_space, []))
        size = sum(part.size for part, _, _ in leaves)
        for what, count, limit in (
            ("numbers in an observation", size, MAX_OBSERVATION),
            ("actions", num_actions, MAX_ACTIONS),
        ):
            if not 0 < count <= limit:
                raise InputError(f"{name} has {count:,} {what}, and the limit is {limit:,}")
        low, high = np.hstack([[np.resize(end, part.size) for end in ends] for part, *ends in leaves]).astype(float)
        bounded = (low < high) & (high < low + WIDEST_SCALED)
        low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
        return cls(
            name=name,
            parts=[part for part, _, _ in leaves],
            scale=(2 / (high - low)).tolist(),
            shift=(-(high + low) / (high - low)).tolist(),
            num_actions=num_actions,
            first_action=0 if actions else int(action_space.start),
            actions=actions,
        )

    @property
    def unscaled_entries(self) -> list[int]:
        """Those that are taken as they come: they have no usable bounds, or bounds of -1 and 1. One-hots aside."""
        is_one_hot = np.repeat([part.start is not None for part in self.parts], [part.size for part in self.parts])
        return np.flatnonzero((np.array(self.scale) == 1) & (np.array(self.shift) == 0) & ~is_one_hot).tolist()

    def write(self, observation: Any, row: np.ndarray) -> None:
        """Writes the observation to the start of `row`, flattened and not yet scaled."""
        column = 0
        for part in self.parts:
            value = observation
            try:
                for key in part.path:
                    value = value[key]
            except LookupError, TypeError:
                raise InputError(f"{self.name}'s observation lacks {part.path}, which its space has") from None
            if part.start is None:
                if (value := np.asarray(value)).size != part.size:
                    raise InputError(f"{self.name} observes {value.size} numbers where its space has {part.size}")
                if value.dtype.kind in "iu" and value.itemsize == 8 and np.abs(value, dtype=float).max() > 2**53:
                    raise InputError(f"{self.name} observes a whole number above 2^53, which no float can hold")
                row[column : column + part.size] = value.ravel()
            else:
                if np.size(value) != 1 or (value := np.asarray(value).item()) not in range(
                    part.start, part.start + part.size
                ):
                    raise InputError(f"{self.name} observes {value}, which is outside its Discrete space")
                row[column : column + part.size] = 0
                row[column + int(value) - part.start] = 1
            column += part.size

    def write_batch(self, observations: Any, rows: np.ndarray) -> None:
        """Likewise, for a vector environment's, whose leaves have the environment as their first axis."""
        column = 0
        for part in self.parts:
            values = np.asarray(functools.reduce(operator.getitem, part.path, observations))
            if len(values) != len(rows) or values.size != len(rows) * (part.size if part.start is None else 1):
                raise InputError(
                    f"{self.name}'s observations have shape {values.shape}, for {len(rows)} environments"
                )
            values = values.reshape(len(rows), -1)
            if part.start is not None:
                values = values == np.arange(part.start, part.start + part.size)
                if np.count_nonzero(values) < len(rows):
                    raise InputError(f"{self.name} observes a value that is outside its Discrete space")
            rows[:, column : column + part.size] = values
            column += part.size

    def mask(self, observation: Any, info: Any, shape: tuple[int, ...] = ()) -> np.ndarray | None:
        """The action mask as it is given, in the observation or else in the info. `shape` is that of a batch."""
        given = observation.get(MASK) if isinstance(observation, Mapping) else None
        if given is None and (given := info.get(MASK) if isinstance(info, Mapping) else None) is None:
            return None
        if (
            self.actions and not shape and not isinstance(given, np.ndarray)
        ):  # one for each choice of a MultiDiscrete
            given = np.hstack(given)
        if (mask := np.asarray(given)).size != math.prod(shape) * self.num_actions:
            raise self.bad_mask(mask)
        return mask.reshape(*shape, self.num_actions)

    def bad_mask(self, mask: np.ndarray) -> InputError:
        return InputError(
            f"{self.name}'s action mask should be {self.num_actions} zeros and ones, got {mask!s:.200}"
        )

    def columns(self, chosen: list[int] | list[str] | None) -> list[int]:
        """Of the flattened observation: those listed, those under the listed keys of a Dict, or all."""
        keys = [part.path[0] if part.path else None for part in self.parts for _ in range(part.size)]
        found = [] if chosen else list(range(len(keys)))
        for wanted in chosen or ():
            matching = [
                column for column, key in enumerate(keys) if wanted == (key if isinstance(wanted, str) else column)
            ]
            if not matching:
                has = (
                    f"the keys {sorted(set(map(str, filter(None, keys))))}"
                    if isinstance(wanted, str)
                    else f"dimensions 0-{len(keys) - 1}"
                )
                raise InputError(f"adapter.novelty_view: {self.name}'s observation has {has}, and no {wanted!r}")
            found += matching
        return found

    def is_whole(self, chosen: list[int] | list[str] | None) -> bool:
        return bool(
            np.array([part.is_whole for part in self.parts for _ in range(part.size)])[self.columns(chosen)].all()
        )
