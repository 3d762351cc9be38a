"""What a trial is refused for before it starts: settings that its environment cannot serve, or too much memory."""

import math
from typing import TYPE_CHECKING

import numpy as np

from novelty_envs.batched import Description
from novelty_envs.documents import InputError
from rllib_novelty.config import memory
from rllib_novelty.config.fields import UnfitError
from rllib_novelty.names import ESTIMATORS, WITHOUT_A_WINDOW

if TYPE_CHECKING:
    from rllib_novelty.config.schema import Bonus, TrialConfig

NEAR_STEPS, FAR_STEPS = 5, 25  # what `reachability` learns to tell apart
COUNTING = [name for built_in in ESTIMATORS.values() for name, estimator in built_in.items() if estimator.counts]


def check_bonus(bonus: Bonus, env: Description, name: str) -> None:
    for kind, built_in in ESTIMATORS.items():
        estimator = bonus.estimators.get(kind, getattr(bonus.novelty, kind))
        if estimator in built_in and built_in[estimator].counts and not env.keys_of:
            instead = "rnd" if kind == "lifelong" else "distance, reachability or e3b"
            countable = ", or set adapter.countable if they take few values" if env.own_rows else ""
            raise InputError(
                f"novelty.{kind}: {estimator} counts cells, and {name} has continuous observations. "
                f"Use {instead}{countable}"
            )
    episodic = bonus.estimators.get("episodic")
    sees_state = bonus.estimators and bonus.novelty.observation == "state"
    if episodic in WITHOUT_A_WINDOW and bonus.novelty.window:
        raise InputError(f"novelty.window: {episodic} remembers the whole episode. Leave the window out")
    if sees_state and not env.state_size:
        raise InputError(f"novelty.observation: {name} has no global state. Give it a `state()`, or use `team`")
    if sees_state and (counting := [name for name in bonus.estimators.values() if name in COUNTING]):
        raise InputError(f"novelty.observation: {counting[0]} counts cells, which a state has not. Use `team`")
    if bonus.novelty.episodic == "reachability" and env.max_steps <= FAR_STEPS:
        raise InputError(f"novelty.episodic: reachability learns from episodes of over {FAR_STEPS} steps")


def check_trial(config: TrialConfig, env: Description) -> None:
    check_bonus(config, env, config.env)
    if config.sharing == "mace" and env.num_agents == 1:
        raise InputError(f"sharing: mace rewards influence on teammates, and {config.env} has one agent")
    config.updates.check(config, env)
    if config.novelty.team == "laies" and not env.state_size:
        raise UnfitError(f"novelty.team: laies predicts the global state, and {config.env} has no `state()`")
    if config.model.network == "cnn" and len(env.shape) not in (2, 3):
        raise InputError(
            "model.network: cnn needs every agent to observe one Box of two or three axes, all of the same shape"
        )
    if config.uses_channels and not config.model.channels:
        raise InputError(f"model.channels: say `first` or `last`. An image of shape {env.shape} could have either")
    memory.refuse_past_the_limit(config, env)


def refuse_without_an_update(config: TrialConfig, lengths: list[int]) -> None:
    """A replay buffer must fill first. Until then the team acts at random, in episodes of these `lengths`."""
    episodes, num_envs = config.updates.episodes_before_update, config.common.num_envs
    rounds = math.ceil(episodes / num_envs * max(lengths) / min(lengths))
    ends = np.random.default_rng(0).choice(lengths, (min(rounds, episodes), num_envs)).cumsum(axis=0)
    batches = math.ceil(np.sort(ends, axis=None)[episodes - 1] / config.common.rollout_length)
    if math.ceil(config.steps / config.batch_steps) < batches:
        raise InputError(
            f"steps: {config.steps:,} would end before the first update, which needs {episodes:,} whole episodes, "
            f"or about {batches * config.batch_steps:,} steps. Raise steps, or lower "
            f"{config.section}.batch_episodes and ppo.num_envs"
        )
