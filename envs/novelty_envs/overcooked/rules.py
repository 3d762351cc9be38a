"""A batched copy of overcooked-ai's rules, compiled because the package is too slow for a grid of runs.

A differential test holds `transition` to the package. A cell is `y * width + x`.
"""

from typing import NamedTuple

import numpy as np

from novelty_envs.batched import RUNNING, SUCCESS, TIME_LIMIT
from novelty_envs.compiling import compiled

NUM_ACTIONS, STAY, INTERACT = 6, 4, 5  # 0-3 are north, south, east, west
OBSERVATION_SIZE = 38

FLOOR, COUNTER, POT, WINDOW = (ord(mark) for mark in " XPS")

# Items are numbered as the observation lists them. A soup is `SOUP + ONE_ONION * onions + ONE_TOMATO * tomatoes`.
NOTHING, ONION, SOUP, DISH, TOMATO = range(5)
ITEMS = {"onion": ONION, "soup": SOUP, "dish": DISH, "tomato": TOMATO}
ONE_TOMATO, ONE_ONION, NUM_CODES = 8, 128, 2048
IDLE = NOBODY = -1
DELIVERED = 1 << NOTHING  # in `State.handed`, where no item has this bit

# The events of the package's shaped reward.
SHAPED_EVENTS = "PLACEMENT_IN_POT_REW", "DISH_PICKUP_REWARD", "SOUP_PICKUP_REWARD"
FILLS_POT, TAKES_DISH, TAKES_SOUP = range(3)


class Rules(NamedTuple):
    """A layout as look-up tables."""

    terrain: np.ndarray  # [cell]: the mark's character code
    dispensed: np.ndarray  # [cell]: the item that it gives, or NOTHING
    xy: np.ndarray  # [cell, 2]
    moves: np.ndarray  # [direction]: what it adds to a cell
    nearby: np.ndarray  # [cell, n]: the fixtures within walking reach, nearest first, then NOBODY
    pots: np.ndarray
    times: np.ndarray  # [soup]: steps of cooking
    values: np.ndarray  # [soup]: its reward
    handovers: np.ndarray  # the items of the milestones
    capacity: int
    max_steps: int
    shaped: np.ndarray  # the reward for each of SHAPED_EVENTS
    plays_on: bool  # after a delivery, to the time limit
    auto_cook: bool  # a full pot starts by itself, and no cook can start one


class State(NamedTuple):
    cells: np.ndarray  # [env, agent]
    facing: np.ndarray  # [env, agent]
    held: np.ndarray  # [env, agent]
    items: np.ndarray  # [env, cell]
    ticks: np.ndarray  # [env, cell]: how long a pot has cooked, or IDLE
    put_by: np.ndarray  # [env, cell]: the agent who last put something there
    handed: np.ndarray  # [env]: a bit for each kind of item that has changed hands, and DELIVERED
    elapsed: np.ndarray  # [env]
    milestones_reached: np.ndarray  # [env]


@compiled
def contents(soup: int) -> tuple[int, int]:
    """Onions and tomatoes."""
    return soup // ONE_ONION, soup % ONE_ONION // ONE_TOMATO


@compiled
def kind_of(item: int) -> int:
    return item % ONE_TOMATO


@compiled
def _spare_dishes(terrain: np.ndarray, held: np.ndarray, items: np.ndarray) -> int:
    """The dishes in hand. One on a counter makes every further dish useless, and so counts as many."""
    dishes = 0
    for cell in range(len(items)):
        dishes += len(items) * (terrain[cell] == COUNTER and items[cell] == DISH)
    for item in held:
        dishes += item == DISH
    return dishes


