"""Playing the team's policies on environments of their own, with no bonus and no learning."""

import contextlib
import math
from typing import NamedTuple

import numpy as np

from novelty_envs.batched import ABORTED, RUNNING, SUCCESS, Task
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.config.sections import Evaluation
from rllib_novelty.models.actors import Actors
from rllib_novelty.models.distributions import GREEDY
from rllib_novelty.sampling.sampler import Sampler
from rllib_novelty.seeding import Stream, generator, trial_globals

LONGEST_ROLLOUT = 50
# Each half of the evaluation that ends a trial takes at most this share of its steps, but has at least these.
FINAL_SHARE, FINAL_STEPS, FINAL_EPISODES = 0.1, 10_000, 10
SCORES = [f"{way}{name}" for way in ("", "greedy_") for name in ("success_rate", "return_mean", "episode_length")]
METRICS = [f"evaluation/{name}" for name in (*SCORES, "episodes")]
UNTRAINED = [f"untrained/{name}" for name in SCORES]  # of the evaluation before the first update


class Episodes(NamedTuple):
    """Each array has an entry for each episode."""

    successes: np.ndarray  # NaN where the environment does not say
    returns: np.ndarray
    lengths: np.ndarray
    milestones: np.ndarray
    team_sizes: np.ndarray


def is_due(config: TrialConfig, iteration: int) -> bool:
    """After the iteration that passes each multiple of `evaluation.every`."""
    steps, every = iteration * config.batch_steps, config.evaluation.every
    return bool(every and steps // every > (steps - config.batch_steps) // every)


def play_episodes(
    task: Task, actors: Actors, rng: np.random.Generator, count: int, shape: tuple[int, int], greedy: bool
) -> Episodes:
    """With the sampler of training, in rollouts of `shape` [time, env].

    Each environment plays a fixed number of episodes. Taking the first ones to end would favour short ones.
    """
    length, num_envs = min(shape[0], LONGEST_ROLLOUT), shape[1]
    owed, played = count // num_envs + (np.arange(num_envs) < count % num_envs), []
    sampler = Sampler(task, actors, rng.integers(2**31, size=num_envs).tolist(), length)
    with contextlib.closing(sampler.env):
        while owed.any():
            uniforms = actors.uniforms(rng, length, num_envs)
            batch = sampler.sample(np.full_like(uniforms, GREEDY) if greedy else uniforms)
            outcomes = batch["outcomes"]
            ended = (outcomes != RUNNING) & (outcomes != ABORTED)
            counted = ended & (ended.cumsum(axis=0) <= owed)
            owed = owed - counted.sum(axis=0)
            columns = batch["episode_return"], batch["episode_length"], batch["milestones_reached"]
            played.append([column[counted] for column in (outcomes == SUCCESS, *columns, batch["team_size"])])
    episodes = Episodes(*np.hstack(played))
    return episodes if sampler.env.judged else episodes._replace(successes=np.full(count, math.nan))


def final_evaluation(
    config: TrialConfig, actors: Actors, iteration: int, judged: bool, episode_length: float
) -> dict[str, float]:
    """Of the finished policies. Unless the config asks for more, it has few enough episodes to cost little."""
    if config.evaluation != Evaluation():
        return evaluate(config, actors, iteration, judged)
    affordable = int(max(FINAL_SHARE * config.steps, FINAL_STEPS) / max(episode_length, 1))
    episodes = min(max(affordable, FINAL_EPISODES), config.evaluation.episodes)
    fewer = config.model_copy(update={"evaluation": Evaluation(episodes=episodes)})
    return evaluate(fewer, actors, iteration, judged)


def both_halves(config: TrialConfig, actors: Actors, iteration: int) -> list[Episodes]:
    """With sampled actions, then with the likeliest. It draws on no random stream of training's.

    A finished Q-learner is greedy, so its one half stands for both.
    """
    shape, halves = (config.common.rollout_length, config.evaluation_envs), []
    with trial_globals(config, Stream.EVALUATION, iteration):
        for greedy in (True,) if config.is_scored_greedily else (False, True):
            rng = generator(config.seed, Stream.EVALUATION, iteration)
            halves.append(play_episodes(config.task(), actors, rng, config.evaluation.episodes, shape, greedy))
    return [halves[0], halves[-1]]


def metrics_of(halves: list[Episodes], judged: bool) -> dict[str, float]:
    """`judged` says that training has had a verdict on success. An episode without one is then a failure."""
    scores = []
    for successes, returns, lengths, *_ in halves:
        scores += [
            float(own.mean()) for own in (np.nan_to_num(successes) if judged else successes, returns, lengths)
        ]
    return dict(zip(METRICS, [*scores, len(halves[0].returns)], strict=True))


def evaluate(config: TrialConfig, actors: Actors, iteration: int, judged: bool) -> dict[str, float]:
    return metrics_of(both_halves(config, actors, iteration), judged)
