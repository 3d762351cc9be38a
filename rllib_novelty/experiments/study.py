"""`train` and `dry_run`: from a config to run folders."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from novelty_envs import user_code
from novelty_envs.documents import InputError
from rllib_novelty.analysis.reading.folders import tidy
from rllib_novelty.analysis.reading.group import methods_by_task
from rllib_novelty.analysis.reading.grouping import group_runs, with_missing_seeds
from rllib_novelty.analysis.reading.run import Run, read_grid_points
from rllib_novelty.analysis.tables.summary import summarise
from rllib_novelty.analysis.verdict import verdict
from rllib_novelty.config.publishing import public_settings
from rllib_novelty.experiments import upkeep
from rllib_novelty.planning.experiment import Experiment
from rllib_novelty.planning.paths import Source
from rllib_novelty.planning.plan import Plan, PlannedTrial, plan
from rllib_novelty.planning.repeat import Repeat, is_stored_study
from rllib_novelty.runs import record
from rllib_novelty.runs.folder import Storage
from rllib_novelty.runs.storage import open_storage


@dataclass(frozen=True)
class Study:
    """What `train` returns: the runs of all the trials of one config."""

    out: str  #: the folder or URI that holds a folder for each trial
    runs: list[Run]  #: one for each point of the grid. Points that cannot differ have the same folder

    def table(self) -> pd.DataFrame:
        """A row for each variant or scheme, and for each other setting that varies, over seeds."""
        return summarise(self.runs)

    def verdict(self) -> str:
        """Which method is ahead, by how much and how surely. The report opens with it."""
        return verdict(methods_by_task(group_runs(self.runs)))

    def curves(self) -> pd.DataFrame:
        """A row for each iteration of each run: its names, its settings and its metrics."""
        return tidy(self.runs)


class TrainingError(RuntimeError):
    """Some trials failed for good. The others ran to their end, and are in `study`."""

    def __init__(self, causes: dict[str, str], study: Study) -> None:
        super().__init__("\n".join(f"{name} failed: {cause}" for name, cause in causes.items()))
        self.causes, self.study = causes, study


class _Request:
    """What `train` and `dry_run` are asked for: an experiment's trials, or a stored study's once more."""

    def __init__(
        self,
        config: Source,
        overrides: Mapping[str, Any] | None,
        grid: Mapping[str, Sequence[Any]] | None,
        tasks: Sequence[str],
        variants: Sequence[str],
        out: str | Path | None,
        trust_code: bool,
    ) -> None:
        self._experiment: Experiment | None = None
        if is_stored_study(config):
            if out is None or grid:
                raise InputError(f"{config} is a stored study. To repeat it, give a new --out, and no --grid")
            self.plan: Callable[[Path], Plan] = Repeat(config, overrides or {}, tasks, variants, trust_code).plan
        else:
            self._experiment = Experiment(config, overrides, grid, tasks, variants)
            if problem := self._experiment.out_of_reach():
                raise InputError(problem)
            self.plan = partial(plan, self._experiment)
            out = Path("runs", self._experiment.outline.name) if out is None else out
        self.out: str | Path = out

    def refuse_bad_input(self, root: Path) -> None:
        """Before the folder is made."""
        self._experiment.configs() if self._experiment else self.plan(root)


def dry_run(
    config: Source,
    *,
    overrides: Mapping[str, Any] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    tasks: Sequence[str] = (),
    variants: Sequence[str] = (),
    out: str | Path | None = None,
    trust_code: bool = False,
) -> list[PlannedTrial]:
    """The trials that `train` would run with these arguments. Starts no Ray and writes nothing."""
    request = _Request(config, overrides, grid, tasks, variants, out, trust_code)
    with open_storage(request.out) as storage:
        storage.fetch()
        return request.plan(storage.root).trials


def train(
    config: Source,
    *,
    overrides: Mapping[str, Any] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    tasks: Sequence[str] = (),
    variants: Sequence[str] = (),
    out: str | Path | None = None,
    address: str | None = None,
    checkpoint_seconds: float = 60.0,
    progress: bool = True,
    callbacks: Sequence[Any] = (),
    jobs: int | None = None,
    trust_code: bool = False,
    debug: bool = False,
) -> Study:
    """Run whatever `out` still lacks of the trials of `config`: a preset's name, a file, or a dict of its keys.

    `config` may also be the folder of a stored study, which is then repeated. If that holds code, it runs only with
    `trust_code`. `jobs` is the most trials that run at once, and by default there is one for each core. With
    `debug` the trials run one after another in this process, where `breakpoint()` stops and errors are raised.

    `overrides`, `grid`, `tasks` and `variants` are `--set`, `--grid`, `--task` and `--variant`. `callbacks` are
    Tune's, such as its loggers for MLflow and Weights & Biases, and get every row of metrics as a result. Raises
    `InputError` before any training, `TrainingError` after it, or KeyboardInterrupt once everything is saved.
    """
    user_code.refuse_while_loading()
    request = _Request(config, overrides, grid, tasks, variants, out, trust_code)
    if jobs is not None and not (isinstance(jobs, int) and jobs >= 1):
        raise InputError(f"--jobs: expected a whole number of 1 or more, got {jobs!r}")
    if debug and (address or callbacks):
        raise InputError("--debug trains in this process, without Ray: leave out the address and the callbacks")
    if not checkpoint_seconds >= 0:
        raise InputError(f"--checkpoint-seconds: should be 0 or more, got {checkpoint_seconds}")
    with open_storage(request.out) as storage, ExitStack() as lock:
        if not storage.root.exists():
            request.refuse_bad_input(storage.root)
        lock.enter_context(storage.locked())
        storage.fetch()
        planned = request.plan(storage.root)
        trials = planned.trials
        causes = {trial.name: trial.error for trial in trials if trial.error}
        unfinished = [trial.config for trial in trials if trial.state in ("new", "resume")]
        for trial_config in unfinished:
            trial_config.family.check_installed(trial_config.env_definition)
        upkeep.write_plan(planned, storage)
        upkeep.add_evaluations(planned, storage)
        if unfinished:
            causes = _run(trials, storage, address, checkpoint_seconds, progress, callbacks, jobs, debug)
        runs = []
        for trial in trials:
            try:
                if trial.state != "unreadable" and (storage.root / trial.name / record.FILE).exists():
                    runs += read_grid_points(storage.root / trial.name, planned.manifest)
            except InputError as error:
                causes.setdefault(trial.name, str(error))
        study = Study(storage.name, with_missing_seeds(runs, planned.manifest.points))
    if causes:
        raise TrainingError(causes, study)
    return study


def _run(
    trials: list[PlannedTrial],
    storage: Storage,
    address: str | None,
    checkpoint_seconds: float,
    progress: bool,
    callbacks: Sequence[Any],
    most_at_once: int | None,
    debug: bool,
) -> dict[str, str]:
    """Returns why each failed trial failed."""
    # Ray takes seconds to import, and neither bad input nor a dry run should wait for that.
    from rllib_novelty.cluster import connection
    from rllib_novelty.experiments.dispatch import run_jobs
    from rllib_novelty.experiments.job import Job
    from rllib_novelty.experiments.progress import Progress
    from rllib_novelty.experiments.stepping import run_here

    jobs = [Job(trial, storage, checkpoint_seconds) for trial in trials]
    for job, settings in zip(jobs, public_settings([trial.config for trial in trials]), strict=True):
        job.public_settings = dict(settings)
    unfinished = [job for job in jobs if not job.is_over]
    if debug:
        for job in unfinished:
            run_here(job)
    else:
        with Progress(jobs, progress) as display, connection.connected(address):
            run_jobs(unfinished, display.update, callbacks, most_at_once)
    return {job.name: job.error or job.status for job in jobs if job.status != "finished"} | storage.flush()
