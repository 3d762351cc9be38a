"""Statistics across tasks, after Agarwal et al. (2021).

`Scores` hold one method's normalised scores for each task.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rllib_novelty.analysis.reading.group import Group, panels

RESAMPLES = 2000
Scores = Sequence[np.ndarray]  # for each task [..., run]


class Scale(NamedTuple):
    """The metric that a task is scored by, and its values that count as 0 and 1."""

    column: str
    low: float
    high: float
    source: str


def scale_of(panel: Sequence[Group]) -> Scale | None:
    """The config's `score`, else the task's range or reward, else its success rate. It never follows the runs."""
    runs, is_judged = [run for group in panel for run in group.runs], all(group.judged for group in panel)
    ranges: dict[str, set[tuple[float, float] | None]] = {
        "the config": {run.point.score for run in runs},
        "the task": {run.task.score_range for run in runs},
        "the task's reward": {(0.0, run.task.goal_reward) for run in runs if run.task.goal_reward and is_judged},
    }
    for source, found in ranges.items():
        if len(known := [ends for ends in found if ends]) == 1 and known[0][0] < known[0][1]:
            return Scale("return_mean", *known[0], source)
    return Scale("success_rate", 0.0, 1.0, "success") if is_judged else None


def normalised_scores(groups: Sequence[Group]) -> dict[str, list[np.ndarray]]:
    """By label, for those that have a score on every task that has a scale."""
    scaled = [(panel, scale) for panel in panels(groups).values() if (scale := scale_of(panel))]
    by_label: dict[str, list[np.ndarray]] = {}
    for panel, (column, low, high, _) in scaled:
        for group in panel:
            if len(scores := group.scores(column)):
                by_label.setdefault(group.label, []).append((scores - low) / (high - low))
    return {label: scores for label, scores in by_label.items() if len(scores) == len(scaled)}


def _task_means(scores: Scores) -> np.ndarray:
    return np.stack([task.mean(axis=-1) for task in scores], axis=-1)


def iqm(scores: Scores) -> np.ndarray:
    """The mean of all runs, without the lowest and the highest quarter. Every task weighs the same."""
    pooled = np.concatenate(scores, axis=-1)
    weights = np.concatenate([np.full(task.shape[-1], 1 / (task.shape[-1] * len(scores))) for task in scores])
    order, cut = np.argsort(pooled, axis=-1), (len(weights) // 4) / len(weights)
    ends = np.cumsum(weights[order], axis=-1)
    kept = np.clip(ends, cut, 1 - cut) - np.clip(ends - weights[order], cut, 1 - cut)
    return (np.take_along_axis(pooled, order, axis=-1) * kept).sum(axis=-1) / kept.sum(axis=-1)


def mean(scores: Scores) -> np.ndarray:
    return _task_means(scores).mean(axis=-1)


def median(scores: Scores) -> np.ndarray:
    return np.median(_task_means(scores), axis=-1)


def optimality_gap(scores: Scores) -> np.ndarray:
    return 1 - mean([np.minimum(task, 1) for task in scores])


AGGREGATES = {"IQM": iqm, "mean": mean, "median": median, "optimality gap": optimality_gap}


def profile(scores: Scores, thresholds: np.ndarray) -> np.ndarray:
    """[..., threshold]: the share of runs that score above it, as a mean over the tasks."""
    return np.mean([(task[..., None] > thresholds).mean(axis=-2) for task in scores], axis=0)


def improvement(ones: Scores, others: Scores) -> np.ndarray:
    """The probability that a run of `ones` beats one of `others` on a random task. A tie counts half."""
    signs = [
        np.sign(one[..., :, None] - other[..., None, :]).mean(axis=(-2, -1))
        for one, other in zip(ones, others, strict=True)
    ]
    return (1 + np.mean(signs, axis=0)) / 2


def with_interval(statistic: Callable[..., np.ndarray], *methods: Scores) -> np.ndarray:
    """The statistic, then the ends of its 95% stratified bootstrap interval: each task's runs are drawn anew.

    With one run of each task there is nothing to draw, and the ends are NaN.
    """
    rng, estimate = np.random.default_rng(0), statistic(*methods)
    if all(len(task) == 1 for scores in methods for task in scores):
        return np.array([estimate, estimate * np.nan, estimate * np.nan])
    drawn = [[rng.choice(np.sort(task), (RESAMPLES, len(task))) for task in scores] for scores in methods]
    return np.array([estimate, *np.percentile(statistic(*drawn), [2.5, 97.5], axis=0)])
