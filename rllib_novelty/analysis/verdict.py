"""The report's first sentences: which method is ahead, by how much, and how surely."""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import scipy

from rllib_novelty.analysis.reading.group import Group, panels
from rllib_novelty.analysis.statistics.aggregates import Scores, iqm, normalised_scores, with_interval
from rllib_novelty.analysis.statistics.seeds import median_steps
from rllib_novelty.analysis.tables.digits import in_short, three_digit_decimals
from rllib_novelty.analysis.tables.overview import FEWEST_SEEDS


class Lead(NamedTuple):
    """Of one method over another, with the ends of its 95% interval."""

    size: float
    low: float
    high: float


def _lead(one: Scores, other: Scores) -> Lead:
    """On one task, of the mean, by Welch's t-test. On several, of the IQM, by a stratified bootstrap."""
    if len(one) > 1:
        return Lead(*with_interval(lambda ones, others: iqm(ones) - iqm(others), one, other))
    size = one[0].mean() - other[0].mean()
    if not (one[0].std() or other[0].std()):
        return Lead(size, size, size)
    with warnings.catch_warnings(action="ignore"):  # that all seeds of one method are equal
        return Lead(size, *scipy.stats.ttest_ind(one[0], other[0], equal_var=False).confidence_interval())


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _soonest(groups: Sequence[Group], level: Sequence[str]) -> str:
    """Among methods that end level on one task."""
    medians = sorted((median_steps(group.scored), group.label) for group in groups if group.label in level)
    (first, name), (second, other) = medians[:2]
    if first == second or math.isinf(second):
        return ""
    return (
        f" The median seed of {name} solves the task after {in_short(first)} steps, and that of {other} after "
        f"{in_short(second)}."
    )


def verdict(groups: Sequence[Group]) -> str:
    """`groups` have one panel for each task."""
    if len(panels(groups)) == 1:
        scores = {group.label: [group.scores()] for group in groups if len(group.scores())}
    else:
        scores = normalised_scores(groups)
    if not scores:
        return "No method has a score on every task, so none can be said to be ahead."
    tasks = len(next(iter(scores.values())))
    measure = (
        "mean return" if len(panels(groups)) == 1 else "mean normalised score on the one task that has a scale"
    )
    measure = f"interquartile mean (IQM) of normalised scores over {tasks} tasks" if tasks > 1 else measure
    means = {label: float(iqm(own) if tasks > 1 else own[0].mean()) for label, own in scores.items()}
    best, *others = sorted(means, key=means.__getitem__, reverse=True)
    decimals = three_digit_decimals(max(map(abs, means.values())), 0)

    def shown(value: float) -> str:
        return f"{value:z.{decimals}f}"

    if not others:
        return f"There is one method, {best}. Its {measure} is {shown(means[best])}."
    second = others[0]
    figures = f"The {measure} is {shown(means[best])} against {shown(means[second])}"
    counts = {label: min(map(len, own)) for label, own in scores.items()}
    if few := [label for label in (best, second) if counts[label] < FEWEST_SEEDS]:
        seeds = min(counts[label] for label in few)
        order = f"{best} is ahead of" if means[best] > means[second] else f"{best} is level with"
        return (
            f"{order} {second} in these runs, but {seeds} seed{'s' * (seeds > 1)} cannot tell that from luck. "
            f"{figures}. {_listed(few)} would need {FEWEST_SEEDS} seeds or more."
        )
    lead = _lead(scores[best], scores[second])
    figures += f": a lead of {shown(lead.size)}, with a 95% interval of {shown(lead.low)} to {shown(lead.high)}."
    if lead.low > 0:
        return f"{best} is ahead{', and next is' if others[1:] else ' of'} {second}. {figures}"
    has_seeds = [label for label in others if counts[label] >= FEWEST_SEEDS]
    behind = [label for label in has_seeds if _lead(scores[best], scores[label]).low > 0]
    ahead = f" {best} is ahead of {_listed(behind)}." if behind else ""
    soonest = _soonest(groups, (best, second)) if len(panels(groups)) == 1 else ""
    return f"The seeds cannot tell {best} from {second}. {figures}{ahead}{soonest}"
