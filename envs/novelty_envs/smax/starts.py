"""How an episode of SMAX starts."""

import numpy as np

from novelty_envs.compiling import compiled, helper
from novelty_envs.randomness import below, uniform
from novelty_envs.smax.rules import NOBODY, STOP, push_apart
from novelty_envs.smax.scenarios import FULL_HEALTH, KINDS, SIDE

SCATTER, NUM_KINDS = 2.0, len(KINDS)  # a unit starts within so much of its group's place, along each axis


@helper
def _near(x: float, y: float, place: np.ndarray, random: np.ndarray, env: int) -> None:
    place[0] = x + SCATTER * (2 * uniform(random, env) - 1)
    place[1] = y + SCATTER * (2 * uniform(random, env) - 1)


@helper
def _reflected(places: np.ndarray, allies: int, random: np.ndarray, env: int) -> None:
    """The allies stand anywhere in the west, and the enemies at their mirror images."""
    for ally in range(allies):
        places[ally, 0], places[ally, 1] = SIDE / 2 * uniform(random, env), SIDE * uniform(random, env)
        places[allies + ally, 0], places[allies + ally, 1] = SIDE - places[ally, 0], places[ally, 1]


@helper
def _surrounded(places: np.ndarray, allies: int, random: np.ndarray, env: int) -> None:
    """One side stands in the centre. The other is split into four groups, one somewhere on each half diagonal."""
    allies_are_inside = below(random, env, 2) == 1
    outwards = uniform(random, env), uniform(random, env), uniform(random, env), uniform(random, env)
    for unit in range(len(places)):
        corner = below(random, env, 4)
        away = 0.0 if (unit < allies) == allies_are_inside else SIDE / 2 * outwards[corner]
        x, y = SIDE / 2 + away * (1 if corner & 1 else -1), SIDE / 2 + away * (1 if corner & 2 else -1)
        _near(x, y, places[unit], random, env)


@compiled
def reset(state: tuple, allies: int, is_drawn: bool, which: np.ndarray) -> None:
    kinds, places, health, cooldowns, orders, destinations, quarries, time, random = state
    shifts = np.empty((kinds.shape[1], 2), np.float32)
    for env in range(len(which)):
        if not which[env]:
            continue
        if not is_drawn:
            for unit in range(kinds.shape[1]):
                _near(SIDE * (0.25 if unit < allies else 0.75), SIDE / 2, places[env, unit], random, env)
        elif below(random, env, 2):
            _surrounded(places[env], allies, random, env)
        else:
            _reflected(places[env], allies, random, env)
        for ally in range(allies if is_drawn else 0):  # the two sides are alike
            kinds[env, ally] = kinds[env, allies + ally] = below(random, env, NUM_KINDS)
        for unit in range(kinds.shape[1]):
            health[env, unit], cooldowns[env, unit], orders[env, unit] = FULL_HEALTH[kinds[env, unit]], 0, STOP
        push_apart(kinds[env], places[env], health[env], shifts)
        for enemy in range(quarries.shape[1]):
            quarries[env, enemy] = NOBODY
            for axis in range(2):
                destinations[env, enemy, axis] = SIDE - places[env, allies + enemy, axis]
        time[env] = 0
