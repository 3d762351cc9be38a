"""The tables and the figure of the shipped runs on the hard tasks."""

from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd

from rllib_novelty.analysis.figures import curves
from rllib_novelty.analysis.figures.sheets import STYLE, looks_of
from rllib_novelty.analysis.reading.group import Group, panels
from rllib_novelty.analysis.statistics.aggregates import RESAMPLES, Scores, iqm, normalised_scores
from rllib_novelty.analysis.tables.digits import in_short
from rllib_novelty.planning.outline import read_outline
from scores import by_seed, final_scores, shown

OURS, ON_POLICY = "Robust", {"Robust", "No bonus", "SimHash", "EOI", "LAIES", "IPPO", "MAPPO", "HAPPO"}
HARD = list(read_outline("hard", None, None).tasks)


def _normalised(groups: list[Group]) -> dict[str, Scores]:
    """Of the on-policy methods, on the tasks that have them all."""
    whole = [panel for panel in panels(groups).values() if {group.label for group in panel} >= ON_POLICY]
    return normalised_scores([group for panel in whole for group in panel if group.label in ON_POLICY])


def lead_interval(ours: Scores, other: Scores) -> np.ndarray:
    """The 95% bootstrap interval of the lead in IQM. The tasks are drawn anew, and then each drawn task's seeds.

    The report draws only the seeds. That is narrower, and takes a score from a single seed for certain.
    """
    rng = np.random.default_rng(0)

    def drawn(scores: Scores, tasks: np.ndarray) -> np.ndarray:
        return iqm([rng.choice(scores[task], len(scores[task])) for task in tasks])

    draws = rng.integers(len(ours), size=(RESAMPLES, len(ours)))
    return np.percentile([drawn(ours, tasks) - drawn(other, tasks) for tasks in draws], [2.5, 97.5])


def aggregate(groups: list[Group]) -> str:
    others = _normalised(groups)
    ours = others.pop(OURS)
    best = max(others, key=lambda label: float(iqm(others[label])))
    (low, high), first, second = lead_interval(ours, others[best]), iqm(ours), iqm(others[best])
    tasks = f"all {len(HARD)}" if len(ours) == len(HARD) else f"{len(ours)} of the {len(HARD)}"
    return (
        f"Over {tasks} hard tasks, the robust recipe's interquartile mean (IQM) of normalised scores is "
        f"{first:.2f}. The best of {len(others)} other on-policy methods is {best}, with {second:.2f}. "
        f"That is a lead of {first - second:.2f}, with a 95% interval of {low:.2f} to {high:.2f}.\n"
    )


def headline_table(groups: list[Group]) -> pd.DataFrame:
    rows = []
    for task, panel in panels(groups).items():
        ours, others = panel[0], [group for group in panel if group.label != OURS]
        best = max(others, key=lambda group: final_scores(group).mean())
        rows.append(
            {
                "Task": task,
                "Steps": in_short(ours.step),
                "Robust": shown(final_scores(ours).mean()),
                "Best other method": f"{shown(final_scores(best).mean())}, {best.label}",
                "Seeds of each": f"{len(ours.runs)} and {len(best.runs)}",
            }
        )
    return pd.DataFrame(rows)


def methods_table(groups: list[Group]) -> pd.DataFrame:
    """A column for each method. A cell has the mean score, and the number of seeds."""
    rows = [
        {"Task": task}
        | {group.label: f"{shown(final_scores(group).mean())} ({len(group.runs)})" for group in panel}
        for task, panel in panels(groups).items()
    ]
    overall = {label: f"{iqm(scores):.2f}" for label, scores in _normalised(groups).items()}
    return pd.DataFrame([*rows, {"Task": "IQM of normalised scores"} | overall]).fillna("")


def seeds_table(groups: list[Group]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Task": group.title,
            "Method": group.label,
            "Steps": in_short(group.step),
            "Score, by seed": by_seed(group),
        }
        for group in groups
    )


def draw(groups: list[Group], path: Path) -> None:
    """As the report draws it."""
    drawing = curves.Drawing(smooth=5, width=6.75, looks=looks_of([group.label for group in groups]))
    with matplotlib.rc_context(STYLE):
        (figure,) = curves.returns(groups, drawing)
        figure.savefig(path, dpi=150)
