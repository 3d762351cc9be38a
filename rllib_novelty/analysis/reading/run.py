"""One trial's folder, read back."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from novelty_envs.documents import InputError
from rllib_novelty.config.schema import STOCK, TrialConfig
from rllib_novelty.config.sections import Evaluation
from rllib_novelty.runs import metrics, record, solving, visits
from rllib_novelty.runs.code_version import CodeVersion
from rllib_novelty.runs.manifest import Manifest, Point
from rllib_novelty.upgrade.folders import iterations_in_format_1

# A report on hundreds of runs reads only the agents' metrics that it shows, most of them as the team's mean.
AVERAGED = "bonus", "influence", "frontier", "distinct_states", "most_visits", "updates"
REPORTED = re.compile(rf"(?!agent_).*|agent_\d+/({'|'.join(AVERAGED)}|bottleneck_visits)")


@dataclass(frozen=True, eq=False)
class Run:
    """One trial as its folder holds it: its settings, its status, and a row of `metrics` for each iteration."""

    name: str
    config: TrialConfig
    status: str
    error: str | None
    metrics: pd.DataFrame
    task: record.TaskFacts
    folder: Path
    point: Point = field(default_factory=Point)  # of the grid, which it stands for here
    label: str | None = None  # of its folder, in a report
    code: tuple[CodeVersion, ...] = ()  # each version that has trained it
    missing: tuple[str, ...] = ()  # the folders of the other seeds that its study planned, and that cannot be read

    @property
    def variant(self) -> str | None:
        """The name that the config's `variants` gave it."""
        return self.point.variant or None

    @property
    def task_name(self) -> str | None:
        """The name that the config's `tasks` gave it."""
        return self.point.task or None

    def place(self, axis: str) -> float:
        """Of its "task" or its "variant", in the config's list."""
        if axis == "task":
            return self.point.task_place if self.task_name else math.inf
        return self.point.place if self.variant else math.inf

    @cached_property
    def solved_at(self) -> int | None:
        """The environment steps at the end of the first five iterations in a row with 90% success, or None."""
        rates = self.values("success_rate")
        if not (rates >= solving.SOLVED_RATE).any():
            return None
        streak = solving.Streak(solving.SOLVED_RATE, self.config.common.rollout_length)
        for iteration, (rate, oldest_episode) in enumerate(
            zip(rates.tolist(), self.values(solving.OLDEST_EPISODE).tolist(), strict=True), 1
        ):
            streak.add(rate, oldest_episode)
            if streak.is_complete:
                return int(self.values("env_steps")[iteration - 1])
        return None

    @property
    def env_steps(self) -> int:
        return int(self.values("env_steps")[-1]) if len(self.metrics) else 0

    @property
    def core_minutes(self) -> np.ndarray:
        """After each iteration: the time spent in training, on the trial's own core and its EnvRunners'."""
        return self.values("seconds") * (1 + self.config.env_runners) / 60

    @property
    def judged(self) -> bool:
        """Whether it has a success rate."""
        return self.task.judged or bool(np.isfinite(self.values("success_rate")).any())

    @property
    def budget(self) -> int:
        """The steps that a finished run stands for. One that stopped at its success stands for all that it had."""
        if self.config.learner == STOCK:
            return self.env_steps
        return self.config.steps if self.config.stop_at_success else min(self.config.steps, self.env_steps)

    def until(self, step: int) -> Run:
        """The run as it was after the iteration that reached `step`."""
        iterations = int(np.searchsorted(self.values("env_steps"), step)) + 1
        return self if iterations >= len(self.metrics) else replace(self, metrics=self.metrics.head(iterations))

    def final(self, column: str) -> float:
        """A metric's mean over the episodes of the last five iterations in which any ended."""
        return float(self.pooled(column, [self._final_start, len(self.metrics)])[0])

    @property
    def _final_start(self) -> int:
        counts = self.values("episodes"), self.values(solving.OLDEST_EPISODE)
        return solving.final_start(*counts, self.config.common.rollout_length)

    @property
    def ends_with_evaluation(self) -> bool:
        return bool(np.isfinite(self.values("evaluation/return_mean")[-1:]).any())

    def score(self, column: str = "return_mean", evaluated: bool | None = None, greedy: bool = False) -> float:
        """A metric of the last policy: from its evaluation, or else from training.

        The evaluation's actions are sampled, unless `greedy` is set or the learner is a Q-learner.
        """
        if self.ends_with_evaluation if evaluated is None else evaluated:
            if greedy or self.config.is_scored_greedily:
                column = f"greedy_{column.removeprefix('greedy_')}"
            return float(self.values(f"evaluation/{column}")[-1])
        return self.final(column)

    def scored_episodes(self, evaluated: bool) -> float:
        """How many episodes `score` is a mean of. NaN where an evaluation had fewer than asked and did not say."""
        if not evaluated:
            return float(self.values("episodes")[self._final_start :].sum())
        asked = self.config.evaluation.episodes if self.config.evaluation != Evaluation() else math.nan
        return float(np.nan_to_num(self.values("evaluation/episodes")[-1], nan=asked))

    @property
    def has_no_update(self) -> bool:
        return bool((self.values("*/updates")[-1:] == 0).any())

    def even_edges(self, parts: int) -> np.ndarray:
        """The iterations that cut it into equal parts, for `pooled`. In a short run, some parts are empty."""
        return np.linspace(0, len(self.metrics), parts + 1).round().astype(int)

    def pooled(self, column: str, edges: Sequence[int] | np.ndarray, smooth: int = 1) -> np.ndarray:
        """A metric's mean over the episodes between each two neighbouring `edges`, which count iterations.

        A stretch reaches over `smooth` of those. One with few episodes also takes in those before it: where
        episodes otherwise end together, an early win would stand alone, as 100%.
        """
        values = self.values(column)
        episodes = np.where(np.isnan(values), 0, self.values("episodes"))
        totals, counts = np.pad(np.nancumsum([values * episodes, episodes], axis=1), ((0, 0), (1, 0)))
        edges = np.minimum(edges, len(values))
        own, index = np.diff(counts[edges]), np.arange(len(edges) - 1)
        least = min(self.config.common.num_envs, own[own > 0].mean() / 2) if own.any() else 0
        starts, stops = (
            edges.take(index - smooth // 2, mode="clip"),
            edges.take(index + (smooth + 1) // 2, mode="clip"),
        )
        stops = np.maximum(stops, np.searchsorted(counts, least))
        starts = np.minimum(starts, np.searchsorted(counts, counts[stops] - least, "right") - 1)
        total, count = totals[stops] - totals[starts], counts[stops] - counts[starts]
        return np.divide(total, count, out=np.full(len(total), np.nan), where=own > 0)

    def values(self, column: str) -> np.ndarray:
        """A column, all NaN if the run has none of that name. `*/NAME` is the mean over the agents."""
        if column.startswith("*/") and column not in self._columns:
            return _mean_of_known(self.of_agents(column[2:]))
        return self._columns[column].copy() if column in self._columns else np.full(len(self.metrics), np.nan)

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        """A report reads each column many times, and pandas is slow to hand one out."""
        return dict(zip(self.metrics.columns, self.metrics.to_numpy(float).T, strict=True))

    def of_agents(self, name: str) -> np.ndarray:
        found = [values for column, values in self._columns.items() if re.fullmatch(rf"agent_\d+/{name}", column)]
        return np.array(found).reshape(len(found), len(self.metrics))

    def visit_maps(self) -> dict[int, np.ndarray]:
        """By environment steps: the visits until then, [agent, row, column], with -1 where nobody can stand."""
        kept = visits.files(self.folder).items()
        return {iteration * self.config.batch_steps: visits.read(path) for iteration, path in kept}


def _mean_of_known(values: np.ndarray) -> np.ndarray:
    known = np.count_nonzero(~np.isnan(values), axis=0)
    return np.divide(np.nansum(values, axis=0), known, out=np.full(len(known), np.nan), where=known > 0)


def _slim(table: pd.DataFrame) -> pd.DataFrame:
    """With a mean over the agents in place of each one's column, and in one array, which `Run` need not copy."""
    columns = {name: column.to_numpy(float) for name, column in table.items()}
    for metric in AVERAGED:
        if of_agents := [columns.pop(name) for name in list(columns) if re.fullmatch(rf"agent_\d+/{metric}", name)]:
            columns[f"*/{metric}"] = _mean_of_known(np.array(of_agents))
    known = {name: values for name, values in columns.items() if name == "episodes" or not np.isnan(values).all()}
    return pd.DataFrame(np.array(list(known.values())).T, columns=list(known), copy=False)


def _rows_due(folder: Path, held: record.Record) -> int:
    """How many rows the trial is known to have written."""
    if held.is_being_written:
        return 0
    if held.iterations is not None:
        return held.iterations
    return iterations_in_format_1(folder, held.config, held.status == "finished")


def _read_record(folder: Path) -> record.Record:
    if not (folder / record.FILE).is_file():
        inside = min(folder.glob(f"*/{record.FILE}"), default=None)
        hint = f". Name one of those in it, such as {inside.parent}" if inside else f": it has no {record.FILE}"
        raise InputError(f"{folder} is not a trial's folder{hint}")
    return record.Record.read(folder)


def _runs_in(folder: Path, held: record.Record, points: list[Point], slim: bool = False) -> list[Run]:
    table = metrics.read(folder, held.batch_steps, held.is_being_written, REPORTED.fullmatch if slim else None)
    if len(table) < (due := _rows_due(folder, held)):
        raise InputError(f"{folder / metrics.FILE} lacks rows: it has {len(table):,} of the trial's {due:,}")
    table, runs = _slim(table) if slim else table, []
    for point in points:
        config = point.config_of(held.config)
        is_long_enough = held.status == "interrupted" and len(table) * config.batch_steps >= config.steps
        status = "finished" if is_long_enough else held.status
        name, code = folder.resolve().name, tuple(held.code)
        runs.append(Run(name, config, status, held.error, table, held.task, folder, point, code=code))
    return runs


def read_run(folder: str | Path) -> Run:
    """Read a trial's folder, whole. The trial may be unfinished, failed, or still running."""
    held, place = _read_record(Path(folder)), Path(folder).resolve()
    point, *_ = *held.points_in(Manifest.read(place.parent), place.name), held.point
    return _runs_in(Path(folder), held, [point])[0]


def read_grid_points(folder: Path, manifest: Manifest, slim: bool = False, named: bool = False) -> list[Run]:
    """The folder's run, once for each point of its study that names it, and as far as that point's `steps`.

    `slim` keeps only what a report shows. A folder that the user has `named` counts in any case.
    """
    held = _read_record(folder)
    points = held.points_in(manifest, folder.resolve().name) or [held.point] * named
    runs = _runs_in(folder, held, points, slim) if points else []
    return [run if run.config.learner == STOCK else run.until(run.config.steps) for run in runs]
