"""One trial, as the driver follows it from its folder's last checkpoint to its end."""

import contextlib
import logging
import math
import time
from collections import deque
from collections.abc import Iterator

from novelty_envs.documents import InputError
from rllib_novelty.experiments.worker import Order, Report
from rllib_novelty.runs.plan import PlannedTrial
from rllib_novelty.runs.record import Record, Status
from rllib_novelty.runs.storage import Storage
from rllib_novelty.runs.trial_folder import Row, TrialFolder

REPORT_SECONDS = 2.0
MAX_RETRIES = 3  # in a row, with no progress between them

log = logging.getLogger(__name__)


class Job:
    def __init__(self, trial: PlannedTrial, storage: Storage, checkpoint_seconds: float) -> None:
        self.name, self.config = trial.name, trial.config
        self.status = "finished" if trial.state == "finished" else "waiting"
        self.error: str | None = None
        self.recent: deque[Row] = deque(maxlen=20)
        self._trial, self._storage, self._checkpoint_seconds = trial, storage, checkpoint_seconds
        self._folder = TrialFolder(storage.root / trial.name)
        self._opened = False
        self._checkpoint: bytes | None = None
        self._iterations = self._saved_iterations = self._retries = 0
        self._saved_at = 0.0

    @property
    def is_over(self) -> bool:
        return self.status in ("finished", "failed", "interrupted")

    @property
    def env_steps(self) -> int:
        return self.config.steps if self.status == "finished" else self._iterations * self.config.batch_steps

    @property
    def speed(self) -> float:
        """Environment steps a second, lately."""
        if len(self.recent) < 2:
            return math.nan
        first, last = self.recent[0], self.recent[-1]
        return (last["env_steps"] - first["env_steps"]) / (last["seconds"] - first["seconds"])

    def order(self) -> Order | None:
        """What a worker needs to go on, or None where the folder cannot be used."""
        with self._writing():
            if not self._opened:
                self._storage.fetch(self.name)
                self._opened = True
                self._write_record("running")
                self._checkpoint, rows = self._folder.rewind()
                self._iterations = self._saved_iterations = len(rows)
                self._saved_at = time.monotonic()
                self.recent.extend(rows)
            return Order(self.config, self._checkpoint, min(REPORT_SECONDS, self._checkpoint_seconds))
        return None

    def receive(self, report: Report) -> None:
        if self.is_over:
            return
        with self._writing():
            self._folder.append(report.rows, report.visit_maps)
            self.recent.extend(report.rows)
            if report.error:
                self.end("failed", report.error)
                return
            self.status, self._retries = "running", 0
            self._checkpoint, self._iterations = report.checkpoint, self._iterations + len(report.rows)
            if report.finished:
                self.end("finished")
            elif time.monotonic() - self._saved_at >= self._checkpoint_seconds:
                self._save()
                self._storage.publish(self.name)

    def lose(self, cause: str) -> None:
        """Its process, an EnvRunner or a node is gone. The job waits for another worker, or gives up."""
        self._retries += 1
        if self._retries > MAX_RETRIES:
            self.end("failed", f"lost {self._retries} times in a row. The last time: {cause}")
        elif not self.is_over:
            log.warning("%s lost a process, and goes on from step %s.", self.name, f"{self.env_steps:,}")
            self.status = "waiting"

    def end(self, status: Status, error: str | None = None) -> None:
        if self.is_over:
            return
        self.status, self.error = status, error
        if self._opened:
            with self._writing():
                self._save()
                self._write_record(status)
                self._storage.publish(self.name)
        self._checkpoint = None

    def _save(self) -> None:
        if self._checkpoint and self._iterations > self._saved_iterations:
            self._folder.save(self._checkpoint, self._iterations)
        self._saved_iterations, self._saved_at = self._iterations, time.monotonic()

    def _write_record(self, status: Status) -> None:
        content = Record.new(self.config, self._trial.varied)
        self._folder.write_record(content.model_copy(update={"status": status, "error": self.error}))

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """A folder that cannot be written, as on a full disk, fails its own trial and no other."""
        try:
            yield
        except (OSError, InputError) as error:
            self.status, self.error, self._checkpoint = (
                "failed",
                f"its folder cannot be written: {error}",
                None,
            )
            with contextlib.suppress(OSError):
                self._write_record("failed")
