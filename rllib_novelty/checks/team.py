"""Trials of a team's bonus, on batches that a new team samples."""

import contextlib

import numpy as np

from novelty_envs.global_seeds import seeded_globals
from rllib_novelty.bonuses.agents import AgentBonuses
from rllib_novelty.bonuses.team import TeamSteps
from rllib_novelty.checks.bonus import BATCHES
from rllib_novelty.checks.environment import LENGTH, NUM_ENVS
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.columns import Batch
from rllib_novelty.policies.actors import Actors
from rllib_novelty.sampling.sampler import Sampler, join


def sampled(config: TrialConfig, actors: Actors) -> list[Batch]:
    task, rng, length, batches = config.task(), np.random.default_rng(0), LENGTH // BATCHES, []
    with seeded_globals(0):
        sampler = Sampler(task, actors, range(NUM_ENVS), length, config.needs_state)
        with contextlib.closing(sampler.env):
            for _ in range(BATCHES):
                batches.append(join([sampler.sample(actors.uniforms(rng, length, NUM_ENVS))]))
    return batches


def team_batches(config: TrialConfig) -> list[TeamSteps]:
    env = config.task().describe()
    actors, bonuses, batches = Actors(config, env), AgentBonuses(config, env), []
    for batch in sampled(config, actors):
        with seeded_globals(0):
            kinds, _ = bonuses.estimate(batch["steps"], batch["endings"])
            batch["novelty"] = bonuses.combine(kinds, batch["steps"], batch["endings"])
        batches.append(TeamSteps(batch, env, lambda: actors))
    return batches
