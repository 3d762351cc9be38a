"""Runs jobs as the trials of a Tuner, and takes their reports back."""

import signal
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.exceptions import RayError
from ray.tune.logger import JsonLoggerCallback

from rllib_novelty.cluster import placement, ray_private
from rllib_novelty.cluster.connection import environment
from rllib_novelty.experiments.job import Job
from rllib_novelty.experiments.links import REPORT, TRIAL, Driver
from rllib_novelty.experiments.loggers import Loggers
from rllib_novelty.experiments.mailbox import Mailbox
from rllib_novelty.experiments.trainable import NoveltyTrainable
from rllib_novelty.runs.metrics import Row

TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the newer output prints a banner even at verbose=0
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # the run folder takes the place of Tune's logs
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # nothing is resumed from Tune's own state
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",  # `train` names each cause itself
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1000000000",  # likewise: the progress says who waits for a node
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S_AUTOSCALER": "1000000000",
}
# How shells and schedulers end a process: Ctrl-C, `kill` and Slurm, a closed terminal, Ctrl-\, the warnings that
# Slurm, LSF and Grid Engine can send ahead of a time limit, and a limit on processor time.
ENDING_SIGNALS = "SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU"
TICK_SECONDS = 0.1
STOPPING_SECONDS = 3.0  # how long Tune gets to end its trials, once they are saved