@compiled
def transition(
    plain_rules: tuple, plain_state: tuple, actions: np.ndarray, earned: np.ndarray, shaped: np.ndarray
) -> None:
    """Interactions in the agents' order, then moves, then cooking.

    Writes each kitchen's earnings to `earned` [env], and the package's shaped rewards to `shaped` [agent, env].
    """
    rules, state = Rules(*plain_rules), State(*plain_state)
    targets = np.empty(len(actions), np.int32)
    for env in range(len(earned)):
        earned[env], busy_pots = 0, 0
        for pot in rules.pots:  # as the package counts them: before any interaction, and not if full and idle
            soup = state.items[env, pot]
            busy_pots += soup != NOTHING and (state.ticks[env, pot] != IDLE or sum(contents(soup)) < rules.capacity)
        for agent in range(len(actions)):
            shaped[agent, env] = 0
            if actions[agent, env] != INTERACT:
                continue
            cell = state.cells[env, agent] + rules.moves[state.facing[env, agent]]
            terrain, held, item = rules.terrain[cell], state.held[env, agent], state.items[env, cell]
            idle = state.ticks[env, cell] == IDLE
            if terrain == COUNTER and (held == NOTHING or item == NOTHING):
                held, item = item, held
            elif terrain == WINDOW and kind_of(held) == SOUP:
                earned[env] += rules.values[held]
                held = NOTHING
            elif terrain != POT:
                if held == NOTHING and rules.dispensed[cell] == DISH and len(actions) == 2:
                    is_useful = _spare_dishes(rules.terrain, state.held[env], state.items[env]) < busy_pots
                    shaped[agent, env] = rules.shaped[TAKES_DISH] * is_useful
                held = held or rules.dispensed[cell]
            elif held == NOTHING and item != NOTHING and idle and not rules.auto_cook:
                state.ticks[env, cell] = 0
            elif held == DISH and not idle and state.ticks[env, cell] >= rules.times[item]:
                held, item, state.ticks[env, cell] = item, NOTHING, IDLE
                shaped[agent, env] = rules.shaped[TAKES_SOUP]
            elif held in (ONION, TOMATO) and idle and sum(contents(item)) < rules.capacity:
                held, item = NOTHING, (item or SOUP) + (ONE_ONION if held == ONION else ONE_TOMATO)
                shaped[agent, env] = rules.shaped[FILLS_POT]
            state.held[env, agent], state.items[env, cell] = held, item

        collided = False
        for agent in range(len(actions)):
            here = targets[agent] = state.cells[env, agent]
            if actions[agent, env] < STAY:
                state.facing[env, agent] = actions[agent, env]
                if rules.terrain[here + rules.moves[actions[agent, env]]] == FLOOR:
                    targets[agent] += rules.moves[actions[agent, env]]
            for other in range(agent):
                swapped = targets[other] == here and targets[agent] == state.cells[env, other]
                collided |= swapped or targets[other] == targets[agent]
        for agent in range(0 if collided else len(actions)):  # one collision stops everyone
            state.cells[env, agent] = targets[agent]

        for pot in rules.pots:
            is_full = sum(contents(state.items[env, pot])) == rules.capacity
            if rules.auto_cook and is_full and state.ticks[env, pot] == IDLE:
                state.ticks[env, pot] = 0
            state.ticks[env, pot] += IDLE < state.ticks[env, pot] < rules.times[state.items[env, pot]]


@compiled
def conclude(
    plain_rules: tuple,
    plain_state: tuple,
    held_before: np.ndarray,
    earned: np.ndarray,
    rewards: np.ndarray,
    outcomes: np.ndarray,
    endings: np.ndarray,
) -> int:
    """What we add to a transition: handovers and the end of the episode. Returns how many ended."""
    rules, state = Rules(*plain_rules), State(*plain_state)
    ended = 0
    for env in range(len(earned)):
        for agent in range(len(rewards)):
            rewards[agent, env], held = earned[env], state.held[env, agent]
            cell = state.cells[env, agent] + rules.moves[state.facing[env, agent]]
            if held != held_before[env, agent] and rules.terrain[cell] == COUNTER:
                if held == NOTHING:
                    state.put_by[env, cell] = agent
                elif state.put_by[env, cell] != agent and state.put_by[env, cell] != NOBODY:
                    state.handed[env] |= 1 << kind_of(held)
        for item in rules.handovers[state.milestones_reached[env] :]:
            if not state.handed[env] >> item & 1:
                break
            state.milestones_reached[env] += 1
        state.elapsed[env] += 1
        ending = TIME_LIMIT if state.elapsed[env] >= rules.max_steps else RUNNING
        if earned[env] > 0 and rules.plays_on:
            state.handed[env] |= DELIVERED
        elif earned[env] > 0:
            ending = SUCCESS
        # A kitchen that plays on has succeeded if it has delivered at all, and is still bootstrapped at its end.
        outcomes[env] = SUCCESS if ending != RUNNING and state.handed[env] & DELIVERED else ending
        for agent in range(len(rewards)):
            endings[agent, env] = ending
        ended += outcomes[env] != RUNNING
    return ended


