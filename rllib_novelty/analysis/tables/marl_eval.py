"""The export for marl-eval: by environment, task, algorithm and run. Every point in it was measured.

marl-eval draws the point with index i at i times one interval, which is the mean gap between the `step_count`s. It
takes the first of those for a gap too, so a point at step 0 has none. It needs the tasks of an environment to have
the same points, algorithms, runs and metrics, so only tasks that agree in all of that share an environment.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rllib_novelty.analysis.reading.group import Group, panels, sources_of
from rllib_novelty.analysis.reading.run import Run

INTERVALS = 20  # at most, of a curve from training


class Curve(NamedTuple):
    steps: np.ndarray
    values: np.ndarray  # [metric, point]


def _evaluations(group: Group, run: Run, columns: Sequence[str]) -> Curve:
    """The first is that of the untrained policy, which is NaN where a run lacks it."""
    half, steps = "greedy_" * group.source.startswith("greedy"), run.values("env_steps")
    is_due = np.diff(steps // run.config.evaluation.every, prepend=0) > 0
    untrained = [run.values(f"untrained/{half}{column}")[:1] for column in columns]
    later = [run.values(f"evaluation/{half}{column}")[is_due] for column in columns]
    return Curve(np.append(0, steps[is_due]), np.hstack([untrained, later]))


def _stretches(run: Run, columns: Sequence[str], ends: np.ndarray) -> Curve:
    """Means over the training episodes up to the batch that reaches each of `ends`, from the one before."""
    edges = np.append(0, np.searchsorted(run.values("env_steps"), ends) + 1)
    return Curve(
        run.values("env_steps")[edges[1:] - 1], np.array([run.pooled(column, edges) for column in columns])
    )


def _curves(runs: list[tuple[Group, Run]], columns: Sequence[str]) -> tuple[list[Curve], str]:
    """With the points that all runs have, and what those are."""
    intervals = {run.config.evaluation.every for _, run in runs}
    if len(intervals) == 1 and all(
        run.config.batch_steps <= (run.config.evaluation.every or 0) <= run.env_steps for _, run in runs
    ):
        curves = [_evaluations(group, run, columns) for group, run in runs]
        first = int(any(np.isnan(values[:, 0]).any() for _, values in curves))
        shared = slice(first, min(len(steps) for steps, _ in curves))
        if all(np.isfinite(values[:, shared]).all() for _, values in curves):
            return [Curve(steps[shared], values[:, shared]) for steps, values in curves], "evaluations"
    shortest = min(run.env_steps for _, run in runs)
    for count in range(INTERVALS, 0, -1):  # until every stretch of every run has episodes
        curves = [_stretches(run, columns, np.linspace(0, shortest, count + 1)[1:]) for _, run in runs]
        if all(np.isfinite(values).all() for _, values in curves):
            return curves, "training episodes"
    return [Curve(np.zeros(0), np.zeros((len(columns), 0)))] * len(runs), "none"


def _exported(group: Group, run: Run, curve: Curve, columns: dict[str, str]) -> dict[str, Any]:
    """One mean stands for each list of episodes."""
    points = {}
    for index, (step, values) in enumerate(
        zip(curve.steps, curve.values.T, strict=True), int(0 not in curve.steps)
    ):
        metrics = {name: [value] for name, value in zip(columns, values.tolist(), strict=True)}
        points[f"step_{index}"] = ({"step_count": int(step)} if step else {}) | metrics
    return points | {"absolute_metrics": {name: [group.score_of(run, column)] for name, column in columns.items()}}


def _task(panel: list[Group]) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """Its algorithms, each with as many runs as the one with the fewest. Then what it holds, for the caption."""
    columns = {"return": "return_mean"}
    if all(len(group.scores("success_rate")) == len(group.scored) for group in panel):
        columns["success_rate"] = "success_rate"
    scored = [[run for run in group.scored if not np.isnan(group.score_of(run))] for group in panel]
    count = min(map(len, scored))
    seeds = {tuple(run.config.seed for run in own[:count]) for own in scored}
    names = [f"seed_{seed}" for seed in seeds.pop()] if len(seeds) == 1 else [f"run_{n}" for n in range(count)]
    runs = [(group, run) for group, own in zip(panel, scored, strict=True) for run in own[:count]]
    curves, source = _curves(runs, list(columns.values()))
    algorithms: dict[str, dict[str, Any]] = defaultdict(dict)
    for (group, run), curve, name in zip(runs, curves, names * len(panel), strict=True):
        algorithms[group.label.replace(",", ";")][name] = _exported(group, run, curve, columns)  # it refuses commas
    steps = curves[0].steps.astype(int).tolist() or ["-"]
    about = {
        "seeds": count,
        "curve": source,
        "points": len(curves[0].steps),
        "from step": steps[0],
        "to step": steps[-1],
    }
    return algorithms, about | {"absolute metrics": sources_of(panel)}


def marl_eval(groups: Sequence[Group]) -> tuple[dict[str, Any], pd.DataFrame]:
    """The export, and a table that says what it has for each task."""
    environments: dict[tuple, dict[str, Any]] = defaultdict(dict)
    rows = []
    for title, panel in panels(group for group in groups if len(group.scores())).items():
        algorithms, about = _task(panel)
        runs = next(iter(algorithms.values()))
        metrics = next(iter(runs.values()))["absolute_metrics"]
        layout = *(about[key] for key in ("curve", "points", "to step")), *map(tuple, (algorithms, runs, metrics))
        environments[layout][title] = algorithms
        rows.append({"task": title} | about)
    names = ["study"] if len(environments) == 1 else [f"study_{number + 1}" for number in range(len(environments))]
    return dict(zip(names, environments.values(), strict=True)), pd.DataFrame(rows)