def _as_result(row: Row, job: Job) -> dict[str, Any]:
    """A row of metrics, with the two counters by which Tune's loggers place it."""
    steps = int(row["env_steps"])
    return row | {"timesteps_total": steps, "training_iteration": steps // job.config.batch_steps}


class Dispatcher(tune.Callback, tune.Stopper):
    """Hands each trial its assignment when Tune starts it, and each report to its job."""

    def __init__(
        self, jobs: list[Job], mailbox: Mailbox, loggers: Loggers, most_at_once: int | None = None
    ) -> None:
        self._jobs, self._mailbox, self.loggers = {job.name: job for job in jobs}, mailbox, loggers
        self.interrupted, self.most_at_once = False, most_at_once

    def on_trial_start(self, iteration: int, trials: list, trial: Any, **info: Any) -> None:
        """Tune calls this again for a trial that it has lost, which then gets its newest checkpoint."""
        job = self._jobs[trial.config[TRIAL]]
        self._mailbox.put(job.name, job.assignment())
        self._stop_retrying_if_over(job, trial)

    def on_trial_result(
        self, iteration: int, trials: list, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        """A report has many rows. Tune passes the last to the user's callbacks, and this passes the others."""
        job, report = self._jobs[trial.config[TRIAL]], self._mailbox.take(result.pop(REPORT))
        job.receive(report)
        self._stop_retrying_if_over(job, trial)
        for row in report.rows[:-1]:
            earlier = result | _as_result(row, job) | {"done": False}
            self.loggers.on_trial_result(iteration=iteration, trials=trials, trial=trial, result=earlier, **info)
        if report.rows:
            result.update(_as_result(report.rows[-1], job))

    def on_trial_recover(self, iteration: int, trials: list, trial: Any, **info: Any) -> None:
        job = self._jobs[trial.config[TRIAL]]
        job.lose(Path(trial.error_file).read_text().strip().rpartition("\n")[2])
        self._stop_retrying_if_over(job, trial)

    on_trial_error = on_trial_recover  # Tune does not retry one that was lost while a used worker was prepared

    @staticmethod
    def _stop_retrying_if_over(job: Job, trial: Any) -> None:
        if job.is_over:
            trial.max_failures = 0

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return self._jobs[result[TRIAL]].is_over

    def stop_all(self) -> bool:
        return self.interrupted

    # Tune copies and pickles its callbacks and stopper, for a `Tuner.restore` that is never used.

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def __deepcopy__(self, memo: dict) -> Dispatcher:
        return self


def _fit(jobs: list[Job], dispatcher: Dispatcher, mailbox: Mailbox, scratch: str) -> None:
    bundles = {job.name: job.bundles for job in jobs}
    settings = {job.name: job.public_settings for job in jobs}
    trainable = type("NoveltyTrainable", (NoveltyTrainable,), {"link_for": partial(Driver, mailbox, bundles)})
    tune.Tuner(
        trainable,
        param_space={
            TRIAL: tune.grid_search(list(settings)),
            "settings": tune.sample_from(lambda config: settings[config[TRIAL]]),  # for loggers
        },
        tune_config=tune.TuneConfig(
            # A reused worker keeps whatever a user's code has changed in it.
            reuse_actors=not any(job.config.runs_user_code for job in jobs),
            max_concurrent_trials=dispatcher.most_at_once,
            trial_name_creator=lambda trial: trial.config[TRIAL],
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            storage_path=scratch,
            # Tune ends by reading the first one's file.
            callbacks=[JsonLoggerCallback(), dispatcher, dispatcher.loggers],
            stop=dispatcher,
            failure_config=tune.FailureConfig(max_failures=-1),  # each job counts its own losses
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    ).fit()


def _spread(jobs: list[Job], dispatcher: Dispatcher, mailbox: Mailbox) -> None:
    """One Tuner runs all the jobs. Another follows only if the first has given up on one that may be retried."""
    with tempfile.TemporaryDirectory(prefix="rllib-novelty-tune-") as scratch:
        while (left := [job for job in jobs if not job.is_over]) and not dispatcher.interrupted:
            losses = sum(job.losses for job in left)
            _fit(left, dispatcher, mailbox, scratch)
            if sum(job.losses for job in left) == losses:
                break
        dispatcher.loggers.finish()
    mailbox.close()


@contextmanager
def _noting_signals(dispatcher: Dispatcher) -> Iterator[None]:
    """The signals set a flag, so that they never land in the middle of a write. `nohup` keeps its effect."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ENDING_SIGNALS if on_main_thread]
    before = {
        number: signal.signal(number, lambda *_: setattr(dispatcher, "interrupted", True))
        for number in numbers
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _in_background(work: Callable[[], object]) -> Future:
    """On a thread that does not keep the process from ending, as an executor's would."""
    outcome: Future = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def run_jobs(
    jobs: list[Job],
    on_tick: Callable[[], None],
    callbacks: Sequence[tune.Callback] = (),
    most_at_once: int | None = None,
) -> None:
    """Returns when every job has finished or failed. On a signal, saves them and raises KeyboardInterrupt.

    Tune runs on a thread of its own. A signal may end Ray's processes too, and leave Tune waiting for them, and
    then this thread can still save.
    """
    nodes = placement.reachable_nodes()
    for job in jobs:
        job.bundles = placement.request(job.config, nodes)
        job.waits_for_node = not ray_private.was_started_here()
        if job.config.num_gpus and ray_private.was_started_here():  # elsewhere, a node may have another torch
            from rllib_novelty.models.device import refuse_without_cuda  # torch takes seconds to import

            refuse_without_cuda()
    # A cluster grows by the trials that are queued, so Tune's default is long. On one machine that only costs time.
    queue = {"TUNE_MAX_PENDING_TRIALS_PG": str(int(ray.cluster_resources().get("CPU", 0)) + 2)}
    mailbox = Mailbox()
    dispatcher = Dispatcher(jobs, mailbox, Loggers(callbacks), most_at_once)
    with (
        environment(TUNE_SETTINGS | (queue if ray_private.was_started_here() else {})),
        ray_private.without_counting_loggers(),
        _noting_signals(dispatcher),
    ):
        tuning = _in_background(lambda: _spread(jobs, dispatcher, mailbox))
        try:
            while wait([tuning], TICK_SECONDS).not_done and not dispatcher.interrupted:
                on_tick()
        finally:
            was_signalled, dispatcher.interrupted = dispatcher.interrupted, True
            for job in jobs:
                job.end("interrupted")
            wait([tuning], STOPPING_SECONDS)
            dispatcher.loggers.finish(STOPPING_SECONDS)
    if was_signalled:
        raise KeyboardInterrupt
    try:
        tuning.result()
    except (RayError, tune.TuneError, ConnectionError) as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise OSError(
            f"Ray has stopped, as it does when memory runs out ({cause}). Every trial is saved, and the same "
            "command resumes them"
        ) from error
