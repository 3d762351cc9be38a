"""What the user sees while trials run."""

import datetime
import math
import time
from collections import Counter
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rllib_novelty.experiments.job import Job

TERMINAL_SECONDS, LOG_SECONDS = 0.5, 15.0
PRECEDENCE = ("running", "starting", "failed", "interrupted", "waiting", "finished")


def _duration(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))


def _outlook(job: Job) -> str:
    """The time that is left, or why there is no telling."""
    if job.silence:
        return f"silent for {_duration(job.silence)}"
    if job.status == "running" and not math.isnan(job.speed):
        return f"{_duration(max(job.config.steps - job.env_steps, 0) / job.speed)} left"
    return "waiting for a node" if job.status == "waiting" and job.waits_for_node else job.status


def _newest(job: Job, metric: str) -> float:
    """Over the last iterations in which at least as many episodes ended as there are environments."""
    total = episodes = 0.0
    for row in reversed(job.recent):
        if episodes < job.config.common.num_envs and not math.isnan(row[metric]):
            total, episodes = total + row[metric] * row["episodes"], episodes + row["episodes"]
    return total / episodes if episodes else math.nan


def _metrics(job: Job) -> tuple[str, ...]:
    """Steps, success rate, return, steps a second and outlook."""
    success, mean_return = _newest(job, "success_rate"), _newest(job, "return_mean")
    steps = job.recent[-1]["env_steps"] if job.recent else job.env_steps
    unit, suffix = (1e6, "M") if job.config.steps >= 1e6 else (1e3, "k")
    return (
        f"{steps / unit:.1f}/{job.config.steps / unit:.1f}{suffix}",
        "-" if math.isnan(success) else f"{success:.0%}",
        "-" if math.isnan(mean_return) else f"{mean_return:.4g}",
        "-" if math.isnan(job.speed) or job.silence else f"{job.speed:,.0f}",
        _outlook(job),
    )


class Progress:
    """A live table on a terminal. In a log, a line for each running trial now and then, and one as it ends."""

    def __init__(self, jobs: list[Job], shown: bool) -> None:
        self._jobs, self._console = jobs, Console(stderr=True, quiet=not shown)
        self._live = Live(console=self._console, auto_refresh=False) if self._console.is_terminal else None
        self._ended = {job.name for job in jobs if job.is_over}
        self._shown_at = -math.inf

    def __enter__(self) -> Self:
        self._console.print(
            f"Trials to run: {len(self._jobs) - len(self._ended)} of {len(self._jobs)}. "
            "The first run after installing also compiles for some seconds.",
            highlight=False,
            soft_wrap=True,
        )
        if self._live:
            self._live.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if kind is None or self._shown_at > -math.inf:
            self._shown_at = -math.inf
            self.update()
        if self._live:
            self._live.stop()

    def update(self) -> None:
        if time.monotonic() - self._shown_at < (TERMINAL_SECONDS if self._live else LOG_SECONDS):
            return
        self._shown_at = time.monotonic()
        if self._live:
            self._live.update(self._table(), refresh=True)
            return
        for job in self._jobs:
            if (job.recent or job.silence) and job.status != "waiting" and job.name not in self._ended:
                line = "{}: {} steps, success {}, return {}, {} steps/s, {}".format(job.name, *_metrics(job))
                self._console.out(line, highlight=False)
                self._ended |= {job.name} if job.is_over else set()
        if waiting := sum(job.status == "waiting" and job.waits_for_node for job in self._jobs):
            self._console.out(f"Trials waiting for a node with room: {waiting}.", highlight=False)

    def _table(self) -> Table:
        counts = Counter(job.status for job in self._jobs)
        caption = ", ".join(f"{counts[status]} {status}" for status in PRECEDENCE if counts[status])
        table = Table(box=None, caption=caption, caption_justify="left")
        table.add_column("trial", overflow="fold")
        table.add_column("")
        for heading in ("steps", "success", "return", "steps/s", "outlook"):
            table.add_column(heading, justify="right", no_wrap=True)
        room = max(self._console.height - 5, 1)
        shown = set(sorted(self._jobs, key=lambda job: PRECEDENCE.index(job.status))[:room])
        for job in filter(shown.__contains__, self._jobs):
            table.add_row(Text(job.name), ProgressBar(job.config.steps, job.env_steps, width=10), *_metrics(job))
        return table
