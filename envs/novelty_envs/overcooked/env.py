"""The batched kitchen, on the compiled copy of the rules or on the package itself."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from novelty_envs.array_env import ArrayEnv
from novelty_envs.batched import RUNNING, SUCCESS, Description
from novelty_envs.overcooked import older_rules
from novelty_envs.overcooked import rules as kernels
from novelty_envs.overcooked.observations import Featurizer, observe_lossless
from novelty_envs.overcooked.package import Package
from novelty_envs.overcooked.rules import (
    COUNTER,
    FLOOR,
    ITEMS,
    NOBODY,
    ONE_ONION,
    ONE_TOMATO,
    POT,
    SHAPED_EVENTS,
    Rules,
    State,
)

ONE_HOTS = np.eye(len(ITEMS) + 1, dtype=np.float32)


def _fixtures_by_distance(terrain: np.ndarray, moves: list[int], start: int) -> list[int]:
    """Those that an agent at `start` can walk up to: by steps, then in reading order."""
    seen, front, fixtures = {start}, [start], []
    while front:
        around = sorted({cell + move for cell in front for move in moves} - seen)
        seen.update(around)
        front = [cell for cell in around if terrain[cell] == FLOOR]
        fixtures += [cell for cell in around if terrain[cell] != FLOOR]
    return fixtures


def _tables(package: Package, layout: Any) -> Rules:
    marks, width = [mark for row in package.mdp.terrain_mtx for mark in row], package.mdp.width
    terrain, moves = np.array([ord(mark) for mark in marks], np.int32), [-width, width, 1, -1]
    reach = [_fixtures_by_distance(terrain, moves, cell) if mark == " " else [] for cell, mark in enumerate(marks)]
    most = max(map(len, reach))
    gives = {"O": ITEMS["onion"], "T": ITEMS["tomato"], "D": ITEMS["dish"]}
    return Rules(
        terrain=terrain,
        dispensed=np.array([gives.get(mark, 0) for mark in marks], np.int32),
        xy=np.array([(cell % width, cell // width) for cell in range(len(marks))], np.int32),
        moves=np.array(moves, np.int32),
        nearby=np.array([fixtures + [NOBODY] * (most - len(fixtures)) for fixtures in reach], np.int32),
        pots=np.flatnonzero(terrain == POT),
        times=package.times,
        values=package.values,
        handovers=np.array([ITEMS[name] for name in layout.handovers], np.int32),
        capacity=package.capacity,
        max_steps=layout.max_steps,
        shaped=np.array([package.mdp.reward_shaping_params[event] for event in SHAPED_EVENTS], np.float32),
        plays_on=layout.reward != "first",
        auto_cook=layout.auto_cook,
    )


class Kitchen(ArrayEnv):
    def __init__(self, layout: Any, package: Package, description: Description, num_envs: int) -> None:
        rules, agents = _tables(package, layout), package.mdp.num_players
        shapes = [(agents,)] * 3 + [rules.terrain.shape] * 3 + [()] * 3
        self._start, state = (State(*(np.zeros((n, *shape), np.int32) for shape in shapes)) for n in (1, num_envs))
        super().__init__(state, agents, description.row_size)
        package.to_arrays(package.start, self._start, 0)
        self._start.put_by[:] = NOBODY
        self._package, self._rules, self._plain = package, rules, (tuple(rules), tuple(state))
        self._one_kind, self._orders = layout.one_kind_soups, layout.order_list
        self._holders = np.flatnonzero(np.isin(rules.terrain, (COUNTER, POT)))
        self._places = 2 * rules.xy / rules.xy.max(axis=0) - 1
        self._paid = np.zeros(num_envs, np.float32)
        self.endings, self._shaped = np.zeros(self.rewards.shape, np.int8), np.zeros_like(self.rewards)
        self.shaping = self._shaped if layout.reward == "shaped" else None
        observers: dict[str, Callable[[], None]] = {
            "own": partial(kernels.observe, *self._plain, self.observations),
            "featurized": partial(Featurizer(package, state), self.observations),
        }
        if description.shape:
            images = self.observations.reshape(agents, num_envs, *description.shape)
            empty = description.low.reshape(description.shape)
            observers["lossless"] = partial(observe_lossless, *self._plain, empty, images)
        self._observe = observers[layout.observation]
        self.reset(np.ones(num_envs, np.int8))

    def reset(self, which: np.ndarray) -> None:
        envs = np.flatnonzero(which)
        for array, start in zip(self.state, self._start, strict=True):
            array[envs] = start
        self.outcomes[envs] = self.endings[:, envs] = RUNNING
        self._shaped[:, envs] = 0
        self._rewritten(envs)

    def step(self, actions: np.ndarray) -> int:
        held = self.state.held.copy()
        self._transition(
            older_rules.without_mixing(self._rules, self.state, actions) if self._one_kind else actions
        )
        if self._orders:
            is_done = older_rules.serve_orders(self._rules, self.state, held, self._orders, self._paid)
        ended = kernels.conclude(*self._plain, held, self._paid, self.rewards, self.outcomes, self.endings)
        if self._orders:
            self.outcomes[is_done] = self.endings[:, is_done] = SUCCESS
            ended = int(np.count_nonzero(self.outcomes))
        self._observe()
        return ended

    def observe(self) -> None:
        self._rewritten(np.arange(len(self.outcomes)))

    def global_state(self) -> np.ndarray:
        """Each cook's place and direction. Then what each hand, counter and pot holds, and the pots' progress."""
        state, rules = self.state, self._rules
        items = np.hstack([state.held, state.items[:, self._holders]])
        parts = [
            self._places.take(state.cells, axis=0),
            ONE_HOTS.take(state.facing, axis=0)[..., :4],
            ONE_HOTS.take(items % ONE_TOMATO, axis=0)[..., 1:],
            np.stack([items // ONE_ONION, items % ONE_ONION // ONE_TOMATO], axis=-1) / rules.capacity,
            (state.ticks[:, rules.pots] + 1) / rules.times.max(),
        ]
        return np.hstack([part.reshape(len(items), -1) for part in parts], dtype=np.float32)

    def render(self, env: int) -> np.ndarray:
        return self._package.draw(self._package.from_arrays(self.state, env))

    def _transition(self, actions: np.ndarray) -> None:
        kernels.transition(*self._plain, actions, self._paid, self._shaped)

    def _rewritten(self, envs: np.ndarray) -> None:
        self._observe()


class PackageKitchen(Kitchen):
    """The package steps its own states, one by one. The arrays only follow them."""

    def __init__(self, layout: Any, package: Package, description: Description, num_envs: int) -> None:
        self.states = [package.start] * num_envs
        super().__init__(layout, package, description, num_envs)

    def _transition(self, actions: np.ndarray) -> None:
        for env, team_actions in enumerate(actions.T):
            self.states[env], self._paid[env], self._shaped[:, env] = self._package.step(
                self.states[env], team_actions
            )
            self._package.to_arrays(self.states[env], self.state, env)

    def _rewritten(self, envs: np.ndarray) -> None:
        for env in envs:
            self.states[env] = self._package.from_arrays(self.state, env)
        super()._rewritten(envs)
