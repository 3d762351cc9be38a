"""The one writer of a trial's folder. A kill at any moment leaves something to resume from."""

import itertools
import logging
import os
from pathlib import Path

import numpy as np

from novelty_envs.documents import InputError
from rllib_novelty.printing import MAX_OUTPUT
from rllib_novelty.runs import checkpoint, code_version, events, metrics, visits
from rllib_novelty.runs.files import replace, set_aside
from rllib_novelty.runs.metrics import Row
from rllib_novelty.runs.record import Record, Status
from rllib_novelty.runs.resuming import ResumePoint

KEPT_CHECKPOINTS = 2
OUTPUT = "output.log"

log = logging.getLogger(__name__)


def checked_folder(out: str | Path) -> Path:
    """Absolute, since Tune runs each trial in a folder of its own."""
    if "://" in str(out):
        raise InputError(f"out: expected a folder, got {out}. Only `train` writes to a storage URI")
    return Path(out).expanduser().resolve()


def new_folder(root: Path, name: str) -> Path:
    """Makes a folder in `root` that nobody else has, with a number after `name` if that is taken."""
    root.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        try:
            (folder := root / (name if number == 1 else f"{name}~{number}")).mkdir()
        except FileExistsError:
            continue
        return folder
    raise AssertionError("the count has no end")


class RunWriter:
    def __init__(self, path: Path, record: Record, point: ResumePoint = ResumePoint()) -> None:  # noqa: B008
        """Takes the folder back to `point`. `record.code` has the versions that have trained it until there."""
        self.path, self._events, self._metrics = path, events.new_file(path), path / metrics.FILE
        self.iterations = self._saved_iterations = len(point.rows)
        code = record.code if point.rows else []
        is_known = any(map(code_version.current().is_same_code, code[-1:]))
        self._record = record.model_copy(update={"code": code if is_known else [*code, code_version.current()]})
        self.mark("running")
        self._rewind(point)

    def mark(self, status: Status, error: str | None = None) -> None:
        progress = {"status": status, "error": error, "iterations": self.iterations}
        self._record.model_copy(update=progress).write(self.path)

    def _rewind(self, point: ResumePoint) -> None:
        """What came after `point` will come again."""
        for path in point.damaged:
            set_aside(path, ".damaged")
        if point.keeps_old_rows:
            replace(copy := self.path / "metrics.new", self._metrics.read_bytes())
            kept = set_aside(copy, ".old.csv")
            log.warning(
                "%s goes back to iteration %s. The rows until now are in %s.", self.path, len(point.rows), kept.name
            )
        self._columns: list[str] = list(point.rows[0]) if point.rows else []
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
        if added := list(dict.fromkeys(name for row in rows for name in row if name not in self._columns)):
            self._add_columns(added)
        with self._metrics.open("a", encoding="utf-8", newline="") as file:
            file.write(metrics.as_text(rows, self._columns, with_header=False))
        for iteration, counts in maps.items():
            replace(self.path / visits.FILE.format(f"{iteration:08d}"), visits.to_bytes(counts))
        events.append(self._events, rows, maps)
        self.iterations += len(rows)

    def append_output(self, text: str) -> Path:
        """What the trial has printed. A full file becomes `output.old.log`, so the newest lines are always kept."""
        path = self.path / OUTPUT
        if path.exists() and path.stat().st_size >= MAX_OUTPUT:
            path.replace(path.with_suffix(".old.log"))
        with path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(self._record.publishable(text))
        return path

    def _add_columns(self, names: list[str]) -> None:
        """For the first rows, and for those of a trial that now logs more than it did."""
        _, *lines = self._metrics.read_text(encoding="utf-8").splitlines() or [""]
        self._columns += names
        widened = [",".join(self._columns), *(line + "," * len(names) for line in lines)]
        replace(self._metrics, "".join(f"{line}\n" for line in widened).encode())

    def save(self, state: bytes, iterations: int) -> None:
        """The rows reach the disk first, so a checkpoint is never ahead of them."""
        if iterations == self._saved_iterations:
            return
        with self._metrics.open("ab") as file:
            os.fsync(file.fileno())
        replace(self.path / checkpoint.FILE.format(f"{iterations:08d}"), state)
        self._saved_iterations = iterations
        for path in checkpoint.files(self.path)[KEPT_CHECKPOINTS:]:
            path.unlink()
