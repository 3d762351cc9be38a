"""The scores that the tables show, from the shipped runs and from the scripts' logs, and how a cell writes them."""

from collections.abc import Container, Iterable
from functools import cache

import numpy as np
import pandas as pd

from archive import HERE
from rllib_novelty.analysis.reading.group import Group, methods_by_task
from rllib_novelty.analysis.reading.grouping import group_runs
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.analysis.reading.shipped import shipped_runs
from run_log import read_log


def shown(score: float) -> str:
    return f"{score:.2f}" if abs(score) < 2 else f"{score:.1f}" if abs(score) < 100 else f"{score:,.0f}"


def listed(scores: Iterable[float]) -> str:
    return ", ".join(map(shown, scores))


def final_scores(group: Group) -> np.ndarray:
    """The return, as a share of the goal's where that is all there is to earn. On a battle that is the win rate."""
    task = group.runs[0].task
    return group.scores("return_mean") / (task.goal_reward if task.goal_reward and not task.score_range else 1)


def by_seed(group: Group) -> str:
    return listed(final_scores(group))


@cache
def _shipped() -> list[Run]:
    """Unpacked once, for all the tables and the figure."""
    return shipped_runs()


def shipped_groups(tasks: Container[str]) -> list[Group]:
    return methods_by_task(group_runs([run for run in _shipped() if run.task_name in tasks]))


def logged(name: str, *keys: str) -> pd.DataFrame:
    """A script's log, with one row for each value of `keys`. A cell lists its seeds' scores."""
    runs = pd.DataFrame(read_log(HERE / f"{name}.jsonl")).sort_values("seed")
    return runs.groupby(list(keys)).agg(listed)
