"""TensorBoard's file: the rows of metrics against environment steps, and the visit maps as images."""

import math
import time
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from rllib_novelty.runs import visits
from rllib_novelty.runs.metrics import Row

PREFIX = "events.out.tfevents."


def new_file(folder: Path) -> Path:
    return folder / f"{PREFIX}{time.time_ns()}"


def own_files(folder: Path) -> list[Path]:
    """Those that `new_file` named. Other writers put a host's name after the time."""
    return [path for path in folder.glob(f"{PREFIX}*") if path.name.removeprefix(PREFIX).isdecimal()]


def append(path: Path, rows: list[Row], maps: dict[int, np.ndarray]) -> None:
    with path.open("ab") as file:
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
