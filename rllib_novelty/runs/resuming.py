"""Where a trial's folder can resume from."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from novelty_envs.documents import InputError
from rllib_novelty.runs import checkpoint, metrics, record, visits
from rllib_novelty.runs.metrics import Row


class ResumePoint(NamedTuple):
    checkpoint: bytes | None = None  # the newest sound one
    rows: list[Row] = []  # up to that checkpoint
    visit_maps: dict[int, np.ndarray] = {}  # likewise, by iteration
    damaged: list[Path] = []  # the checkpoints after it
    keeps_old_rows: bool = False  # metrics.csv has rows that resuming would not bring back as they are


def resume_point(folder: Path) -> ResumePoint:
    """Reads, and changes nothing. Refuses a folder whose history would be lost by resuming."""
    if not (folder / record.FILE).exists():
        return ResumePoint()
    held = record.Record.read(folder)
    data, iterations, damaged = checkpoint.newest(folder)
    table = metrics.read(folder, held.batch_steps, held.is_being_written)
    if len(table) < iterations:
        raise InputError(f"{folder / metrics.FILE} lacks rows: its checkpoint is from iteration {iterations}")
    was_saved = held.status in ("finished", "interrupted")  # so each of its rows once had a checkpoint
    if data is None and len(table) and (was_saved or damaged):
        raise InputError(
            f"{folder} has {len(table):,} rows of metrics and no sound checkpoint to resume from. "
            "Nothing in it was changed. Give another --out, or move this folder away to start the trial again"
        )
    maps = {kept: visits.read(path) for kept, path in visits.files(folder).items() if kept <= iterations}
    # A trial whose episodes cannot be saved takes another course the second time.
    repeats = held.config.task().describe().resumable and data is not None
    keeps_old_rows = len(table) > iterations and (was_saved or not repeats)
    return ResumePoint(data, table.head(iterations).to_dict("records"), maps, damaged, keeps_old_rows)
