"""Random play in an environment, and what it shows."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from novelty_envs.batched import RUNNING, SUCCESS, BatchedEnv, Description, Task
from novelty_envs.documents import InputError
from novelty_envs.outside.env import first_observations
from novelty_envs.outside.task import Outside, space_of
from novelty_envs.user_code import blamed

NUM_ENVS, LENGTH, REPLAYED = 2, 320, 60


class Play(NamedTuple):
    """Arrays are [agent, time, env], then a row's width; `outcomes` is [time, env]."""

    before: np.ndarray
    after: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    endings: np.ndarray
    outcomes: np.ndarray


def play_at_random(env: BatchedEnv, facts: Description, length: int) -> Play:
    rng, steps = np.random.default_rng(0), []
    for _ in range(length):
        before = env.observations.copy()
        allowed = before[..., facts.mask_columns] if facts.masked else 1
        actions = (
            ((1 + rng.random((*before.shape[:2], facts.num_actions))) * allowed).argmax(axis=2).astype(np.int32)
        )
        ended = env.step(actions)
        steps.append(
            [before, *map(np.copy, (env.observations, actions, env.rewards, env.endings, env.outcomes[None]))]
        )
        if ended:
            env.reset(env.outcomes.copy())
    *by_agent, outcomes = (np.stack(column, axis=1) for column in zip(*steps, strict=True))
    return Play._make([*by_agent, outcomes[0]])


def _is_same(one: Play, other: Play) -> bool:
    return all(map(np.array_equal, one, other))


def check_seeding(task: Task, facts: Description) -> None:
    with contextlib.closing(task.batched([0])) as one, contextlib.closing(task.batched([0])) as other:
        start = one.get_state()
        if not _is_same(*(play_at_random(env, facts, REPLAYED) for env in (one, other))):
            raise InputError(
                "the same seed and actions gave two different episodes. "
                "Draw all random numbers from a generator that `reset(seed=...)` seeds"
            )
        with contextlib.closing(task.batched([0])) as fresh:
            for env in (one, fresh):
                env.set_state(start)
            if not _is_same(*(play_at_random(env, facts, REPLAYED) for env in (one, fresh))):
                raise InputError("after `reset`, a used environment differs from a new one: something is not reset")


def _outside_bounds(space: Any, value: Any) -> bool:
    """Unlike `contains`, this lets a float64 stand for a float32."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        return any(_outside_bounds(own, value[key]) for key, own in inner)
    if isinstance(space, spaces.Box):
        value = np.reshape(value, space.shape).astype(np.float32)
        return bool((value < space.low.astype(np.float32)).any() or (value > space.high.astype(np.float32)).any())
    return not space.contains(np.asarray(value, space.dtype))


def check_bounds(task: Outside) -> None:
    """Training scales observations by their space's bounds, and does not look whether they keep to them."""
    rows, rng = task.rows(), np.random.default_rng(0)
    with blamed(task.factory), contextlib.closing(task.make()) as env:
        (observations, infos), done = first_observations(env, 0), dict[Any, bool]()
        for _ in range(LENGTH):
            actions = {}
            for name, observation in observations.items():
                if _outside_bounds(space := space_of(env, "observation", name), observation):
                    raise InputError(
                        f"{name} observes {observation!s:.200}, which is outside its space, {space!s:.200}"
                    )
                if not done.get(name):
                    _, row, first = rows.seat(name, observation, infos.get(name))
                    actions[name] = first + int(rng.choice(np.flatnonzero(row[rows.description.mask_columns])))
            if done.get("__all__", not actions):
                return
            observations, _, terminated, truncated, infos = env.step(actions)
            done = {name: terminated.get(name) or truncated.get(name) for name in (*terminated, *truncated)}


def remarks(play: Play, facts: Description) -> Iterator[str]:
    """What is no fault, and worth knowing before a long run."""
    episodes, wins = np.count_nonzero(play.outcomes != RUNNING), np.count_nonzero(play.outcomes == SUCCESS)
    if not facts.judged:
        yield "nothing counts as success, so success_rate will be blank. Set adapter.success"
    elif episodes:
        yield f"random play succeeded in {wins} of {episodes} episodes"
    if not episodes:
        yield f"no episode ended within {LENGTH} steps. Episodes are cut at {facts.max_steps:,}"
    seen = play.after[..., facts.novelty_columns]
    if (seen == seen[:, :1, :1]).all():
        yield "what novelty sees never changed, so no bonus can guide the team"
    if (largest := np.abs(facts.scaled(play.after.reshape(-1, facts.row_size))).max()) > 100:
        yield f"observations reach {largest:.3g} after scaling. Give their space tight bounds, or scale them"
