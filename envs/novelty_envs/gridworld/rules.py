"""GridWorld's rules, compiled because a batch takes 38,400 steps. A cell is `row * columns + column`."""

from typing import NamedTuple, Self

import numpy as np

from novelty_envs.batched import RUNNING, SUCCESS, TIME_LIMIT
from novelty_envs.compiling import compiled, helper

REWARD = 100.0
MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))  # up, down, left, right


class Rules(NamedTuple):
    """A map as look-up tables."""

    neighbour: np.ndarray  # [cell, action]: where a move leads, doors aside
    door_bit: np.ndarray  # [cell]: the bit of the door that stands here, or 0
    opens: np.ndarray  # [cell]: the bits of the doors that an agent here holds open
    goal: np.ndarray  # [cell]
    position: np.ndarray  # [cell, 2], as observed
    targets: np.ndarray  # [milestone, cell]: its door or its room
    holds: np.ndarray  # [milestone, cell]: its switch
    is_room: np.ndarray  # [milestone]
    max_steps: int

    @classmethod
    def of(
        cls,
        *,
        walls: np.ndarray,
        door_bit: np.ndarray,
        opens: np.ndarray,
        goal: np.ndarray,
        targets: np.ndarray,
        holds: np.ndarray,
        max_steps: int,
    ) -> Self:
        """From arrays whose last axes are [row, column]."""
        cells = np.arange(walls.size)
        here = np.stack(np.unravel_index(cells, walls.shape))
        there = np.stack([np.ravel_multi_index((here.T + move).T, walls.shape, "clip") for move in MOVES], 1)
        return cls(
            neighbour=np.where(walls.ravel()[there], cells[:, None], there).astype(np.uint32),
            door_bit=door_bit.ravel(),
            opens=opens.ravel(),
            goal=goal.ravel(),
            position=np.ascontiguousarray(here.T / walls.shape, np.float32),
            targets=targets.reshape(-1, walls.size),
            holds=holds.reshape(-1, walls.size),
            is_room=holds.sum(axis=(1, 2)) == 0,
            max_steps=max_steps,
        )


class State(NamedTuple):
    cells: np.ndarray  # [env, agent]
    open_doors: np.ndarray  # [env], a bit for each door
    elapsed: np.ndarray  # [env]
    milestones_reached: np.ndarray  # [env]


@helper(forceinline=True)
def _observe(position: np.ndarray, state: State, env: int, observations: np.ndarray) -> None:
    for agent in range(len(observations)):
        cell = np.uint32(state.cells[env, agent])
        observations[agent, env, 0], observations[agent, env, 1] = position[cell, 0], position[cell, 1]
        for door in range(observations.shape[2] - 2):
            observations[agent, env, np.uint32(2 + door)] = (state.open_doors[env] >> door) & 1


def observe(position: np.ndarray, state: State, observations: np.ndarray) -> None:
    for env in range(len(state.cells)):
        _observe(position, state, env, observations)


@compiled(allocates=False)
def reset(
    starts: np.ndarray,
    position: np.ndarray,
    plain_state: tuple,
    which: np.ndarray,
    observations: np.ndarray,
    outcomes: np.ndarray,
) -> None:
    state = State(*plain_state)
    for env in range(len(which)):
        if which[env]:
            for agent in range(len(starts)):
                state.cells[env, agent] = starts[agent]
            state.open_doors[env] = state.elapsed[env] = state.milestones_reached[env] = 0
            _observe(position, state, env, observations)
            outcomes[env] = RUNNING


@compiled(allocates=False)
def step(
    plain_rules: tuple,
    plain_state: tuple,
    actions: np.ndarray,
    observations: np.ndarray,
    rewards: np.ndarray,
    outcomes: np.ndarray,
) -> int:
    """numba dispatches on a plain tuple several times faster than on a named one, so names are put on here."""
    rules, state = Rules(*plain_rules), State(*plain_state)
    ended = 0
    for env in range(len(outcomes)):
        due = state.milestones_reached[env]
        watching = due < len(rules.is_room)
        open_doors, won = 0, True
        held, entered, all_inside = False, False, True
        for agent in range(len(actions)):
            here = np.uint32(state.cells[env, agent])  # unsigned, or numba would check for negative indices
            there = rules.neighbour[here, np.uint32(actions[agent, env])]
            if rules.door_bit[there] & ~state.open_doors[env]:
                there = here
            state.cells[env, agent] = there
            open_doors |= rules.opens[there]
            won &= rules.goal[there]
            if watching:
                held |= rules.holds[due, here]
                entered |= rules.targets[due, there] and not rules.targets[due, here]
                all_inside &= rules.targets[due, there]
        if watching and (all_inside if rules.is_room[due] else held and entered):
            state.milestones_reached[env] += 1
        state.open_doors[env] = open_doors
        state.elapsed[env] += 1
        for agent in range(len(actions)):
            rewards[agent, env] = REWARD * won
        outcomes[env] = SUCCESS if won else TIME_LIMIT if state.elapsed[env] >= rules.max_steps else RUNNING
        ended += outcomes[env] != RUNNING
        _observe(rules.position, state, env, observations)
    return ended
