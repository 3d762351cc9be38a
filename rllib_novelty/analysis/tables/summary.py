"""The table that ends a study."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from rllib_novelty.analysis.reading.group import Group, episodes_behind
from rllib_novelty.analysis.reading.grouping import group_runs
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.config.publishing import public_settings


def as_cell(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else json.dumps(value)


def _figures(group: Group) -> dict[str, Any]:
    """The same as the report's."""
    return {
        "seeds": len(group.runs),
        "finished": len(group.finished),
        "compared_at": group.real_step,
        "source": group.source,
        "solved": sum(run.solved_at is not None for run in group.scored),
        "solved_at": [run.solved_at for run in group.scored],
        "final_success": pd.Series(group.scores("success_rate")).mean(),
        "final_return": pd.Series(group.scores()).mean(),
        "episodes": episodes_behind([group]),
        "notes": "; ".join([*(f"{key} is unused" for key in sorted(group.unused)), *group.notes]),
    }


def summarise(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each scheme, and for each value of any other setting that varies. Only seeds are averaged."""
    if not runs:
        return pd.DataFrame()
    place_in_grid = {id(run.config): index for index, run in enumerate(runs)}

    def place(group: Group) -> tuple[float, ...]:
        return min((run.place("task"), run.place("variant"), place_in_grid[id(run.config)]) for run in group.runs)

    groups = sorted(group_runs(runs), key=place)
    settings = public_settings([group.runs[0].config for group in groups])
    for group, shown in zip(groups, settings, strict=True):
        shown.update(task=group.settings.get("task"), variant=group.runs[0].variant, env=group.settings["env"])
    keys = [key for key in groups[0].named_by if len({repr(shown[key]) for shown in settings}) > 1]
    if any(run.variant for run in runs):
        keys = ["variant", *(key for key in keys if key != "variant")]
    else:
        keys = [key for key in settings[0] | dict.fromkeys(keys) if key == "scheme" or key in keys]
    if any(run.task_name for run in runs):
        keys = ["task", *(key for key in keys if key != "task")]
    return pd.DataFrame(
        {key: as_cell(shown[key]) for key in keys} | _figures(group)
        for group, shown in zip(groups, settings, strict=True)
    )
