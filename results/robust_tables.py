"""The tables and figures of the shipped runs, the ablations, the calibration, and the published methods."""

from collections.abc import Container
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd

from archive import HERE
from rllib_novelty.analysis.figures import curves
from rllib_novelty.analysis.figures.sheets import STYLE, looks_of
from rllib_novelty.analysis.reading.group import Group, methods_by_task, panels
from rllib_novelty.analysis.reading.grouping import group_runs
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.analysis.reading.shipped import shipped_runs
from rllib_novelty.analysis.statistics.aggregates import RESAMPLES, Scores, iqm, normalised_scores
from rllib_novelty.analysis.tables.digits import in_short
from rllib_novelty.planning.outline import read_outline

OURS, ON_POLICY = "Robust", {"Robust", "No bonus", "SimHash", "EOI", "LAIES", "IPPO", "MAPPO", "HAPPO"}
EFFECTS = {
    "simhash": "SimHash",
    "eoi": "EOI, the paper's",
    "improved-eoi": "EOI, improved",
    "laies": "LAIES",
    "maven": "MAVEN",
    "cds": "CDS",
}
# Win rates after 10M steps. Mava's are read off the figures in its docs, and JaxMARL's are from its paper.
PUBLISHED_ON_SMAX = {
    "3s5z": {"IPPO": 1.00, "MAPPO": 0.97, "source": "Mava"},
    "5m_vs_6m": {"IPPO": 0.06, "MAPPO": 0.09, "source": "Mava"},
    "10m_vs_11m": {"IPPO": 0.31, "MAPPO": 0.67, "source": "Mava"},
    "3s5z_vs_3s6z": {"IPPO": 0.70, "MAPPO": 0.76, "source": "Mava"},
    "3s_vs_5z": {"IPPO": 0.99, "MAPPO": 0.93, "source": "Mava"},
    "6h_vs_8z": {"IPPO": 0.99, "MAPPO": 0.99, "source": "Mava"},
    "smacv2_5_units": {"IPPO": 0.63, "MAPPO": 0.82, "source": "JaxMARL"},
    "smacv2_10_units": {"IPPO": 0.34, "MAPPO": 0.77, "source": "JaxMARL"},
}
HARD = list(read_outline("hard", None, None).tasks)


def shown(score: float) -> str:
    return f"{score:.2f}" if abs(score) < 2 else f"{score:.1f}" if abs(score) < 100 else f"{score:,.0f}"


def _scores(group: Group) -> np.ndarray:
    """The return, as a share of the goal's where that is all there is to earn. On a battle that is the win rate."""
    task = group.runs[0].task
    return group.scores("return_mean") / (task.goal_reward if task.goal_reward and not task.score_range else 1)


def _by_seed(group: Group) -> str:
    return ", ".join(map(shown, _scores(group)))


@cache
def _shipped() -> list[Run]:
    """Unpacked once, for all the tables and the figure."""
    return shipped_runs()


def shipped_groups(tasks: Container[str]) -> list[Group]:
    return methods_by_task(group_runs([run for run in _shipped() if run.task_name in tasks]))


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
        best = max(others, key=lambda group: _scores(group).mean())
        rows.append(
            {
                "Task": task,
                "Steps": in_short(ours.step),
                "Robust": shown(_scores(ours).mean()),
                "Best other method": f"{shown(_scores(best).mean())}, {best.label}",
                "Seeds of each": f"{len(ours.runs)} and {len(best.runs)}",
            }
        )
    return pd.DataFrame(rows)


def methods_table(groups: list[Group]) -> pd.DataFrame:
    """A column for each method. A cell has the mean score, and the number of seeds."""
    rows = [
        {"Task": task} | {group.label: f"{shown(_scores(group).mean())} ({len(group.runs)})" for group in panel}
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
            "Score, by seed": _by_seed(group),
        }
        for group in groups
    )


def effects_table(blocks: dict[str, list[Run]]) -> pd.DataFrame:
    from eoi_authors import STEPS

    rows = []
    for name, method in EFFECTS.items():
        if groups := blocks.get(f"effect-{name}") and group_runs(blocks[f"effect-{name}"]):
            about = {"Method": method, "Task": groups[0].title, "Steps": in_short(groups[0].step)}
            rows.append(about | {group.label: _by_seed(group) for group in groups})
    about = {"Method": "EOI, improved, by its authors' code", "Task": "Pac-Men", "Steps": in_short(STEPS)}
    return pd.DataFrame([*rows, about | dict(_logged("eoi_authors", "variant")["score"])])


def _logged(name: str, *keys: str) -> pd.DataFrame:
    """A script's log, with one row for each value of `keys`. A cell lists its seeds' scores."""
    runs = pd.read_json(HERE / f"{name}.jsonl", lines=True, precise_float=True).sort_values("seed")
    return runs.groupby(list(keys)).agg(lambda scores: ", ".join(map(shown, scores)))


def parts_table() -> pd.DataFrame:
    from parts import CONTROLS, TASKS

    table = (
        _logged("parts", "control", "task")["score"].unstack().reindex(index=list(CONTROLS), columns=list(TASKS))
    )
    return table.fillna("").rename_axis(index="With", columns=None).reset_index()


def calibration_table() -> pd.DataFrame:
    from calibration import RECIPES, TASKS

    runs = _logged("calibration", "task", "recipe")
    return pd.DataFrame(
        {"Task": task, "Recipe": recipe, "Steps": in_short(steps), "Ours": runs["ours"][task, recipe]}
        | {"Theirs": runs["theirs"][task, recipe], "Their code": reference}
        for task in TASKS
        for recipe, (reference, steps) in RECIPES.items()
        if (task, recipe) in runs.index
    )


def smax_table() -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Scenario": group.title,
            "Method": group.label,
            "Ours": ", ".join(map(shown, group.scores("success_rate"))),
            "Published": shown(PUBLISHED_ON_SMAX[group.title][group.label]),
            "By": PUBLISHED_ON_SMAX[group.title]["source"],
        }
        for group in shipped_groups(PUBLISHED_ON_SMAX)
    )


def draw(groups: list[Group], path: Path) -> None:
    """As the report draws it."""
    drawing = curves.Drawing(smooth=5, width=6.75, looks=looks_of([group.label for group in groups]))
    with matplotlib.rc_context(STYLE):
        (figure,) = curves.returns(groups, drawing)
        figure.savefig(path, dpi=150)
