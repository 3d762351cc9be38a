"""The table for a paper, both ways round."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import scipy

from rllib_novelty.analysis.reading.group import Group, episodes_behind, panels, sources_of
from rllib_novelty.analysis.statistics.aggregates import iqm, normalised_scores, with_interval
from rllib_novelty.analysis.tables.digits import in_short, span_of, three_digit_decimals
from rllib_novelty.analysis.tables.formats import Bold

SIGNIFICANCE, FEWEST_SEEDS = 0.05, 3
SEEDS, EPISODES, STEP, SOURCE = "seeds", "episodes a seed", "compared at step", "scored by"
BOLD_RULE = (
    "The best mean is in bold, and so are those after it in the ranking, down to the first that Welch's t-test at "
    "5% tells from the best. For the IQM, that is the first whose interval does not meet the best one's. Nothing "
    "is bold in a column where a method has fewer than three seeds, or where more than half of the methods would "
    "be."
)

Column = dict[str, str]  # a cell for each method, then for `SEEDS`, `EPISODES` and `STEP`


def is_level(returns: np.ndarray, best: np.ndarray) -> bool:
    """Whether Welch's t-test cannot tell the two apart. Where it cannot be made, they must be equal."""
    if min(len(returns), len(best)) < 2 or not (np.ptp(returns) or np.ptp(best)):
        return bool(np.isclose(returns.mean(), best.mean(), rtol=1e-9, atol=0))
    summaries = [number for seeds in (returns, best) for number in (seeds.mean(), seeds.std(ddof=1), len(seeds))]
    return bool(scipy.stats.ttest_ind_from_stats(*summaries, equal_var=False).pvalue >= SIGNIFICANCE)


def _leaders(means: dict[str, float], seeds: int, is_like_the_best: Callable[[str, str], bool]) -> set[str]:
    """The best methods, down to the first that is behind. None with too few seeds, or if that is most of them."""
    ranked = sorted(means, key=means.__getitem__, reverse=True)
    leaders = set(itertools.takewhile(lambda label: is_like_the_best(label, ranked[0]), ranked))
    return leaders if seeds >= FEWEST_SEEDS and 2 * len(leaders) <= len(ranked) else set()


def _task_column(panel: list[Group], in_wins: bool = False) -> Column:
    """Each method's mean return or its wins in %, with the standard error."""
    returns = {group.label: 100 * group.scores("success_rate") if in_wins else group.scores() for group in panel}
    largest = max(np.abs(seeds).max() for seeds in returns.values())
    means = {label: seeds.mean() for label, seeds in returns.items()}
    leaders = _leaders(
        means, min(map(len, returns.values())), lambda one, best: is_level(returns[one], returns[best])
    )
    decimals, column = 0 if in_wins else three_digit_decimals(largest, 1), {}
    for label, seeds in returns.items():
        error = f" ± {seeds.std(ddof=1) / len(seeds) ** 0.5:.{decimals}f}" if len(seeds) > 1 else ""
        text = f"{seeds.mean():.{decimals}f}{error}"
        column[label] = Bold(text) if label in leaders else text
    counts, steps = sorted(map(len, returns.values())), sorted(group.real_step for group in panel)
    terms = {SEEDS: span_of(list(map(str, counts))), STEP: span_of(list(map(in_short, steps)))}
    return column | terms | {EPISODES: episodes_behind(panel)}


def _iqm_column(groups: Sequence[Group]) -> Column:
    """Level with the best are those whose interval meets its interval."""
    scores = normalised_scores(groups)
    intervals = {label: with_interval(iqm, by_task) for label, by_task in scores.items()}
    seeds = min((len(runs) for by_task in scores.values() for runs in by_task), default=0)
    estimates = {label: interval[0] for label, interval in intervals.items()}
    leaders = _leaders(estimates, seeds, lambda one, best: intervals[one][2] >= intervals[best][1])
    column = {}
    for label, (estimate, low, high) in intervals.items():
        text = f"{estimate:.2f}" + ("" if np.isnan(low) else f" [{low:.2f}, {high:.2f}]")
        column[label] = Bold(text) if label in leaders else text
    return column


def _columns(groups: Sequence[Group]) -> tuple[list[str], dict[str, Column]]:
    """The methods, and each task's column by its title."""
    scored = [group for group in groups if len(group.scores())]
    columns = {title: _task_column(panel) for title, panel in panels(scored).items()}
    across = _iqm_column(groups)
    return list(dict.fromkeys(group.label for group in scored)), columns | ({"IQM": across} if across else {})


def _about(methods: list[str], groups: Sequence[Group]) -> dict[str, Column]:
    """How each method is scored, and whatever a reader must know of its runs."""
    of_method = {method: [group for group in groups if group.label == method] for method in methods}
    has_tasks = len(panels(groups)) > 1
    notes = {
        method: "; ".join(f"{group.title}: " * has_tasks + ", ".join(group.notes) for group in own if group.notes)
        for method, own in of_method.items()
    }
    sources = {method: sources_of(group for group in own if group.scored) for method, own in of_method.items()}
    return {SOURCE: sources} | ({"notes": notes} if any(notes.values()) else {})


def overview_table(groups: Sequence[Group]) -> pd.DataFrame:
    """A row for each method, and a column for each task."""
    methods, columns = _columns(groups)
    names, columns = [*methods, SEEDS, STEP, EPISODES] if methods else [], columns | _about(methods, groups)
    rows = [[name, *(column.get(name) or "-" for column in columns.values())] for name in names]
    return pd.DataFrame(rows, columns=["method", *columns], dtype=object)


def overview_by_task_table(groups: Sequence[Group]) -> pd.DataFrame:
    """A row for each task, for where tasks outnumber methods."""
    methods, columns = _columns(groups)
    names, columns = [*methods, STEP, SEEDS, EPISODES], columns | _about(methods, groups) if methods else {}
    rows = [[title, *(column.get(name) or "-" for name in names)] for title, column in columns.items()]
    return pd.DataFrame(rows, columns=["task", *names], dtype=object)


def wins_table(groups: Sequence[Group]) -> pd.DataFrame:
    """A row for each task whose episodes can be won."""
    judged = [group for group in groups if len(group.scores("success_rate"))]
    methods = list(dict.fromkeys(group.label for group in judged))
    columns = {title: _task_column(panel, in_wins=True) for title, panel in panels(judged).items()}
    rows = [[title, *(column.get(name, "-") for name in methods)] for title, column in columns.items()]
    return pd.DataFrame(rows, columns=["task", *methods], dtype=object)
