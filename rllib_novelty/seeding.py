"""Every random number of a trial, as a function of its seed and of where the number is used.

A stream is named by what it is for, its agent and its iteration. So there is no generator to save, a resumed
run draws what an unbroken one would, and neighbouring seeds share nothing.
"""

from contextlib import AbstractContextManager, nullcontext
from enum import IntEnum

import numpy as np

from novelty_envs.global_seeds import seeded_globals
from rllib_novelty.config.schema import TrialConfig


class Stream(IntEnum):
    ACTIONS = 0
    POLICY = 1
    LIFELONG = 2
    EPISODIC = 3
    POSTERIOR = 4
    ENVIRONMENTS = 5
    EVALUATION = 6
    LEARNING = 7
    GLOBALS = 8
    MINIBATCHES = 9
    TEAM = 10
    MIXER = 11
    EXPLORING = 12
    SELF_IMITATION = 13
    OWN_NETWORKS = 14
    TURNS = 15


def generator(seed: int, stream: Stream, *place: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *place)))


def trial_globals(config: TrialConfig, stream: Stream, *place: int) -> AbstractContextManager:
    """Seeds the global generators for a while, if the trial has code that may draw from them.

    That is a user's, or a published method's, which is written as a user would write it.
    """
    if not (config.runs_user_code or config.published_methods):
        return nullcontext()
    return seeded_globals(int(generator(config.seed, Stream.GLOBALS, stream, *place).integers(2**31)))
