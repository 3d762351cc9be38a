"""What a study's trials will cost, from timing a few iterations of each kind on this machine."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from novelty_envs.documents import InputError
from rllib_novelty.cluster.ray_private import usable_cores
from rllib_novelty.config.identity import identity_of
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.config.sections import Evaluation
from rllib_novelty.planning.plan import PlannedTrial
from rllib_novelty.rllib.algorithm import NoveltyAlgorithm

TIMED_ITERATIONS, LONGEST_TIMING = 2, 30.0  # after one that may compile; seconds, after which no kind is begun
SECONDS_IN_TUNE = 1.0  # of processor time, in which a trial is placed, built, evaluated and stored


class Cost(NamedTuple):
    core_hours: float
    kinds: int  # of trials. Those of one kind differ only in their seed and their length
    timed_kinds: int
    uncounted: int  # trials whose environment starts processes, as StarCraft II does, or which failed when timed


def _plain(config: TrialConfig) -> TrialConfig:
    """On one core, from fresh weights, and with no evaluation."""
    hardware = {"num_env_runners": 0, "num_gpus": 0.0}
    start: dict[str, Any] = {"seed": 0, "init_from": None, "reads": {}, "evaluation": Evaluation()}
    return config.model_copy(update=hardware | start)


def _seconds_to_start() -> float:
    """The processor time that a new worker takes to import what it needs."""
    before = os.times()
    subprocess.run(
        [sys.executable, "-c", f"import {NoveltyAlgorithm.__module__}"], check=False, capture_output=True
    )
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def _seconds_a_step(config: TrialConfig) -> float:
    algorithm = NoveltyAlgorithm.get_default_config().for_trial(config).build_algo()
    try:
        algorithm.train()
        start = time.process_time()
        for _ in range(TIMED_ITERATIONS):
            algorithm.train()
        return (time.process_time() - start) / (TIMED_ITERATIONS * config.batch_steps)
    finally:
        algorithm.stop()


def estimate(trials: Sequence[PlannedTrial]) -> Cost:
    """Each task is timed once before any is timed twice. A kind that is not timed takes the mean of its task's.

    Ray's own start counts as one worker's. Workers are reused, unless a trial runs a user's code.
    """
    kinds: dict[str, dict[str, list[PlannedTrial]]] = {}  # by environment, then by digest
    for trial in trials:
        if not trial.config.family.process_needs:
            kinds.setdefault(trial.config.env, {}).setdefault(identity_of(_plain(trial.config)).hash, []).append(
                trial
            )
    turns = sorted((turn, env, digest) for env, of_env in kinds.items() for turn, digest in enumerate(of_env))
    speeds: dict[str, dict[str, float]] = {env: {} for env in kinds}
    deadline = time.monotonic() + LONGEST_TIMING
    for turn, env, digest in turns:
        if not turn or time.monotonic() < deadline:
            try:
                speeds[env][digest] = _seconds_a_step(_plain(kinds[env][digest][0].config))
            except InputError, FloatingPointError:  # `check` and `train` say why
                del kinds[env][digest]
    seconds, counted = 0.0, 0
    for env, of_env in kinds.items():
        for digest, alike in of_env.items() if speeds[env] else ():
            steps = sum(trial.config.steps - trial.steps_done for trial in alike)
            seconds += steps * speeds[env].get(digest, statistics.mean(speeds[env].values()))
            counted += len(alike)
    is_reused = not any(trial.config.runs_user_code for trial in trials)
    workers = min(counted, usable_cores()) if is_reused else counted
    processes = 1 + workers + sum(trial.config.env_runners for trial in trials)
    seconds += processes * _seconds_to_start() + counted * SECONDS_IN_TUNE
    return Cost(seconds / 3600, len(turns), sum(map(len, speeds.values())), len(trials) - counted)
