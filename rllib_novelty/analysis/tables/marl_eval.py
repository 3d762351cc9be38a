"""The export for marl-eval: by environment, task, algorithm and run.

marl-eval places a point at its index times one interval, which is the mean gap between the `step_count`s. It takes
the first of those for a gap too, so the point at step 0 has none. It needs the tasks of an environment to have the
same steps, algorithms, runs and figures. So curves are read off at even steps from 0, and only tasks that agree in
all of that share an environment.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from rllib_novelty.analysis.reading.group import Group, panels
from rllib_novelty.analysis.reading.run import Run

INTERVALS = 20


def _curve(run: Run, column: str, evaluated: bool, steps: np.ndarray) -> np.ndarray:
    """Its evaluations if they make a curve, or else stretches of training. A stopped run keeps its last value."""
    known_steps = run.values("env_steps")
    if evaluated and run.config.evaluation.every:
        values = run.values(f"evaluation/{column}")
    else:
        edges = np.unique(run.even_edges(INTERVALS))
        known_steps, values = known_steps[edges[1:] - 1], run.pooled(column.removeprefix("greedy_"), edges)
    is_known = ~np.isnan(values)
    return np.interp(steps, known_steps[is_known], values[is_known])


def _exported(run: Run, columns: dict[str, str], evaluated: bool, last_step: int) -> dict[str, Any]:
    """One mean stands for each list of episodes."""
    steps = np.linspace(0, last_step, INTERVALS + 1).round().astype(int)
    curves = {name: _curve(run, column, evaluated, steps) for name, column in columns.items()}
    points = {
        f"step_{index}": {"step_count": step} | {name: [float(curve[index])] for name, curve in curves.items()}
        for index, step in enumerate(steps.tolist())
    }
    del points["step_0"]["step_count"]
    return points | {"absolute_metrics": {name: [run.score(column, evaluated)] for name, column in columns.items()}}


def _task(panel: list[Group], last_step: int) -> dict[str, dict[str, Any]]:
    """Every algorithm gets as many runs as the one with the fewest."""
    columns = {"return": "return_mean"}
    if all(len(group.scores("success_rate")) == len(group.scored) for group in panel):
        columns["success_rate"] = "success_rate"
    columns = {name: panel[0].column(column) for name, column in columns.items()}
    runs = [[run for run in group.scored if not np.isnan(run.score(evaluated=group.evaluated))] for group in panel]
    count = min(map(len, runs))
    seeds = {tuple(run.config.seed for run in group_runs[:count]) for group_runs in runs}
    names = [f"seed_{seed}" for seed in seeds.pop()] if len(seeds) == 1 else [f"run_{n}" for n in range(count)]
    return {
        group.label.replace(",", ";"): {  # marl-eval refuses commas
            name: _exported(run, columns, group.evaluated, last_step)
            for name, run in zip(names, group_runs, strict=False)
        }
        for group, group_runs in zip(panel, runs, strict=True)
    }


def marl_eval(groups: Sequence[Group]) -> dict[str, Any]:
    environments: dict[tuple, dict[str, Any]] = defaultdict(dict)
    for title, panel in panels(group for group in groups if len(group.scores())).items():
        last_step = max(group.real_step for group in panel)
        task = _task(panel, last_step)
        runs = next(iter(task.values()))
        figures = next(iter(runs.values()))["absolute_metrics"]
        environments[last_step, tuple(task), tuple(runs), tuple(figures)][title] = task
    if len(environments) == 1:
        return {"study": environments.popitem()[1]}
    return {f"study_{number}": tasks for number, tasks in enumerate(environments.values(), 1)}
