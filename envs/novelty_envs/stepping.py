"""The one loop that steps a batched environment, and random play on it."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from novelty_envs.batched import RUNNING, BatchedEnv, Description, Task
from novelty_envs.global_seeds import seeded_globals

LONGEST_LOOK = 4  # times the number of observations asked about
MEASURED_STEPS = 50_000
MEASURED_EPISODES, LENGTHS_STEPS = 32, 2000

# From the time, and whether any episode has just started, to the actions [agent, env] for the observations.
Choose = Callable[[int, bool], np.ndarray]


def stepping(env: BatchedEnv, choose: Choose, times: Iterable[int]) -> Iterator[int]:
    """Yields each time once its step is taken, while `env` still shows the episodes that this step has ended."""
    needs_reset = False
    for time in times:
        needs_reset = bool(env.step(choose(time, needs_reset)))
        yield time
        if needs_reset:
            env.reset(env.outcomes.copy())


def random_actions(rows: np.ndarray, env: Description, rng: np.random.Generator) -> np.ndarray:
    """An allowed action for each of `rows` [agent, env, row]."""
    allowed = rows[..., env.mask_columns] if env.masked else 1
    drawn = (1 + rng.random((*rows.shape[:2], env.num_actions))) * allowed
    if not env.continuous:
        return drawn.argmax(axis=2).astype(np.int32)
    *choices, reals = np.split(drawn, np.cumsum(env.choices, dtype=int), axis=2)
    one_hots = [(own == own.max(axis=2, keepdims=True)) & (own > 0) for own in choices]
    return np.concatenate([*one_hots, (2 * reals - 3) * (reals > 0)], axis=2, dtype=np.float32)


def _random_episode(task: Task) -> Iterator[BatchedEnv]:
    """Yields an environment of one copy after each step."""
    description, rng = task.describe(), np.random.default_rng(0)
    with seeded_globals(0), contextlib.closing(task.batched([0])) as env:
        for _ in stepping(env, lambda *_: random_actions(env.observations, description, rng), itertools.count()):
            yield env
            if env.outcomes[0]:
                return


def runs_past(task: Task, count: int) -> bool:
    """Whether an agent's novelty sees over `count` distinct observations in one episode of random play."""
    description = task.describe()
    seen: list[set[int]] = [set() for _ in description.agents]
    for env in itertools.islice(_random_episode(task), LONGEST_LOOK * (count + 1)):
        for agent, row in enumerate(env.observations[:, 0, description.novelty_columns]):
            seen[agent].add(hash(row.tobytes()))
            if len(seen[agent]) > count:
                return True
    return False


def random_return(task: Task) -> float:
    """The mean return of random play, over as many episodes as `MEASURED_STEPS` allow."""
    description, rng = task.describe(), np.random.default_rng(0)
    with contextlib.closing(task.batched(range(max(MEASURED_STEPS // description.max_steps, 1)))) as env:
        returns, is_first = np.zeros(len(env.outcomes)), np.ones(len(env.outcomes), bool)
        for _ in stepping(env, lambda *_: random_actions(env.observations, description, rng), itertools.count()):
            returns += is_first * env.rewards.mean(axis=0)
            is_first &= env.outcomes == RUNNING
            if not is_first.any():
                break
    return float(returns.mean())


def shows_success(task: Task) -> bool:
    """Whether an episode of random play ends with a verdict on its success."""
    return any(env.judged for env in _random_episode(task))


def episode_lengths(task: Task) -> list[int]:
    """Of some episodes of random play in a row: `MEASURED_EPISODES`, or as many as `LENGTHS_STEPS` begin."""
    description, rng, lengths, start = task.describe(), np.random.default_rng(0), list[int](), 0
    with seeded_globals(0), contextlib.closing(task.batched([0])) as env:
        for time in stepping(
            env, lambda *_: random_actions(env.observations, description, rng), itertools.count(1)
        ):
            if env.outcomes[0] != RUNNING:
                lengths, start = [*lengths, time - start], time
                if len(lengths) == MEASURED_EPISODES or time >= LENGTHS_STEPS:
                    break
    return lengths
