"""Random play in an environment, and what it shows."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from novelty_envs.batched import RUNNING, SUCCESS, BatchedEnv, Description, Task
from novelty_envs.documents import InputError
from novelty_envs.global_seeds import seeded_globals
from novelty_envs.outside.reader import Reader
from novelty_envs.outside.task import Outside, spaces_by_agent
from novelty_envs.stepping import random_actions, stepping
from novelty_envs.user_code import blamed

NUM_ENVS, LENGTH, REPLAYED = 2, 320, 60


class Play(NamedTuple):
    """Arrays are [agent, time, env], then a row's width; the last three lack the agents' axis."""

    before: np.ndarray
    after: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    endings: np.ndarray
    outcomes: np.ndarray
    state: np.ndarray
    next_state: np.ndarray


def play_at_random(env: BatchedEnv, facts: Description, length: int) -> Play:
    rng, chosen, steps = np.random.default_rng(0), [], []

    def state() -> np.ndarray:
        return (env.global_state() if facts.state_size else np.zeros((len(env.outcomes), 0), np.float32))[None]

    def choose(time: int, has_reset: bool) -> np.ndarray:
        chosen.append((env.observations.copy(), random_actions(env.observations, facts, rng), state()))
        return chosen[time][1]

    for time in stepping(env, choose, range(length)):
        before, actions, state_before = chosen[time]
        results = env.observations, actions, env.rewards, env.endings, env.outcomes[None], state_before, state()
        steps.append([before, *map(np.copy, results)])
    columns = [np.stack(column, axis=1) for column in zip(*steps, strict=True)]
    return Play._make([*columns[:-3], *(column[0] for column in columns[-3:])])


def _is_same(one: Play, other: Play) -> bool:
    return all(map(np.array_equal, one, other, strict=True))


def _replayed(task: Task, facts: Description, global_seed: int) -> list[Play]:
    """The play of a new environment. Then, from its first state again, its own play and that of another new one."""

    def play(env: BatchedEnv, state: dict | None = None) -> Play:
        with seeded_globals(global_seed):
            if state is not None:
                env.set_state(state)
            return play_at_random(env, facts, REPLAYED)

    with contextlib.ExitStack() as stack:
        copies = []
        for _ in range(2):
            with seeded_globals(global_seed):
                copies.append(stack.enter_context(contextlib.closing(task.batched([0]))))
        start = copies[0].get_state()
        return [play(copies[0]), *(play(env, start) for env in copies)]


def check_seeding(task: Task, facts: Description, notes: list[str]) -> None:
    (first, used, fresh), (again, _, _) = (_replayed(task, facts, 0) for _ in range(2))
    if not _is_same(first, again):
        raise InputError(
            "the same seed and actions gave two different episodes. "
            "Draw all random numbers from a generator that `reset(seed=...)` seeds"
        )
    if not _is_same(used, fresh):
        raise InputError("after `reset`, a used environment differs from a new one: something is not reset")
    if not _is_same(first, _replayed(task, facts, 1)[0]):
        notes.append(
            "it draws from a global generator. A trial seeds those, so one seed gives one run, "
            "but that run depends on num_env_runners"
        )


def _outside_bounds(space: Any, value: Any) -> bool:
    """Unlike `contains`, this lets a float64 stand for a float32."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        return any(_outside_bounds(inner_space, value[key]) for key, inner_space in inner)
    if isinstance(space, spaces.Box):
        value = np.reshape(value, space.shape).astype(np.float32)
        return bool((value < space.low.astype(np.float32)).any() or (value > space.high.astype(np.float32)).any())
    return not space.contains(np.asarray(value, space.dtype))


def check_bounds(task: Outside) -> None:
    """Training scales observations by their space's bounds, and does not look whether they keep to them."""
    with blamed(task.factory), seeded_globals(0), contextlib.closing(task.make()) as one:
        spaces_of = spaces_by_agent(one)
    facts, rng = task.describe(), np.random.default_rng(0)
    with seeded_globals(0), contextlib.closing(task.batched([0])) as env:
        assert isinstance(env, Reader)

        def look() -> None:
            for name, observation in env.source.returned(0).observations.items():
                if name in spaces_of and _outside_bounds(space := spaces_of[name][0], observation):
                    raise InputError(
                        f"{name} observes {observation!s:.200}, which is outside its space, {space!s:.200}"
                    )

        look()
        for _ in stepping(env, lambda *_: random_actions(env.observations, facts, rng), range(LENGTH)):
            look()


def notes(play: Play, facts: Description, judged: bool) -> Iterator[str]:
    """What is no fault, and worth knowing before a long run."""
    episodes, wins = np.count_nonzero(play.outcomes != RUNNING), np.count_nonzero(play.outcomes == SUCCESS)
    if not judged:
        yield "no info has said `success`. Until one does, success_rate is blank, unless you set adapter.success"
    elif episodes:
        yield f"random play succeeded in {wins} of {episodes} episodes"
    if not episodes:
        yield f"no episode ended within {LENGTH} steps. Episodes are cut at {facts.max_steps:,}"
    masks = play.before[..., facts.mask_columns]
    if facts.masked and (masks.all(axis=-1) | ~masks.any(axis=-1)).all():
        yield "no action was ever masked"
    seen = play.after[..., facts.novelty_columns]
    if (seen == seen[:, :1, :1]).all():
        yield "what novelty sees never changed, so no bonus can guide the team"
    if (largest := np.abs(facts.scaled(play.after.reshape(-1, facts.row_size))).max()) > 100:
        yield f"observations reach {largest:.3g} after scaling. Give their space tight bounds, or scale them"
