"""Feeds jobs to a Tuner as it has room, and takes their reports back."""

import signal
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.tune.search import Searcher

from rllib_novelty.experiments.cluster import environment
from rllib_novelty.experiments.job import Job
from rllib_novelty.experiments.worker import ORDER, REPORT, Worker

TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the newer output prints a banner even at verbose=0
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # the run folder takes the place of Tune's logs
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # nothing is resumed from Tune's own state
    "TUNE_MAX_PENDING_TRIALS_PG": "32",  # with a Searcher Tune queues one, too few to make a cluster grow
}


class Dispatcher(Searcher, tune.Callback, tune.Stopper):
    """Tune's three ways in: what to run next, what came of it, and when to stop."""

    def __init__(self, jobs: list[Job], on_change: Callable[[], None]) -> None:
        Searcher.__init__(self, metric="done", mode="max")  # required of a Searcher, and never used
        self._waiting = deque(jobs)
        self._placed: dict[str, Job] = {}
        self._on_change = on_change
        self.interrupted = False

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        while self._waiting:
            job = self._waiting.popleft()
            if order := job.order():
                self._placed[trial_id] = job
                return {ORDER: order}
        return None if any(not job.is_over for job in self._placed.values()) else Searcher.FINISHED

    def on_trial_start(self, iteration: int, trials: list, trial: Any, **info: Any) -> None:
        self._placed[trial.trial_id].status = "starting"

    def on_trial_result(self, *args: Any, trial: Any = None, result: Any = None, **info: Any) -> None:
        if trial is not None:  # Tune calls this name on a Searcher too, without the trial
            # Taken out of the result, which Tune keeps for as long as it runs.
            self._placed[trial.trial_id].receive(result.pop(REPORT))

    def on_trial_complete(self, *args: Any, trial: Any = None, **info: Any) -> None:
        if trial is not None:
            del self._placed[trial.trial_id]
            trial.config[ORDER].checkpoint = None

    def on_trial_error(self, iteration: int, trials: list, trial: Any, **info: Any) -> None:
        job = self._placed.pop(trial.trial_id)
        job.lose(Path(trial.error_file).read_text().strip().rpartition("\n")[2])
        if not job.is_over:
            self._waiting.appendleft(job)

    def on_step_end(self, iteration: int, trials: list, **info: Any) -> None:
        self._on_change()

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return self._placed[trial_id].is_over

    def stop_all(self) -> bool:
        if self.interrupted:  # saved here, ahead of Tune's slow tidying up
            for job in self._placed.values():
                job.end("interrupted")
        return self.interrupted

    # Tune pickles its Searcher, callbacks and stopper, for a `Tuner.restore` that is never used.

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def __deepcopy__(self, memo: dict) -> "Dispatcher":
        return self

    def get_state(self) -> dict[str, Any]:
        return {}

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class ForgetfulActorManager(RayActorManager):
    """Tune's own holds on to every result for as long as its actor lives, and each of ours carries a checkpoint."""

    def next(self, timeout: float | None = None) -> bool:
        pending = self._actor_task_events.get_futures()
        for futures in self._tracked_actors_to_task_futures.values():
            futures.intersection_update(pending)
        return super().next(timeout)


@contextmanager
def _noting_signals(dispatcher: Dispatcher) -> Iterator[None]:
    """Ctrl-C and SIGTERM set a flag, so that they never land in the middle of a write."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {
        number: signal.signal(number, lambda *_: setattr(dispatcher, "interrupted", True)) for number in numbers
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def run_jobs(jobs: list[Job], on_change: Callable[[], None]) -> None:
    """Returns when every job has finished or failed. On Ctrl-C, saves them and raises KeyboardInterrupt."""
    dispatcher = Dispatcher(jobs, on_change)
    with (
        tempfile.TemporaryDirectory(prefix="rllib-novelty-tune-") as scratch,
        environment(TUNE_SETTINGS),
        patch("ray.tune.execution.tune_controller.RayActorManager", ForgetfulActorManager),
        _noting_signals(dispatcher),
    ):
        try:
            tune.Tuner(
                Worker,
                tune_config=tune.TuneConfig(search_alg=dispatcher, num_samples=-1, reuse_actors=True),
                run_config=tune.RunConfig(
                    storage_path=scratch,
                    callbacks=[dispatcher],
                    stop=dispatcher,
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                    verbose=0,
                ),
            ).fit()
        finally:
            for job in jobs:
                job.end("interrupted")
    if dispatcher.interrupted:
        raise KeyboardInterrupt
