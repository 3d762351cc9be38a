"""One trial's folder, read back."""

import io
import math
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from novelty_envs.documents import InputError
from rllib_novelty.config.schema import SOLVED_RATE, SOLVED_STREAK, TrialConfig
from rllib_novelty.runs import record
from rllib_novelty.runs.trial_folder import METRICS

LEADING_COLUMNS = ["env_steps", "episodes", "success_rate", "return_mean", "seconds"]


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    config: TrialConfig
    status: str
    error: str | None
    metrics: pd.DataFrame

    @property
    def solved_at(self) -> int | None:
        """The environment steps at the end of the first five iterations in a row with 90% success."""
        streak = (self.metrics["success_rate"] >= SOLVED_RATE).rolling(SOLVED_STREAK).sum()
        steps = self.metrics["env_steps"][streak == SOLVED_STREAK]
        return int(steps.iloc[0]) if len(steps) else None

    def final(self, column: str) -> float:
        """A figure's mean over the episodes of the last five iterations."""
        last = self.metrics.tail(SOLVED_STREAK)
        episodes = last["episodes"].sum()
        return float((last[column] * last["episodes"]).sum() / episodes) if episodes else math.nan


def read_run(folder: str | Path) -> Run:
    """A trial's settings, status and metrics. It may be unfinished, failed, or still running."""
    folder = Path(folder)
    if not (folder / record.FILE).is_file():
        raise InputError(f"{folder} is not a trial's folder: it has no {record.FILE}")
    held = record.Record.read(folder)
    written = (folder / METRICS).read_bytes() if (folder / METRICS).exists() else b""
    whole_lines = written[: written.rfind(b"\n") + 1]  # a kill or a writer may have left half of one
    metrics = pd.read_csv(io.BytesIO(whole_lines)) if whole_lines else pd.DataFrame(columns=LEADING_COLUMNS)
    return Run(folder.name, held.config, held.status, held.error, metrics)
