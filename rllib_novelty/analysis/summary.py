"""The table that ends a study."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from rllib_novelty.analysis.grouping import group_runs
from rllib_novelty.analysis.run import Run
from rllib_novelty.config.schema import HARDWARE


def as_cell(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else json.dumps(value)


def summarise(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each scheme, and for each value of any other setting that varies. Only seeds are averaged."""
    place = {run: index for index, run in enumerate(runs)}
    groups = group_runs(runs) if runs else []
    grouped = [sorted(group.runs, key=place.__getitem__) for group in groups]
    grouped.sort(key=lambda group: (group[0].variant_place, place[group[0]]))
    settings = [group[0].config.settings() for group in grouped]
    if any(run.variant for run in runs):
        task_of = {run: group.settings["env"] for group in groups for run in group.runs}  # without its folder
        keys = [key for key in groups[0].named_by if key != "variant" and _varies(key, settings)]
        named = [
            own | {"variant": group[0].variant, "env": task_of[group[0]]}
            for group, own in zip(grouped, settings, strict=True)
        ]
        return _table(["variant", *keys], named, grouped)
    keys = [
        key
        for key in dict.fromkeys(key for own in settings for key in own)
        if key == "scheme" or (key not in ("seed", *HARDWARE) and _varies(key, settings))
    ]
    return _table(keys, settings, grouped)


def _varies(key: str, settings: Sequence[dict[str, Any]]) -> bool:
    return len({repr(own.get(key)) for own in settings}) > 1


def _table(keys: list[str], settings: Sequence[dict[str, Any]], grouped: list[list[Run]]) -> pd.DataFrame:
    return pd.DataFrame(
        {key: as_cell(own.get(key)) for key in keys}
        | {
            "seeds": len(group),
            "finished": sum(run.status == "finished" for run in group),
            "solved": sum(run.solved_at is not None for run in group),
            "solved_at": [run.solved_at for run in group],
            "final_success": pd.Series([run.final("success_rate") for run in group]).mean(),
            "final_return": pd.Series([run.final("return_mean") for run in group]).mean(),
        }
        for own, group in zip(settings, grouped, strict=True)
    )
