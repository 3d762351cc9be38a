"""Playing the team's policies on environments of their own, with no bonus and no learning."""

import contextlib
import math

import numpy as np

from novelty_envs.batched import ABORTED, RUNNING, SUCCESS
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.config.sections import Evaluation
from rllib_novelty.policies.actors import Actors
from rllib_novelty.policies.distributions import GREEDY
from rllib_novelty.sampling.sampler import Sampler
from rllib_novelty.seeding import Stream, generator, trial_globals

LONGEST_ROLLOUT = 50
# Each half of the evaluation that ends a trial takes at most this share of its steps, but has at least these.
FINAL_SHARE, FINAL_STEPS, FINAL_EPISODES = 0.1, 10_000, 10
METRICS = [
    f"evaluation/{way}{name}"
    for way in ("", "greedy_")
    for name in ("success_rate", "return_mean", "episode_length")
]


def is_due(config: TrialConfig, iteration: int) -> bool:
    """After the iteration that passes each multiple of `evaluation.every`."""
    steps, every = iteration * config.batch_steps, config.evaluation.every
    return bool(every and steps // every > (steps - config.batch_steps) // every)


def _play(config: TrialConfig, actors: Actors, iteration: int, judged: bool, greedy: bool) -> list[float]:
    """Each environment plays a fixed number of episodes. Taking the first ones to end would favour short ones."""
    task = config.task()
    rng = generator(config.seed, Stream.EVALUATION, iteration)
    episodes = config.evaluation.episodes
    num_envs, length = config.evaluation_envs, min(config.common.rollout_length, LONGEST_ROLLOUT)
    owed, played = episodes // num_envs + (np.arange(num_envs) < episodes % num_envs), []
    sampler = Sampler(task, actors, rng.integers(2**31, size=num_envs).tolist(), length)
    with contextlib.closing(sampler.env):
        while owed.any():
            uniforms = actors.uniforms(rng, length, num_envs)
            batch = sampler.sample(np.full_like(uniforms, GREEDY) if greedy else uniforms)
            outcomes = batch["outcomes"]
            ended = (outcomes != RUNNING) & (outcomes != ABORTED)
            counted = ended & (ended.cumsum(axis=0) <= owed)
            owed = owed - counted.sum(axis=0)
            metrics = outcomes == SUCCESS, batch["episode_return"], batch["episode_length"]
            played.append([metric[counted] for metric in metrics])
    success_rate, return_mean, episode_length = np.hstack(played).mean(axis=1).tolist()
    return [success_rate if judged or sampler.env.judged else math.nan, return_mean, episode_length]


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


def evaluate(config: TrialConfig, actors: Actors, iteration: int, judged: bool) -> dict[str, float]:
    """With sampled actions, then with the likeliest. It draws on no random stream of training's.

    `judged` says that training has had a verdict on an episode's success.
    """
    with trial_globals(config, Stream.EVALUATION, iteration):
        sampled, greedy = (_play(config, actors, iteration, judged, greedy) for greedy in (False, True))
    return dict(zip(METRICS, sampled + greedy, strict=True))
