"""The simulator's rules, compiled: a step is eight frames of every unit against every other.

One battle's `units` are an array of records, allies first. A unit is dead at health 0. With an array for each
field, numba would spend most of a step counting references.
"""

import numpy as np

from novelty_envs.batched import RUNNING, SUCCESS, TERMINATED, TIME_LIMIT
from novelty_envs.compiling import compiled
from novelty_envs.randomness import uniform
from novelty_envs.smac.battles import ORDER_RANGE, SIDE, SIGHT, Kind
from novelty_envs.smac.maps import FIRST_ATTACK, FIRST_MOVE, STOP
from novelty_envs.smac.rewards import KILL_REWARD

FRAMES = 8  # in a step
SHIELD_DELAY, SHIELD_GAIN = 160, 2 / 16  # frames, and a frame
NOTICE_RANGE = 6.0
MOVES = ((0.0, 1.0), (0.0, -1.0), (1.0, 0.0), (-1.0, 0.0))  # north, south, east, west
NOBODY = -1

# `reloading` is in frames left, `unhurt` in frames since the last hit, and `attacker` dealt that hit.
STATE = [(name, "f4") for name in ("x", "y", "health", "shield")]
STATE += [(name, "i4") for name in ("reloading", "unhurt", "target", "attacker")]
ORDER = [("march_x", "f4"), ("march_y", "f4")]  # where it walks while it has no target; NaN to stand
_PLAN = [("dx", "f4"), ("dy", "f4"), ("fires", "i4")]  # for this frame
UNIT = np.dtype(
    STATE + ORDER + _PLAN + [("type_number", "i4"), *((name, "f4") for name in Kind._fields)], align=True
)

kernel = compiled(error_model="numpy")


@kernel
def _walkable(ground: np.ndarray, x: float, y: float) -> bool:
    inside = (x >= 0) & (x < SIDE) & (y >= 0) & (y < SIDE)
    return inside & ground[int(x) % SIDE, int(y) % SIDE]


@kernel
def _shift(ground: np.ndarray, unit: np.record, dx: float, dy: float) -> None:
    """Each axis is blocked by itself, so a unit slides along an edge."""
    x, y = np.float32(unit.x + dx), np.float32(unit.y + dy)
    unit["x"] = x if _walkable(ground, x, unit.y) else unit.x
    unit["y"] = y if _walkable(ground, unit.x, y) else unit.y


@kernel
def _square(one: np.record, other: np.record) -> float:
    return (one.x - other.x) ** 2 + (one.y - other.y) ** 2


@kernel
def _reaches(unit: np.record, target: np.record) -> bool:
    return _square(unit, target) <= (unit.reach + unit.radius + target.radius) ** 2


@kernel
def _aim(units: np.ndarray, allies: int) -> None:
    """An enemy keeps a target in weapon range. Else it takes whoever hit it last, else the nearest within 6."""
    for index in range(allies, len(units)):
        unit = units[index]
        if unit.health == 0:
            continue
        if unit.target != NOBODY and units[unit.target].health > 0 and _reaches(unit, units[unit.target]):
            continue
        if unit.attacker != NOBODY and units[unit.attacker].health > 0:
            unit["target"] = unit.attacker
            continue
        unit["target"], least = NOBODY, NOTICE_RANGE**2
        for ally in range(allies):
            if units[ally].health > 0 and _square(unit, units[ally]) < least:
                unit["target"], least = ally, _square(unit, units[ally])


@kernel
def _plan(units: np.ndarray) -> None:
    """All decide before any acts, so no side moves first."""
    for index in range(len(units)):
        unit = units[index]
        unit["dx"], unit["dy"], unit["fires"] = 0, 0, False
        if unit.health == 0:
            continue
        dx, dy = unit.march_x - unit.x, unit.march_y - unit.y
        if unit.target != NOBODY and units[unit.target].health > 0:
            target = units[unit.target]
            if _reaches(unit, target):
                unit["fires"] = unit.reloading == 0
                continue
            dx, dy = target.x - unit.x, target.y - unit.y
        speed = np.float64(unit.speed)
        if dx * dx + dy * dy > speed**2:  # never, where `march` is NaN
            stride = speed / np.sqrt(dx * dx + dy * dy)
            unit["dx"], unit["dy"] = stride * dx, stride * dy


