"""mpe2's rules, compiled. A differential test holds them to the package."""

import math
from typing import NamedTuple

import numpy as np

from novelty_envs.batched import RUNNING, SUCCESS, TIME_LIMIT
from novelty_envs.compiling import compiled, helper
from novelty_envs.randomness import below, uniform

SCENARIOS = "simple_spread", "simple_reference", "simple_speaker_listener"
SPREAD, REFERENCE, SPEAKER_LISTENER = range(3)
PUSHES = (0.0, 0.0), (-5.0, 0.0), (5.0, 0.0), (0.0, -5.0), (0.0, 5.0)  # none, left, right, down, up
TIME_STEP, DAMPING = 0.1, 0.25
CONTACT_FORCE, CONTACT_MARGIN = 100.0, 0.001
AGENT_RADIUS, CAPTURE_RADIUS = 0.15, 0.1  # in `simple_spread`, the only one with collisions
SILENCE = -1


class Rules(NamedTuple):
    scenario: int
    words: int  # that an agent can say
    local_ratio: float  # the share of an agent's own reward, beside the team's
    max_steps: int
    ends_on_success: bool


class State(NamedTuple):
    places: np.ndarray  # [env, agent, axis]
    velocities: np.ndarray  # [env, agent, axis]
    landmarks: np.ndarray  # [env, landmark, axis]
    goals: np.ndarray  # [env, agent]: the landmark that it wants the other agent to reach
    said: np.ndarray  # [env, agent]
    elapsed: np.ndarray  # [env]
    random: np.ndarray  # [env]
    voices: np.ndarray  # [env, agent, word]: in place of `said`, with continuous actions. Else it has no words


@helper
def _distance(one: np.ndarray, other: np.ndarray) -> float:
    return math.sqrt((one[0] - other[0]) ** 2 + (one[1] - other[1]) ** 2)


@helper
def _write_offsets(things: np.ndarray, skipped: int, place: np.ndarray, seen: np.ndarray, entry: int) -> int:
    for index in range(len(things)):
        if index != skipped:
            seen[entry], seen[entry + 1] = things[index, 0] - place[0], things[index, 1] - place[1]
            entry += 2
    return entry


@helper
def _write_colour(goal: int, weak: float, seen: np.ndarray, entry: int) -> int:
    for channel in range(3):
        seen[entry + channel] = weak + 0.5 * (channel == goal)
    return entry + 3


@helper
def _observe(rules: Rules, state: State, env: int, observations: np.ndarray) -> None:
    """The features are mpe2's. The speaker and the listener's rows end in their masks."""
    for agent in range(len(observations)):
        seen, place, entry = observations[agent, env], state.places[env, agent], 2
        seen[:] = 0
        if rules.scenario == SPEAKER_LISTENER:
            for action in range(len(PUSHES) if agent else rules.words):
                seen[len(seen) - len(PUSHES) + action] = 1
            if agent == 0:
                _write_colour(state.goals[env, 0], 0.15, seen, 0)
                continue
        seen[0], seen[1] = state.velocities[env, agent, 0], state.velocities[env, agent, 1]
        if rules.scenario == SPREAD:
            seen[2], seen[3], entry = place[0], place[1], 4
        entry = _write_offsets(state.landmarks[env], -1, place, seen, entry)
        if rules.scenario == SPREAD:
            _write_offsets(state.places[env], agent, place, seen, entry)  # the others' messages follow, as zeros
            continue
        if rules.scenario == REFERENCE:
            entry = _write_colour(state.goals[env, agent], 0.25, seen, entry)
        if state.said[env, 1 - agent] != SILENCE:
            seen[entry + state.said[env, 1 - agent]] = 1
        for word in range(state.voices.shape[2]):
            seen[entry + word] = state.voices[env, 1 - agent, word]


@compiled(allocates=False)
def observe(plain_rules: tuple, plain_state: tuple, observations: np.ndarray) -> None:
    for env in range(observations.shape[1]):
        _observe(Rules(*plain_rules), State(*plain_state), env, observations)


@compiled(allocates=False)
def reset(plain_rules: tuple, plain_state: tuple, which: np.ndarray, observations: np.ndarray) -> None:
    rules, state = Rules(*plain_rules), State(*plain_state)
    for env in range(len(which)):
        if not which[env]:
            continue
        for things in (state.places[env], state.landmarks[env]):
            for index in range(len(things)):
                things[index, 0], things[index, 1] = (
                    2 * uniform(state.random, env) - 1,
                    2 * uniform(state.random, env) - 1,
                )
        for agent in range(len(observations)):
            state.velocities[env, agent, 0] = state.velocities[env, agent, 1] = 0
            state.goals[env, agent], state.said[env, agent] = (
                below(state.random, env, state.landmarks.shape[1]),
                SILENCE,
            )
        state.elapsed[env], state.voices[env] = 0, 0
        _observe(rules, state, env, observations)


