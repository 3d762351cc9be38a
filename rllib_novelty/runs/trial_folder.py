"""Writes one trial's folder, so that a kill at any moment leaves something to resume from."""

import logging
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from novelty_envs.documents import InputError
from rllib_novelty.runs import checkpoint, events, metrics, record, visits
from rllib_novelty.runs.files import replace, set_aside
from rllib_novelty.runs.metrics import Row

KEPT_CHECKPOINTS = 2

log = logging.getLogger(__name__)


class ResumePoint(NamedTuple):
    checkpoint: bytes | None = None  # the newest sound one
    rows: list[Row] = []  # up to that checkpoint
    visit_maps: dict[int, np.ndarray] = {}  # likewise, by iteration
    damaged: list[Path] = []  # the checkpoints after it
    keeps_old_rows: bool = False  # metrics.csv has rows that going on would not bring back as they are


class TrialFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._events, self._metrics = events.new_file(path), path / metrics.FILE
        self._columns: list[str] = []

    def write_record(self, content: record.Record) -> None:
        self.path.mkdir(exist_ok=True)
        replace(self.path / record.FILE, content.as_bytes())

    def resume_point(self) -> ResumePoint:
        """Reads, and changes nothing. Refuses a folder whose history would be lost by going on."""
        if not (self.path / record.FILE).exists():
            return ResumePoint()
        held = record.Record.read(self.path)
        data, iterations, damaged = checkpoint.newest(self.path)
        table = metrics.read(self.path, held.batch_steps, held.is_being_written)
        if len(table) < iterations:
            raise InputError(f"{self._metrics} lacks rows: its checkpoint is from iteration {iterations}")
        was_saved = held.status in ("finished", "interrupted")  # so each of its rows once had a checkpoint
        if data is None and len(table) and (was_saved or damaged):
            raise InputError(
                f"{self.path} has {len(table):,} rows of metrics and no sound checkpoint to go on from. "
                "Nothing in it was changed. Give another --out, or move this folder away to start the trial again"
            )
        maps = {kept: visits.read(path) for kept, path in visits.files(self.path).items() if kept <= iterations}
        # A trial whose episodes cannot be saved takes another course the second time.
        repeats = held.config.task().describe().resumable and data is not None
        keeps_old_rows = len(table) > iterations and (was_saved or not repeats)
        return ResumePoint(data, table.head(iterations).to_dict("records"), maps, damaged, keeps_old_rows)

    def rewind(self, point: ResumePoint) -> None:
        """Takes the folder back to `point`. What came after it will come again."""
        for path in point.damaged:
            set_aside(path, ".damaged")
        if point.keeps_old_rows:
            (copy := self.path / "metrics.new").write_bytes(self._metrics.read_bytes())
            kept = set_aside(copy, ".old.csv")
            log.warning(
                "%s goes back to iteration %s. The rows until now are in %s.", self.path, len(point.rows), kept.name
            )
        self._columns = list(point.rows[0]) if point.rows else []
        replace(self._metrics, metrics.as_text(point.rows, self._columns, bool(point.rows)).encode())
        for path in checkpoint.files(self.path):  # only a trial that Tune has restored to an older state has any
            if checkpoint.iteration_of(path) > len(point.rows):
                set_aside(path, ".later")
        later_maps = [path for kept, path in visits.files(self.path).items() if kept not in point.visit_maps]
        for path in later_maps:
            if point.keeps_old_rows:
                set_aside(path, ".old.npz")
            else:
                path.unlink()
        for path in events.own_files(self.path):
            path.unlink()
        events.append(self._events, point.rows, point.visit_maps)

    def append(self, rows: list[Row], maps: dict[int, np.ndarray]) -> None:
        """`maps` are visit maps by iteration."""
        if added := [name for name in (rows[0] if rows else ()) if name not in self._columns]:
            self._add_columns(added)
        with self._metrics.open("a", encoding="utf-8", newline="") as file:
            file.write(metrics.as_text(rows, self._columns, with_header=False))
        for iteration, counts in maps.items():
            replace(self.path / visits.FILE.format(f"{iteration:08d}"), visits.to_bytes(counts))
        events.append(self._events, rows, maps)

    def _add_columns(self, names: list[str]) -> None:
        """For the first rows, and for those of a trial that now logs more than it did."""
        _, *lines = self._metrics.read_text(encoding="utf-8").splitlines() or [""]
        self._columns += names
        widened = [",".join(self._columns), *(line + "," * len(names) for line in lines)]
        replace(self._metrics, "".join(f"{line}\n" for line in widened).encode())

    def save(self, state: bytes, iterations: int) -> None:
        """The rows reach the disk first, so a checkpoint is never ahead of them."""
        with self._metrics.open("ab") as file:
            os.fsync(file.fileno())
        replace(self.path / checkpoint.FILE.format(f"{iterations:08d}"), state)
        for path in checkpoint.files(self.path)[KEPT_CHECKPOINTS:]:
            path.unlink()
