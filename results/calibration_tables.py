"""The tables that set our standard baselines beside other people's code, and beside published scores."""

import pandas as pd

from rllib_novelty.analysis.tables.digits import in_short
from scores import logged, shipped_groups, shown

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
