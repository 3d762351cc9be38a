"""The tables that set our standard baselines beside other people's code, and beside published scores."""

from typing import Any

import pandas as pd

from rllib_novelty.analysis.reading.group import Group
from rllib_novelty.analysis.reading.grouping import group_runs
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.analysis.tables.digits import in_short
from scores import listed, logged, shipped_groups, shown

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
# Returns on 2s-8x8-3p-2f-coop after 10M steps, read off images/multiple_plot.jpg in its repository.
PUBLISHED_ON_FORAGING = {"MAPPO": 0.59, "QMIX": 0.90, "QPLEX": 0.62, "source": "PyMARLzoo+"}


def calibration_table() -> pd.DataFrame:
    from calibration import RECIPES, TASKS

    runs = logged("calibration", "task", "recipe")
    return pd.DataFrame(
        {"Task": task, "Recipe": recipe, "Steps": in_short(steps), "Ours": runs["ours"][task, recipe]}
        | {"Theirs": runs["theirs"][task, recipe], "Their code": reference}
        for task in TASKS
        for recipe, (reference, steps) in RECIPES.items()
        if (task, recipe) in runs.index
    )


def _beside(group: Group, column: str, published: dict[str, Any]) -> dict[str, str]:
    return {
        "Task": group.title,
        "Method": group.label,
        "Ours": listed(group.scores(column)),
        "Published": shown(published[group.label]),
        "By": published["source"],
    }


def published_table(blocks: dict[str, list[Run]]) -> pd.DataFrame:
    foraging = [
        group for name, runs in blocks.items() if name.startswith("calibration") for group in group_runs(runs)
    ]
    battles = shipped_groups(PUBLISHED_ON_SMAX)
    return pd.DataFrame(
        [_beside(group, "success_rate", PUBLISHED_ON_SMAX[group.title]) for group in battles]
        + [_beside(group, "return_mean", PUBLISHED_ON_FORAGING) for group in foraging]
    )
