"""overcooked-ai's own two observations, which show the teammate. Differential tests hold them to the package."""

import functools

import numpy as np

from novelty_envs.compiling import compiled, helper
from novelty_envs.overcooked.package import Package
from novelty_envs.overcooked.rules import (
    DISH,
    IDLE,
    NOTHING,
    ONION,
    POT,
    SOUP,
    TOMATO,
    Rules,
    State,
    contents,
    kind_of,
)

# The channels of `lossless_state_encoding`. Each cook's are its own, and then the other's.
COOKS, FACINGS, FIXTURES, FIXTURE_MARKS = 0, 2, 10, "PXOTDS"
IN_POT, IN_SOUP, TIME_LEFT, SOUP_DONE, DISHES, ONIONS, TOMATOES, URGENCY, CHANNELS = (
    16,
    18,
    20,
    21,
    22,
    23,
    24,
    25,
    26,
)
URGENT_STEPS = 40


def lossless_bounds(marks: np.ndarray, capacity: int, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """[x, y, channel], from `marks` [y, x]. They are equal wherever a feature cannot change, which most cannot."""
    marks, low = marks.T, np.zeros((*marks.T.shape, CHANNELS), np.float32)
    for channel, mark in enumerate(FIXTURE_MARKS, FIXTURES):
        low[..., channel] = marks == mark
    high, is_floor = low.copy(), ~np.isin(marks, list(FIXTURE_MARKS))
    can_hold = is_floor | (marks == "X")
    high[is_floor, :FIXTURES] = high[can_hold, SOUP_DONE:URGENCY] = high[..., URGENCY] = 1
    high[can_hold, IN_SOUP:TIME_LEFT] = capacity
    high[marks == "P", IN_POT:DISHES] = *[capacity] * 4, longest, 1
    return low, high


@helper
def _show_item(item: int, seen: np.ndarray) -> None:
    """In a hand or on a counter. `seen` is one cell's channels."""
    if kind_of(item) == SOUP:
        seen[IN_SOUP], seen[IN_SOUP + 1] = contents(item)
        seen[SOUP_DONE] = 1
    seen[DISHES], seen[ONIONS], seen[TOMATOES] = item == DISH, item == ONION, item == TOMATO


@compiled
def observe_lossless(plain_rules: tuple, plain_state: tuple, empty: np.ndarray, observations: np.ndarray) -> None:
    """`observations` is [cook, env, x, y, channel], and `empty` one of them for a kitchen with nothing in it."""
    rules, state = Rules(*plain_rules), State(*plain_state)
    flat_empty, flat = empty.ravel(), observations.reshape(2, observations.shape[1], empty.size)
    for cook in range(2):
        for env in range(observations.shape[1]):
            for entry in range(len(flat_empty)):
                flat[cook, env, entry] = flat_empty[entry]
            for cell in range(len(rules.terrain)):
                item, seen = state.items[env, cell], observations[cook, env, rules.xy[cell, 0], rules.xy[cell, 1]]
                seen[URGENCY] = rules.max_steps - state.elapsed[env] < URGENT_STEPS
                if item == NOTHING:
                    continue
                if rules.terrain[cell] != POT:
                    _show_item(item, seen)
                elif state.ticks[env, cell] == IDLE:
                    seen[IN_POT], seen[IN_POT + 1] = contents(item)
                else:
                    seen[IN_SOUP], seen[IN_SOUP + 1] = contents(item)
                    seen[TIME_LEFT] = rules.times[item] - state.ticks[env, cell]
                    seen[SOUP_DONE] = seen[TIME_LEFT] <= 0
            for order in range(2):
                who = cook ^ order
                cell = state.cells[env, who]
                seen = observations[cook, env, rules.xy[cell, 0], rules.xy[cell, 1]]
                seen[COOKS + order] = seen[FACINGS + 4 * order + state.facing[env, who]] = 1
                _show_item(state.held[env, who], seen)


class Featurizer:
    """The package's own `featurize_state`, which plans paths in Python. States recur, and are remembered."""

    def __init__(self, package: Package, state: State) -> None:
        self._package, self._state, self._env = package, state, 0
        self._features = functools.lru_cache(100_000)(
            lambda key: package.featurize(package.from_arrays(state, self._env))
        )

    def __call__(self, observations: np.ndarray) -> None:
        state = self._state
        for self._env, key in enumerate(
            np.hstack([state.cells, state.facing, state.held, state.items, state.ticks])
        ):
            observations[:, self._env] = self._features(key.tobytes())
