"""From an assignment to reports: in a worker, or with `--debug` in the calling process."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from novelty_envs.user_code import UserCodeError
from rllib_novelty.experiments.job import Job
from rllib_novelty.experiments.mailbox import Assignment, Report
from rllib_novelty.runs import visits
from rllib_novelty.runs.checkpoint import pack, unpack


def algorithm_for(assignment: Assignment) -> Any:
    # Imported here: the driver needs neither RLlib nor torch, which take seconds to load.
    from rllib_novelty.rllib.algorithm import NoveltyAlgorithm

    config = NoveltyAlgorithm.get_default_config().for_trial(assignment.config)
    algorithm = NoveltyAlgorithm(config, assignment.initial_weights)
    if assignment.checkpoint:
        algorithm.set_state(unpack(assignment.checkpoint))
    return algorithm


def train_for(report: Report, algorithm: Any, is_due: Callable[[Report], bool]) -> None:
    """Adds iterations to the report until it is due. It keeps them if a later one fails."""
    while not algorithm.finished and not (report.rows and is_due(report)):
        report.rows.append(algorithm.train()["figures"])
        if algorithm.finished or visits.is_kept(algorithm.batches):
            maps = algorithm.diagnostics.visit_maps()
            report.visit_maps |= {} if maps is None else {algorithm.batches: maps}
    report.warnings, report.finished = sorted(algorithm.warnings.given), algorithm.finished


def run_here(job: Job) -> None:
    """Without Ray or EnvRunners. An error is raised as it is, once the trial's last report is saved."""
    if not (assignment := job.assignment()):
        return
    algorithm = None
    try:
        config = assignment.config.model_copy(update={"num_env_runners": 0})
        algorithm = algorithm_for(replace(assignment, config=config))
        while not job.is_over:
            report, due = Report(), time.monotonic() + assignment.report_seconds
            train_for(report, algorithm, lambda _, due=due: time.monotonic() >= due)  # type: ignore[misc]
            job.receive(replace(report, checkpoint=pack(algorithm.get_state()), warnings=[]))  # it has logged those
    except UserCodeError as error:
        raise error.__cause__ or error from None
    finally:
        job.end("interrupted")
        if algorithm:
            algorithm.stop()