@compiled
def observe(plain_rules: tuple, plain_state: tuple, observations: np.ndarray) -> None:
    """A cook's 38 numbers. An offset is (dx, dy) to the nearest such thing, and 0 if it is held or out of reach.

    0-1    x, y
    2-5    which way it faces
    6-9    what it holds: onion, soup, dish, tomato
    10-17  offsets to an onion, a tomato, a dish and a soup
    18-19  that soup's onions and tomatoes
    20-23  offsets to the serving window and an empty counter
    24-31  the nearest pot: exists, empty, full, cooking, ready, onions, tomatoes, time left
    32-33  the offset to that pot
    34-37  walls on its four sides

    The networks divide positions and offsets by the layout's size.
    """
    rules, state = Rules(*plain_rules), State(*plain_state)
    window, counter, pot = 5, 6, 7  # places in `nearest`, after those of the four items
    nearest, offset_at = np.empty(8, np.int32), (0, 10, 16, 14, 12, 20, 22, 32)
    shown = np.empty(len(rules.terrain), np.int32)  # [cell]: the place in `nearest` of what it has now
    observations[:] = 0
    for env in range(observations.shape[1]):
        for cell in range(len(shown)):
            terrain, item = rules.terrain[cell], kind_of(state.items[env, cell])
            fixture = pot if terrain == POT else window if terrain == WINDOW else rules.dispensed[cell]
            shown[cell] = (item or counter) if terrain == COUNTER else fixture
        for agent in range(observations.shape[0]):
            here, held = state.cells[env, agent], state.held[env, agent]
            nearest[:] = NOBODY
            for rank in range(rules.nearby.shape[1] - 1, -1, -1):
                if rules.nearby[here, rank] != NOBODY:
                    reached = np.uint32(rules.nearby[here, rank])  # unsigned, so that numba checks no sign
                    nearest[np.uint32(shown[reached])] = reached
            if held != NOTHING:
                nearest[kind_of(held)] = here
                observations[agent, env, 5 + kind_of(held)] = 1
            observations[agent, env, 2 + state.facing[env, agent]] = 1
            for axis in range(2):
                observations[agent, env, axis] = rules.xy[here, axis]
                for what in range(1, 8):
                    if nearest[what] != NOBODY:
                        offset = rules.xy[nearest[what], axis] - rules.xy[here, axis]
                        observations[agent, env, offset_at[what] + axis] = offset
            if nearest[SOUP] != NOBODY:
                soup = held if nearest[SOUP] == here else state.items[env, nearest[SOUP]]
                observations[agent, env, 18], observations[agent, env, 19] = contents(soup)
            if nearest[pot] != NOBODY:
                soup, tick = state.items[env, nearest[pot]], state.ticks[env, nearest[pot]]
                left = 0 if tick == IDLE else rules.times[soup] - tick
                onions, tomatoes = contents(soup)
                observations[agent, env, 24] = 1
                observations[agent, env, 25] = soup == NOTHING
                observations[agent, env, 26] = tick != IDLE or onions + tomatoes == rules.capacity
                observations[agent, env, 27] = left > 0
                observations[agent, env, 28] = tick != IDLE and left <= 0
                observations[agent, env, 29], observations[agent, env, 30] = onions, tomatoes
                observations[agent, env, 31] = max(left, 0)
            for direction in range(4):
                observations[agent, env, 34 + direction] = rules.terrain[here + rules.moves[direction]] != FLOOR
