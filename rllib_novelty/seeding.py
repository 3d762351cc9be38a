"""Every random number of a trial, as a function of its seed and of where the number is used.

A stream is named by what it is for, its agent and its iteration. So there is no generator to save, a resumed
run draws what an unbroken one would, and neighbouring seeds share nothing.
"""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    ACTIONS = 0
    POLICY = 1
    LIFELONG = 2
    EPISODIC = 3
    POSTERIOR = 4
    ENVIRONMENTS = 5


def generator(seed: int, stream: Stream, *place: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *place)))
