"""The table that ends a study."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from rllib_novelty.analysis.run import Run


def _cell(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else json.dumps(value)


def summarise(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each scheme, and for each value of any other setting that varies. Only seeds are averaged."""
    settings = [run.config.settings() for run in runs]
    keys = [
        key
        for key in dict.fromkeys(key for own in settings for key in own)
        if key == "scheme" or (key != "seed" and len({repr(own[key]) for own in settings}) > 1)
    ]
    groups: dict[tuple, list[Run]] = defaultdict(list)
    for run, own in zip(runs, settings, strict=True):
        groups[tuple(_cell(own[key]) for key in keys)].append(run)
    return pd.DataFrame(
        dict(zip(keys, values, strict=True))
        | {
            "seeds": len(group),
            "finished": sum(run.status == "finished" for run in group),
            "solved": sum(run.solved_at is not None for run in group),
            "solved_at": [run.solved_at for run in group],
            "final_success": pd.Series([run.final("success_rate") for run in group]).mean(),
            "final_return": pd.Series([run.final("return_mean") for run in group]).mean(),
        }
        for values, group in groups.items()
    )
