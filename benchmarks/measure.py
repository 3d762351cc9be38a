"""What the benchmarks share: a quiet Ray, one core, and steps a second."""

import logging
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from rllib_novelty import build_algorithm
from rllib_novelty.cluster.connection import connected
from rllib_novelty.fast import switch
from rllib_novelty.rllib.algorithm import NoveltyAlgorithm


@contextmanager
def ray_on_one_core() -> Iterator[None]:
    """Ray's own processes start first, so that only this one is pinned."""
    warnings.simplefilter("ignore")
    with connected("local"):
        logging.getLogger("ray.rllib").setLevel(logging.ERROR)
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        yield


def ours(settings: dict[str, Any]) -> NoveltyAlgorithm:
    """Built, and past its first iteration, which loads the compiled code."""
    algorithm = build_algorithm(settings)
    algorithm.train()
    return algorithm


def seconds(algorithm: Any, iterations: int) -> float:
    start = time.perf_counter()
    for _ in range(iterations):
        algorithm.train()
    return time.perf_counter() - start


@contextmanager
def without(*parts: str) -> Iterator[None]:
    """Without these parts of the fast path."""
    with mock.patch.dict(os.environ, RLLIB_NOVELTY_PLAIN=",".join(parts)):
        switch.install()
        yield
    switch.install()


def speed(algorithm: NoveltyAlgorithm, iterations: int) -> float:
    return iterations * algorithm.trial.batch_steps / seconds(algorithm, iterations)
