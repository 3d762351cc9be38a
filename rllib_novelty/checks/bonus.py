"""Trials of the estimators and of the bonus's scale, on steps that the team really took."""

from collections.abc import Callable
from typing import Any

import numpy as np

from novelty_envs.batched import RUNNING, Description
from novelty_envs.documents import InputError
from novelty_envs.global_seeds import seeded_globals
from rllib_novelty.bonuses.agents import AgentBonuses, seen_by_novelty
from rllib_novelty.bonuses.scale import scale_warning
from rllib_novelty.checks.environment import Play
from rllib_novelty.config.schedules import value_at
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.data.steps import Estimator, Steps
from rllib_novelty.runs.checkpoint import pack, unpack

BATCHES, PATH = 4, 12
Build = Callable[[], Estimator]


def steps_of(play: Play, facts: Description, agent: int) -> Steps:
    before, after, ended = play.before[agent], play.after[agent], play.endings[agent] != RUNNING
    was_there, is_there = (facts.present(rows.reshape(ended.size, -1)) for rows in (before, after))
    first = np.concatenate([np.ones_like(ended[:1]), ended[:-1]])
    return Steps.of(before, after, play.actions[agent], first, (was_there & is_there).reshape(ended.shape))


def _as_batch(play: Play, facts: Description) -> dict[str, Any]:
    return play._asdict() | {"steps": [steps_of(play, facts, agent) for agent in range(facts.num_agents)]}


def batches_of(play: Play, facts: Description, config: TrialConfig) -> list[Steps]:
    """The steps of the agent that was there the longest, as its estimators see them, cut into batches."""
    whole = max(seen_by_novelty(_as_batch(play, facts), facts, config), key=lambda steps: steps.valid.sum())
    before, after = whole.observations[whole.before], whole.observations[whole.after]
    arrays = before, after, whole.actions, whole.first, whole.valid
    return [Steps.of(*parts) for parts in zip(*(np.split(array, BATCHES) for array in arrays), strict=True)]


def _scores(estimator: Estimator, batches: list[Steps]) -> np.ndarray:
    scores = []
    for number, steps in enumerate(batches):
        with seeded_globals(number):  # as in a trial
            scores.append(estimator.score(steps)[steps.valid])
            estimator.learn(steps)
    return np.concatenate(scores)


def _is_close(one: np.ndarray, other: np.ndarray) -> bool:
    return np.allclose(one, other, rtol=1e-4, atol=1e-6)


def check_seeding(build: Build, batches: list[Steps]) -> None:
    if not _is_close(_scores(build(), batches), _scores(build(), batches)):
        raise InputError("the same seed and steps gave two different bonuses. Draw random numbers from `setup.rng`")


def check_state(build: Build, batches: list[Steps]) -> None:
    unbroken, resumed = build(), build()
    _scores(unbroken, batches[:2])
    resumed.set_state(unpack(pack(unbroken.get_state())))
    if not _is_close(_scores(unbroken, batches[2:]), _scores(resumed, batches[2:])):
        raise InputError("its state does not round-trip: after `set_state(get_state())` it gives other bonuses")


def _steps(observations: np.ndarray, paths: list[list[np.ndarray]], opens: bool = True) -> Steps:
    """Each environment walks its paths of row numbers, as one episode each."""
    before, after = (
        np.stack([np.concatenate([path[part] for path in episodes]) for episodes in paths], 1)
        for part in (np.s_[:-1], np.s_[1:])
    )
    first = np.stack(
        [np.concatenate([np.arange(len(path) - 1) == 0 for path in episodes]) for episodes in paths], 1
    )
    first[0] = opens
    return Steps.of(
        observations[before], observations[after], np.zeros(first.shape, np.int32), first, np.ones_like(first)
    )


def check_memory(build: Build, batches: list[Steps]) -> None:
    """Nothing is learned here, so within a batch the same episode has to earn the same bonuses."""
    observations = np.unique(
        np.concatenate([steps.observations[steps.after[steps.valid]] for steps in batches]), axis=0
    )
    path = np.random.default_rng(0).integers(len(observations), size=PATH + 1)
    path[-3:] = path[1:4]  # repeats, in the second half, of what the first half saw

    def warmed_up() -> Estimator:
        """It has met these observations, so that bins which follow the values stay as they are."""
        estimator = build()
        estimator.score(_steps(observations, [[path], [path]]))
        return estimator

    scores = warmed_up().score(_steps(observations, [[path, path], [path, path]]))
    if not _is_close(scores[:PATH, 0], scores[:PATH, 1]):
        raise InputError("its memory leaks between environments: the same episode earns differently side by side")
    if not _is_close(scores[:PATH], scores[PATH:]):
        raise InputError(
            "its memory does not reset: an episode earns differently the second time. See `steps.first`"
        )
    cut, half = warmed_up(), PATH // 2
    cut.score(_steps(observations, [[path[: half + 1]]] * 2))
    later, expected = cut.score(_steps(observations, [[path[half:]]] * 2, opens=False)), scores[half:PATH]
    if not _is_close(later * np.abs(expected).max(), expected * np.abs(later).max()):  # it may rescale by the batch
        raise InputError("its memory is lost between batches: an episode earns differently when it is cut in two")


def first_bonuses(config: TrialConfig, facts: Description, play: Play) -> float:
    """The mean bonus of a step of `play`, after the scheme, the sharing and the coefficient."""
    batch, bonus = _as_batch(play, facts), AgentBonuses(config, facts)
    with seeded_globals(0):
        shared = bonus.share(bonus.combine(bonus.estimate(batch)[0], batch["steps"], play.endings))
    steps = max(sum(steps.valid.sum() for steps in batch["steps"]), 1)
    return value_at(config.novelty.coef, 0) * float(shared.sum()) / steps


def scale_note(config: TrialConfig, facts: Description, play: Play) -> str | None:
    rewards, ended = play.rewards.mean(axis=0), play.outcomes != RUNNING
    episodes = (np.cumsum(ended, axis=0) - ended) * ended.shape[1] + np.arange(ended.shape[1])
    largest_return = np.abs(np.bincount(episodes.ravel(), rewards.ravel())).max()
    length = ended.size / ended.sum() if ended.any() else facts.max_steps
    return scale_warning(config, facts, first_bonuses(config, facts, play), length, largest_return)
