"""Where a trial gets its settings from, and where its reports go: `train`'s driver, or a user's own Tuner."""

import contextlib
import logging
import math
import time
import uuid
import warnings
from pathlib import Path
from typing import Any, Protocol

from ray.tune.search.repeater import TRIAL_INDEX

from novelty_envs.documents import InputError
from rllib_novelty.analysis.reading.run import read_run
from rllib_novelty.collecting import collect_seldom
from rllib_novelty.config.identity import identity_of
from rllib_novelty.experiments.mailbox import Assignment, Mailbox, Report
from rllib_novelty.planning.experiment import trial_config
from rllib_novelty.printing import captured
from rllib_novelty.runs.checkpoint import pack
from rllib_novelty.runs.metrics import Row
from rllib_novelty.runs.record import Record
from rllib_novelty.runs.resuming import ResumePoint
from rllib_novelty.runs.writer import RunWriter, checked_folder, new_folder

TRIAL, REPORT = "trial", "report"  # in a config or a result: the keys of the trial's messages in the mailbox
WORK_PER_PACKING = 50  # a large state is sent less often, so that packing it stays near 2% of the time
ITERATIONS_PER_RESULT = 10  # an iteration can be shorter than a result's round trip to the driver


class Link(Protocol):
    bundles: list[dict[str, float]]  # what the trial asks of Ray

    def open(self, trainable: Any) -> None:
        """In the trial's own process."""

    def assignment(self) -> Assignment: ...

    def is_due(self, report: Report) -> bool: ...

    def capturing(self, report: Report) -> contextlib.AbstractContextManager:
        """What is printed meanwhile goes into the report, unless Tune shows it."""
        return contextlib.nullcontext()

    def add_checkpoint(self, report: Report, algorithm: Any) -> None:
        """If the report is to carry one."""
        return

    def deliver(self, report: Report) -> dict[str, Any]:
        """Returns Tune's result."""

    def close(self, algorithm: Any) -> None:
        return


class Driver(Link):
    """Rows and checkpoints travel to the driver, and the trial writes nothing.

    So nodes need no shared storage, and the driver always holds a recent state of every trial, to save on Ctrl-C or
    to retry from.
    """

    def __init__(
        self, mailbox: Mailbox, bundles: dict[str, list[dict[str, float]]], config: dict[str, Any]
    ) -> None:
        self._mailbox, self._name, self.bundles = mailbox, config[TRIAL], bundles[config[TRIAL]]

    def open(self, trainable: Any) -> None:
        collect_seldom()
        logging.getLogger("rllib_novelty").setLevel(logging.ERROR)  # warnings go to the driver, in the reports
        trainable.config = {}  # Tune would send it back with every result

    def assignment(self) -> Assignment:
        assignment: Assignment | None = self._mailbox.take(self._name)
        if assignment is None:
            raise InputError("the driver has given this trial up")
        self._least_seconds, self._due = assignment.report_seconds, time.monotonic() + assignment.report_seconds
        return assignment

    def is_due(self, report: Report) -> bool:
        return time.monotonic() >= self._due

    def capturing(self, report: Report) -> contextlib.AbstractContextManager:
        return captured(lambda text: setattr(report, "output", text))

    def add_checkpoint(self, report: Report, algorithm: Any) -> None:
        start = time.process_time()
        report.checkpoint = pack(algorithm.get_state())
        self._due = time.monotonic() + max(self._least_seconds, WORK_PER_PACKING * (time.process_time() - start))

    def deliver(self, report: Report) -> dict[str, Any]:
        key = uuid.uuid4().hex  # so that no late report of a worker that was given up can be taken for this one
        self._mailbox.put(key, report)
        return {TRIAL: self._name, REPORT: key, "done": report.finished}


class OwnTuner(Link):
    """Tune keeps the checkpoints. With `out`, the trial writes its own folder."""

    def __init__(self, config: dict[str, Any]) -> None:
        trial = trial_config({key: value for key, value in config.items() if key not in ("out", TRIAL_INDEX)})
        self._trial = trial.model_copy(update={"seed": trial.seed + config.get(TRIAL_INDEX, 0)})  # of a `Repeater`
        self.bundles, self._out = self._trial.bundles, checked_folder(config["out"]) if config.get("out") else None
        if self._out and not Path(config["out"]).expanduser().is_absolute():
            raise InputError("out: give an absolute path, since Tune runs each trial in a folder of its own")
        self._writer: RunWriter | None = None
        self._newest: Row = {"return_mean": math.nan}

    def open(self, trainable: Any) -> None:
        self._trainable = trainable

    def assignment(self) -> Assignment:
        return Assignment(self._trial)

    def is_due(self, report: Report) -> bool:
        """Searchers and schedulers cannot rank a trial that has no return yet."""
        has_return = any(not math.isnan(row["return_mean"]) for row in (self._newest, *report.rows))
        return len(report.rows) >= ITERATIONS_PER_RESULT and has_return

    def deliver(self, report: Report) -> dict[str, Any]:
        if self._out and report.rows:
            behind = int(report.rows[0]["env_steps"]) // self._trial.batch_steps - 1
            self._writer, self._out = self._open_folder(self._out, behind), None
        if self._writer:
            self._writer.append(report.rows, report.visit_maps)
        if report.error:
            if self._writer:
                self._writer.mark("failed", report.error)
            self._writer = None
            raise RuntimeError(report.error)
        for row in report.rows:  # many metrics are blank in an iteration in which no episode ends
            self._newest = row | {
                name: old for name, old in self._newest.items() if math.isnan(row.get(name, math.nan))
            }
        return self._newest | {"timesteps_total": self._newest.get("env_steps"), "done": report.finished}

    def _open_folder(self, out: Path, behind: int) -> RunWriter | None:
        """A restored trial resumes in its folder, unless it now has another trial's past or settings."""
        folder = out / f"trial={self._trainable.trial_id}"
        if not behind:
            return RunWriter(new_folder(out, folder.name), Record.of(self._trial))
        with contextlib.suppress(InputError):
            run = read_run(folder)
            if identity_of(run.config).hash == identity_of(self._trial).hash and len(run.metrics) >= behind:
                return RunWriter(
                    folder, Record.read(folder), ResumePoint(rows=run.metrics.head(behind).to_dict("records"))
                )
        warnings.warn(f"{folder} does not lead up to the restored checkpoint, and is left as it is", stacklevel=1)
        return None

    def close(self, algorithm: Any) -> None:
        if self._writer:
            self._writer.save(pack(algorithm.get_state()), algorithm.batches)
            self._writer.mark("finished" if algorithm.finished else "interrupted")
