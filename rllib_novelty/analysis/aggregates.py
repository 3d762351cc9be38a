"""Statistics across tasks, after Agarwal et al. (2021).

`Scores` hold one method's normalised scores for each task.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rllib_novelty.analysis.grouping import Group, panels
from rllib_novelty.analysis.statistics import RESAMPLES

Scores = Sequence[np.ndarray]  # for each task [..., run]


class Scale(NamedTuple):
    """The returns that a task's normalised scores of 0 and 1 stand for."""

    low: float
    high: float
    source: str


def scale_of(panel: Sequence[Group]) -> Scale:
    """From no reward to the reward for finishing, where all agree on one. Else from the worst run to the best."""
    prizes = {run.task.prize if run.task.judged else None for group in panel for run in group.runs}
    if len(prizes) == 1 and (prize := prizes.pop()):
        return Scale(0.0, prize, "the task's reward")
    scores = np.concatenate([group.scores() for group in panel])
    return Scale(float(min(scores, default=math.nan)), float(max(scores, default=math.nan)), "the runs")


def normalised_scores(groups: Sequence[Group]) -> dict[str, list[np.ndarray]]:
    """By label, for those that have a score on every task. If all runs of a task are alike, they all score 0."""
    tasks, by_label = panels(groups), dict[str, list[np.ndarray]]()
    for panel in tasks.values():
        low, high, _ = scale_of(panel)
        for group in panel:
            if len(scores := group.scores()):
                by_label.setdefault(group.label, []).append((scores - low) / ((high - low) or 1))
    return {label: own for label, own in by_label.items() if len(own) == len(tasks)}


def _pooled(scores: Scores) -> np.ndarray:
    """All runs side by side. Those of a task with fewer are repeated, so that every task weighs the same."""
    each = math.lcm(*(own.shape[-1] for own in scores))
    return np.concatenate([own.repeat(each // own.shape[-1], axis=-1) for own in scores], axis=-1)


def _task_means(scores: Scores) -> np.ndarray:
    return np.stack([own.mean(axis=-1) for own in scores], axis=-1)


def iqm(scores: Scores) -> np.ndarray:
    """The mean of all runs, without the lowest and the highest quarter."""
    ordered = np.sort(_pooled(scores), axis=-1)
    cut = ordered.shape[-1] // 4
    return ordered[..., cut : ordered.shape[-1] - cut].mean(axis=-1)


def mean(scores: Scores) -> np.ndarray:
    return _task_means(scores).mean(axis=-1)


def median(scores: Scores) -> np.ndarray:
    return np.median(_task_means(scores), axis=-1)


def optimality_gap(scores: Scores) -> np.ndarray:
    return 1 - mean([np.minimum(own, 1) for own in scores])


AGGREGATES = {"IQM": iqm, "mean": mean, "median": median, "optimality gap": optimality_gap}


def profile(scores: Scores, thresholds: np.ndarray) -> np.ndarray:
    """[..., threshold]: the share of runs that score above it, as a mean over the tasks."""
    return np.mean([(own[..., None] > thresholds).mean(axis=-2) for own in scores], axis=0)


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
    if all(len(own) == 1 for scores in methods for own in scores):
        return np.array([estimate, estimate * np.nan, estimate * np.nan])
    drawn = [[rng.choice(np.sort(own), (RESAMPLES, len(own))) for own in scores] for scores in methods]
    return np.array([estimate, *np.percentile(statistic(*drawn), [2.5, 97.5], axis=0)])
