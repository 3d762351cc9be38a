"""The tables and figures of the shipped runs, the ablations, the calibration, and the published methods."""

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
from rllib_novelty.analysis.tables.digits import in_short
from rllib_novelty.analysis.verdict import verdict
from rllib_novelty.planning.outline import read_outline

OURS, ON_POLICY = "Robust", {"Robust", "No bonus", "SimHash", "EOI", "LAIES", "IPPO", "MAPPO", "HAPPO"}
EFFECTS = {"simhash": "SimHash", "eoi": "EOI", "laies": "LAIES", "maven": "MAVEN", "cds": "CDS"}
HARD = list(read_outline("hard", None, None).tasks)


def shown(score: float) -> str:
    return f"{score:.2f}" if abs(score) < 2 else f"{score:.1f}" if abs(score) < 100 else f"{score:,.0f}"


def _scores(group: Group) -> np.ndarray:
    """The return, as a share of the goal's where that is all there is to earn. On a battle that is the win rate."""
    task = group.runs[0].task
    return group.scores("return_mean") / (task.goal_reward if task.goal_reward and not task.score_range else 1)


def _by_seed(group: Group) -> str:
    return ", ".join(map(shown, _scores(group)))


def hard_groups() -> list[Group]:
    return methods_by_task(group_runs([run for run in shipped_runs() if run.task_name in HARD]))


def aggregate(groups: list[Group]) -> str:
    """Over the tasks that have every on-policy method."""
    whole = [panel for panel in panels(groups).values() if {group.label for group in panel} >= ON_POLICY]
    compared = [group for panel in whole for group in panel if group.label in ON_POLICY]
    return (
        f"Eight on-policy methods have all run on {len(whole)} of the {len(HARD)} hard tasks. {verdict(compared)}\n"
    )


def headline_table(groups: list[Group]) -> pd.DataFrame:
    rows = []
    for task, panel in panels(groups).items():
        ours, others = panel[0], [group for group in panel if group.label != OURS]
        best = max(others, key=lambda group: _scores(group).mean(), default=None)
        rows.append(
            {
                "Task": task,
                "Steps": in_short(ours.step),
                "Robust": shown(_scores(ours).mean()),
                "Best other method": f"{shown(_scores(best).mean())}, {best.label}" if best else "Not run",
                "Seeds of each": " and ".join(str(len(group.runs)) for group in (ours, best) if group),
                "Other methods run": len(others),
            }
        )
    return pd.DataFrame(rows)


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
    rows = []
    for name, method in EFFECTS.items():
        if groups := blocks.get(f"effect-{name}") and group_runs(blocks[f"effect-{name}"]):
            about = {"Method": method, "Task": groups[0].title, "Steps": in_short(groups[0].step)}
            rows.append(about | {group.label: _by_seed(group) for group in groups})
    return pd.DataFrame(rows)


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


def draw(groups: list[Group], path: Path) -> None:
    """As the report draws it."""
    drawing = curves.Drawing(smooth=5, width=6.75, looks=looks_of([group.label for group in groups]))
    with matplotlib.rc_context(STYLE):
        (figure,) = curves.returns(groups, drawing)
        figure.savefig(path, dpi=150)
