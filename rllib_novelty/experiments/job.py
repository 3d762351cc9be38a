"""One trial, as the driver follows it from its folder's last checkpoint to its end."""

import contextlib
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from novelty_envs.documents import InputError
from rllib_novelty.experiments.mailbox import Assignment, Report
from rllib_novelty.planning.plan import PlannedTrial
from rllib_novelty.runs.folder import Storage
from rllib_novelty.runs.initial import initial_checkpoint
from rllib_novelty.runs.metrics import Row
from rllib_novelty.runs.record import Status
from rllib_novelty.runs.resuming import resume_point
from rllib_novelty.runs.writer import RunWriter

REPORT_SECONDS = 2.0
MAX_RETRIES = 3  # in a row, with no progress between them
SILENT_SECONDS, SILENT_FACTOR = 30.0, 5  # a trial is silent after so long, and so many times its last report's time

log = logging.getLogger(__name__)


class Job:
    """Tune's thread brings it reports, and the main thread may end it at any time. A lock keeps them apart."""

    def __init__(self, trial: PlannedTrial, storage: Storage, checkpoint_seconds: float) -> None:
        self.name, self.config = trial.name, trial.config
        self.status = {"finished": "finished", "unreadable": "failed"}.get(trial.state, "waiting")
        self.error = trial.error
        self.recent: deque[Row] = deque(maxlen=20)
        self._trial, self._storage, self._checkpoint_seconds = trial, storage, checkpoint_seconds
        self._writer: Any = None  # a `RunWriter`, from when the trial first starts
        self._checkpoint: bytes | None = None
        self._iterations = self._retries = 0
        self._saved_at = self._heard_at = self._last_wait = 0.0
        self._lock = threading.RLock()
        self.bundles = self.config.bundles
        self.waits_for_node = False  # while it waits, a cluster may be starting a node for it
        self.losses = 0
        self.public_settings: dict[str, Any] = {}  # what loggers are told of it
        self._warnings: set[str] = set()
        self._has_printed = False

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

    @property
    def silence(self) -> float:
        """The seconds since its worker was last heard of, if that is far longer than usual, and else 0."""
        seconds = time.monotonic() - self._heard_at
        is_late = seconds > max(SILENT_SECONDS, SILENT_FACTOR * self._last_wait)
        return seconds if is_late and self.status in ("starting", "running") else 0.0

    def assignment(self) -> Assignment | None:
        """What a worker needs to start or resume, or None where the job is over or its folder cannot be used."""
        with self._lock, self._using_folder():
            if self.is_over:
                return None
            if not self._writer:
                self._open()
            self.status, self._heard_at, self._last_wait = "starting", time.monotonic(), SILENT_SECONDS
            initial = initial_checkpoint(self.config) if self.config.init_from and not self._checkpoint else None
            return Assignment(self.config, self._checkpoint, min(REPORT_SECONDS, self._checkpoint_seconds), initial)
        return None

    def _open(self) -> None:
        """A folder that cannot be resumed is refused before anything in it has changed."""
        self._storage.fetch(self.name)
        folder = self._storage.root / self.name
        stored = resume_point(folder)
        self._writer = RunWriter(folder, self._trial.record(), stored)
        self._checkpoint, self._iterations, self._saved_at = stored.checkpoint, len(stored.rows), time.monotonic()
        self.recent.extend(stored.rows)

    def receive(self, report: Report) -> None:
        with self._lock, self._using_folder():
            if self.is_over:
                return
            self._writer.append(report.rows, report.visit_maps)
            self._keep_output(report.output)
            self.recent.extend(report.rows)
            for warning in sorted(set(report.warnings) - self._warnings):
                log.warning("%s: %s.", self.name, warning)
            self._warnings.update(report.warnings)
            if report.error:
                self.end("failed", report.error)
                return
            self.status, self._retries = "running", 0
            self._last_wait, self._heard_at = time.monotonic() - self._heard_at, time.monotonic()
            self._checkpoint, self._iterations = report.checkpoint, self._iterations + len(report.rows)
            if report.finished:
                self.end("finished")
            elif time.monotonic() - self._saved_at >= self._checkpoint_seconds:
                self._save()
                self._storage.publish(self.name)

    def _keep_output(self, text: str) -> None:
        """Its first line is also shown, so that the user knows where to look."""
        if text.strip():
            path = self._writer.append_output(text)
            if not self._has_printed:
                first = text.strip().partition("\n")[0][:200]
                log.warning("%s prints: %s\nAll that it prints is kept in %s.", self.name, first, path.name)
            self._has_printed = True

    def lose(self, cause: str) -> None:
        """Its process, an EnvRunner or a node is gone. The job waits for another worker, or gives up."""
        with self._lock:
            if self.is_over:
                return
            self._retries, self.losses = self._retries + 1, self.losses + 1
            if self._retries > MAX_RETRIES:
                self.end("failed", f"lost {self._retries} times in a row. The last time: {cause}")
            else:
                log.warning("%s lost a process, and resumes from step %s.", self.name, f"{self.env_steps:,}")
                self.status = "waiting"

    def end(self, status: Status, error: str | None = None) -> None:
        with self._lock, self._using_folder():
            if self.is_over:
                return
            self.status, self.error = status, error
            if self._writer:
                self._save()
                self._writer.mark(status, error)
                self._storage.publish(self.name)
            self._checkpoint = None

    def _save(self) -> None:
        if self._checkpoint:
            self._writer.save(self._checkpoint, self._iterations)
        self._saved_at = time.monotonic()

    @contextlib.contextmanager
    def _using_folder(self) -> Iterator[None]:
        """A folder that cannot be read, or written as on a full disk, fails its own trial and no other."""
        try:
            yield
        except (OSError, InputError) as error:
            cause = str(error) if isinstance(error, InputError) else f"its folder cannot be used: {error}"
            self.status, self.error, self._checkpoint = "failed", cause, None
            if self._writer:
                with contextlib.suppress(OSError):
                    self._writer.mark("failed", cause)