@kernel
def _act(ground: np.ndarray, units: np.ndarray) -> None:
    """A planned shot lands even if its firer falls in the same frame. Armour protects no shield."""
    for index in range(len(units)):
        unit = units[index]
        if unit.fires:
            target = units[unit.target]
            damage = unit.damage + unit.extra_damage * target.is_armoured
            for _ in range(int(unit.strikes)):
                absorbed = min(target.shield, damage)
                target["shield"] -= absorbed
                target["health"] = max(target.health - max(damage - absorbed - target.armour, 0), 0)
            unit["reloading"], target["attacker"], target["unhurt"] = unit.cooldown, index, 0
        elif unit.dx != 0 or unit.dy != 0:
            _shift(ground, unit, unit.dx, unit.dy)
    for index in range(len(units)):
        unit = units[index]
        unit["reloading"], unit["unhurt"] = max(unit.reloading - 1, 0), unit.unhurt + 1
        if unit.unhurt > SHIELD_DELAY and unit.health > 0:
            unit["shield"] = min(unit.shield + SHIELD_GAIN, unit.full_shield)


@kernel
def _push_apart(ground: np.ndarray, units: np.ndarray) -> None:
    """Each of two units that overlap gives way by half."""
    for index in range(len(units)):
        one = units[index]
        for earlier in range(index if one.health > 0 else 0):
            other = units[earlier]
            room, square = one.radius + other.radius, _square(one, other)
            if square < room * room and other.health > 0:
                distance = np.sqrt(square)
                dx, dy = ((one.x - other.x) / distance, (one.y - other.y) / distance) if distance else (1.0, 0.0)
                half = (room - distance) / 2
                _shift(ground, one, half * dx, half * dy)
                _shift(ground, other, -half * dx, -half * dy)


@kernel
def _show_condition(unit: np.record, type_bits: int, row: np.ndarray, column: int) -> None:
    """Writes its health, its shield if it can have one, and its type if the battle shows types."""
    row[column] = unit.health / unit.full_health
    if unit.full_shield:
        row[column + 1] = unit.shield / unit.full_shield
    if type_bits:
        row[column + (2 if unit.full_shield else 1) + unit.type_number] = 1


@kernel
def scatter(ground: np.ndarray, battles: np.ndarray, envs: np.ndarray, allies: int, random: np.ndarray) -> None:
    """Random starts. The allies stand anywhere in the west, and their mirror images in the east are the enemies.

    An enemy who has no counterpart stands anywhere in the east.
    """
    for env in envs:
        units, mean_x, mean_y = battles[env], 0.0, 0.0
        for index in range(len(units)):
            x = y = -1.0
            if allies <= index < 2 * allies:
                x, y = np.float64(units[index - allies].x), np.float64(units[index - allies].y)
            while not _walkable(ground, x, y):
                x, y = 0.01 + (SIDE / 2 - 2) * uniform(random, env), (SIDE - 0.01) * uniform(random, env)
            units[index]["x"], units[index]["y"] = x if index < allies else SIDE - x, y
            if index < allies:
                mean_x, mean_y = mean_x + x / allies, mean_y + y / allies
        for index in range(allies, len(units)):
            units[index]["march_x"], units[index]["march_y"] = mean_x, mean_y