@helper
def _add_contact_forces(places: np.ndarray, forces: np.ndarray) -> None:
    for one in range(len(places)):
        for other in range(one + 1, len(places)):
            distance = _distance(places[one], places[other])
            overlap = (2 * AGENT_RADIUS - distance) / CONTACT_MARGIN
            if overlap > -50:  # else the softened overlap is far below rounding
                push = CONTACT_FORCE * CONTACT_MARGIN * (max(overlap, 0) + math.log1p(math.exp(-abs(overlap))))
                for axis in range(2):
                    force = push * (places[one, axis] - places[other, axis]) / distance
                    forces[one, axis] += force
                    forces[other, axis] -= force


@helper
def _choose(rules: Rules, state: State, env: int, actions: np.ndarray, forces: np.ndarray) -> None:
    """An agent that both moves and speaks has an action for each pair of the two."""
    for agent in range(len(actions)):
        word, push = divmod(actions[agent], len(PUSHES))
        if rules.scenario == SPEAKER_LISTENER and agent == 0:
            word, push = actions[agent], 0
        forces[agent, 0], forces[agent, 1] = PUSHES[push]
        state.said[env, agent] = word


@helper
def _mix(rules: Rules, state: State, env: int, amounts: np.ndarray, forces: np.ndarray) -> None:
    """A continuous action has an amount for each push, and then for each word. -1 is none of it, and 1 all."""
    for agent in range(len(amounts)):
        moves = rules.scenario != SPEAKER_LISTENER or agent == 1
        speaks = rules.scenario != SPEAKER_LISTENER or agent == 0
        pushes, forces[agent] = len(PUSHES) * moves, 0
        for index in range(pushes + rules.words * speaks):
            amount = (min(max(amounts[agent, index], -1.0), 1.0) + 1) / 2
            if index < pushes:
                forces[agent, 0] += amount * PUSHES[index][0]
                forces[agent, 1] += amount * PUSHES[index][1]
            else:
                state.voices[env, agent, index - pushes] = amount


@helper
def _move(rules: Rules, state: State, env: int, forces: np.ndarray) -> None:
    if rules.scenario == SPREAD:
        _add_contact_forces(state.places[env], forces)
    for agent in range(len(forces)):
        for axis in range(2):
            velocity = state.velocities[env, agent, axis]
            state.places[env, agent, axis] += velocity * TIME_STEP
            state.velocities[env, agent, axis] = velocity * (1 - DAMPING) + forces[agent, axis] * TIME_STEP


@helper
def _pay_for_spreading(rules: Rules, places: np.ndarray, landmarks: np.ndarray, rewards: np.ndarray) -> bool:
    """Returns whether an agent stands on every landmark."""
    total = farthest = 0.0
    for landmark in range(len(landmarks)):
        nearest = np.inf
        for agent in range(len(places)):
            nearest = min(nearest, _distance(places[agent], landmarks[landmark]))
        total, farthest = total + nearest, max(farthest, nearest)
    for agent in range(len(places)):
        collisions = -1  # it meets itself too
        for other in range(len(places)):
            collisions += _distance(places[agent], places[other]) < 2 * AGENT_RADIUS
        rewards[agent] = -total * (1 - rules.local_ratio) - collisions * rules.local_ratio
    return farthest < CAPTURE_RADIUS


@helper
def _pay_for_guiding(rules: Rules, state: State, env: int, rewards: np.ndarray) -> None:
    """Each agent is judged by how far the other is from where it wants that one."""
    first = _distance(state.places[env, 1], state.landmarks[env, state.goals[env, 0]])
    if rules.scenario == SPEAKER_LISTENER:
        rewards[0] = rewards[1] = -(first**2)
    else:
        second = _distance(state.places[env, 0], state.landmarks[env, state.goals[env, 1]])
        shared = (first + second) / 2 * (1 - rules.local_ratio)
        rewards[0], rewards[1] = -shared - first * rules.local_ratio, -shared - second * rules.local_ratio


@compiled
def step(
    plain_rules: tuple,
    plain_state: tuple,
    actions: np.ndarray,
    amounts: np.ndarray,
    observations: np.ndarray,
    rewards: np.ndarray,
    outcomes: np.ndarray,
) -> int:
    """Moves by the `amounts` [agent, env, n], or if n is 0 by the `actions`. Returns how many have ended."""
    rules, state, ended = Rules(*plain_rules), State(*plain_state), 0
    forces = np.zeros((len(observations), 2))
    for env in range(len(outcomes)):
        if amounts.shape[2]:
            _mix(rules, state, env, amounts[:, env], forces)
        else:
            _choose(rules, state, env, actions[:, env], forces)
        _move(rules, state, env, forces)
        state.elapsed[env] += 1
        outcomes[env] = TIME_LIMIT if state.elapsed[env] >= rules.max_steps else RUNNING
        if rules.scenario != SPREAD:
            _pay_for_guiding(rules, state, env, rewards[:, env])
        elif (
            _pay_for_spreading(rules, state.places[env], state.landmarks[env], rewards[:, env])
            and rules.ends_on_success
        ):
            outcomes[env] = SUCCESS
        ended += outcomes[env] != RUNNING
        _observe(rules, state, env, observations)
    return ended
