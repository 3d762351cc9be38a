"""Writes one trial's folder, so that a kill at any moment leaves something to resume from."""

import logging
import math
import os
import time
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from novelty_envs.documents import InputError
from rllib_novelty.runs import record, visits
from rllib_novelty.runs.checkpoint import DamagedCheckpointError, unpack

METRICS = "metrics.csv"
EVENTS = "events.out.tfevents.{}"
CHECKPOINT = "checkpoint-{}.safetensors"
PARTIAL = ".partial"

Row = dict[str, float]
log = logging.getLogger(__name__)


def replace(path: Path, content: bytes) -> None:
    """Afterwards, or after a crash, the file is whole: the old one or the new one."""
    partial = path.with_name(PARTIAL)
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class TrialFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._events = path / EVENTS.format(time.time_ns())

    def write_record(self, content: record.Record) -> None:
        self.path.mkdir(exist_ok=True)
        replace(self.path / record.FILE, content.model_dump_json(indent=2).encode() + b"\n")

    def checkpoints(self) -> list[Path]:
        """Newest first."""
        return sorted(self.path.glob(CHECKPOINT.format("[0-9]" * 8)), reverse=True)

    def newest(self) -> tuple[bytes | None, int, list[Path]]:
        """The newest sound checkpoint, its iteration, and the damaged ones after it."""
        damaged: list[Path] = []
        for path in self.checkpoints():
            try:
                return (content := path.read_bytes()), int(unpack(content)["batches"]), damaged
            except DamagedCheckpointError as error:
                log.warning("%s is damaged (%s). Going back to the checkpoint before it, if any.", path, error)
                damaged.append(path)
        return None, 0, damaged

    def rewind(self) -> tuple[bytes | None, list[Row]]:
        """The newest sound checkpoint and the rows up to it. Later rows are dropped: they will come again."""
        data, iterations, damaged = self.newest()
        metrics = self.path / METRICS
        lines = metrics.read_bytes().splitlines()[: iterations + 1] if iterations and metrics.exists() else []
        if iterations and len(lines) <= iterations:
            raise InputError(f"{metrics} lacks rows: its checkpoint is from iteration {iterations}")
        rows = [
            {
                name: float(cell or "nan")
                for name, cell in zip(lines[0].decode().split(","), line.split(b","), strict=True)
            }
            for line in lines[1:]
        ]
        for path in damaged:
            path.replace(path.with_suffix(".damaged"))
        replace(metrics, b"".join(line + b"\n" for line in lines))
        for path in self.path.glob(EVENTS.format("*")):
            path.unlink()
        maps = {}
        for iteration, path in visits.files(self.path).items():
            if iteration <= iterations:
                maps[iteration] = visits.read(path)
            else:
                path.unlink()
        self._append_events(rows, maps)
        return data, rows

    def append(self, rows: list[Row], maps: dict[int, np.ndarray]) -> None:
        """`maps` are visit maps by iteration."""
        with (self.path / METRICS).open("a", newline="") as file:
            if rows and not file.tell():
                file.write(",".join(rows[0]) + "\n")
            file.writelines(",".join(map(_cell, row.values())) + "\n" for row in rows)
        for iteration, counts in maps.items():
            replace(self.path / visits.FILE.format(f"{iteration:08d}"), visits.to_bytes(counts))
        self._append_events(rows, maps)

    def _append_events(self, rows: list[Row], maps: dict[int, np.ndarray]) -> None:
        with self._events.open("ab") as file:
            writer = RecordWriter(file)
            if not file.tell():
                writer.write(Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString())
            for row in rows:
                event = Event(wall_time=time.time(), step=int(row["env_steps"]))
                for name, value in row.items():
                    if name != "env_steps" and not math.isnan(value):
                        event.summary.value.add(tag=name if "/" in name else f"team/{name}", simple_value=value)
                writer.write(event.SerializeToString())
            for team in maps.values():
                event = Event(wall_time=time.time(), step=int(team[0].clip(min=0).sum()))  # a visit for each step
                for agent, counts in enumerate(team):
                    event.summary.value.add(
                        tag=f"visits/agent_{agent}", image={"encoded_image_string": visits.png(counts)}
                    )
                writer.write(event.SerializeToString())

    def save(self, checkpoint: bytes, iterations: int) -> None:
        """The rows reach the disk first, so a checkpoint is never ahead of them. The newest two are kept."""
        with (self.path / METRICS).open("ab") as file:
            os.fsync(file.fileno())
        replace(self.path / CHECKPOINT.format(f"{iterations:08d}"), checkpoint)
        for path in self.checkpoints()[2:]:
            path.unlink()


def _cell(value: float) -> str:
    return str(value) if isinstance(value, int) else "" if math.isnan(value) else f"{value:.7g}"