@kernel
def show_state(battles: np.ndarray, allies: int, type_bits: int, states: np.ndarray) -> None:
    """SMAC's global state, into zeros: each living unit's health, reloading (allies), place, shield and type."""
    for env in range(len(battles)):
        state, column = states[env], 0
        for index in range(battles.shape[1]):
            unit = battles[env, index]
            place = column + (2 if index < allies else 1)
            end = place + (3 if unit.full_shield else 2)
            if unit.health > 0:
                state[column] = unit.health / unit.full_health
                if index < allies:
                    state[column + 1] = unit.reloading / unit.cooldown
                state[place], state[place + 1] = unit.x / SIDE - 0.5, unit.y / SIDE - 0.5
                if unit.full_shield:
                    state[place + 2] = unit.shield / unit.full_shield
                if type_bits:
                    state[end + unit.type_number] = 1
            column = end + type_bits


@kernel
def observe(ground: np.ndarray, battles: np.ndarray, envs: np.ndarray, type_bits: int, rows: np.ndarray) -> None:
    """smacv2's observation, then its action mask. The dead get zeros, no-op included."""
    allies, everyone = len(rows), battles.shape[1]
    mask = rows.shape[2] - FIRST_ATTACK - (everyone - allies)
    for env in envs:
        for agent in range(allies):
            unit, row = battles[env, agent], rows[agent, env]
            row[:] = 0
            if unit.health == 0:
                continue
            x, y = np.float64(unit.x), np.float64(unit.y)
            row[mask + STOP] = 1
            for move, (dx, dy) in enumerate(MOVES):  # smacv2 cuts the fraction off, so -0.5 lies in cell 0
                row[move] = row[mask + FIRST_MOVE + move] = _walkable(ground, int(x + dx), int(y + dy))
            column = len(MOVES)
            for turn in range(everyone):
                index = (turn + allies) % everyone  # enemies first
                if index == agent:
                    continue
                other = battles[env, index]
                dx, dy = other.x - x, other.y - y
                distance = np.sqrt(dx * dx + dy * dy)
                if other.health > 0 and distance < SIGHT:
                    row[column] = index < allies or distance <= ORDER_RANGE
                    row[column + 1], row[column + 2], row[column + 3] = distance / SIGHT, dx / SIGHT, dy / SIGHT
                    _show_condition(other, type_bits, row, column + 4)
                    if index >= allies:
                        row[mask + FIRST_ATTACK + index - allies] = row[column]
                column += type_bits + (6 if other.full_shield else 5)
            _show_condition(unit, type_bits, row, column)


@kernel
def _worth(units: np.ndarray) -> float:
    """SMAC's shaped reward for destroying them."""
    total = 0.0
    for index in range(len(units)):
        if units[index].health > 0:
            total += units[index].health + units[index].shield + KILL_REWARD
    return total


@kernel
def step(
    ground: np.ndarray,
    battles: np.ndarray,
    steps_left: np.ndarray,
    actions: np.ndarray,
    outcomes: np.ndarray,
    dealt: np.ndarray,
    verdicts: np.ndarray,
) -> int:
    """Writes the shaped reward's `dealt` [env], and `verdicts` [env]: 1 for a win, -1 for a defeat, else 0."""
    allies = len(actions)
    for env, units in enumerate(battles):
        worth = _worth(units[allies:])
        for agent in range(allies):
            unit, action = units[agent], actions[agent, env]
            dx, dy = MOVES[action - FIRST_MOVE] if FIRST_MOVE <= action < FIRST_ATTACK else (np.nan, np.nan)
            unit["march_x"], unit["march_y"] = unit.x + 2 * dx, unit.y + 2 * dy
            unit["target"] = allies + action - FIRST_ATTACK if action >= FIRST_ATTACK else NOBODY
        for _ in range(FRAMES):
            _aim(units, allies)
            _plan(units)
            _act(ground, units)
            _push_apart(ground, units)
        steps_left[env] -= 1
        ours, theirs = _worth(units[:allies]), _worth(units[allies:])
        dealt[env], verdicts[env] = max(worth - theirs, 0), int(ours > 0) - int(theirs > 0)
        if ours and theirs:
            outcomes[env] = RUNNING if steps_left[env] else TIME_LIMIT
        else:
            outcomes[env] = SUCCESS if ours else TERMINATED
    return int(np.count_nonzero(outcomes))
