"""The tables and the figure of the other learners, and of the published methods."""

from collections import defaultdict
from pathlib import Path

import matplotlib
import pandas as pd

from hard_tasks import by_seed, by_task, mean_and_range
from rllib_novelty.analysis.figures import curves
from rllib_novelty.analysis.figures.sheets import STYLE
from rllib_novelty.analysis.reading.grouping import group_runs
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.analysis.tables.digits import in_short

EFFECTS = {"eoi": "EOI", "laies": "LAIES", "cds": "CDS", "maven": "MAVEN", "simhash": "SimHash"}


def by_variant(runs: list[Run]) -> dict[str, list[Run]]:
    variants = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.place("variant"), run.config.seed)):
        variants[run.variant].append(run)
    return variants


def effects_table(blocks: dict[str, list[Run]]) -> pd.DataFrame:
    rows = []
    for name, method in EFFECTS.items():
        first, variants = blocks[f"effect-{name}"][0], by_variant(blocks[f"effect-{name}"])
        scores = {variant: by_seed(runs) for variant, runs in variants.items()}
        rows.append({"Method": method, "Task": first.task_name, "Steps": in_short(first.config.steps)} | scores)
    return pd.DataFrame(rows)


def baselines_table(runs: list[Run]) -> pd.DataFrame:
    """The time is that of each task's fastest seed, since other work sometimes shared the core."""
    rows = []
    for variant, of_variant in by_variant(runs).items():
        tasks = by_task(of_variant)
        minutes = sum(min(run.core_minutes[-1] for run in own) for own in tasks.values())
        scores = {task: mean_and_range(own) for task, own in tasks.items()}
        rows.append({"Method": variant} | scores | {"Core-minutes for one seed of all three": f"{minutes:.1f}"})
    return pd.DataFrame(rows)


def qmix_table(runs: list[Run]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Task": task,
            "Steps": in_short(own[0].config.steps),
            "Greedy wins, by seed": ", ".join(f"{run.score('greedy_success_rate'):.0%}" for run in own),
            "Core-minutes, fastest seed": f"{min(run.core_minutes[-1] for run in own):.1f}",
        }
        for task, own in by_task(runs).items()
    )


def draw(runs: list[Run], path: Path) -> None:
    """As the report draws it."""
    with matplotlib.rc_context(STYLE):
        (figure,) = curves.returns(group_runs(runs), curves.Drawing(smooth=5, width=6.75))
        figure.savefig(path, dpi=150)
