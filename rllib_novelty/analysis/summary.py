"""The table that ends a study."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from rllib_novelty.analysis.run import Run


def summarise(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each scheme, and for each value of any other setting that varies. Only seeds are averaged."""
    settings = [run.config.settings() for run in runs]
    keys = [
        key
        for key in (settings[0] if runs else ())
        if key == "scheme" or (key != "seed" and len({own[key] for own in settings}) > 1)
    ]
    groups: dict[tuple, list[Run]] = defaultdict(list)
    for run, own in zip(runs, settings, strict=True):
        groups[tuple(own[key] for key in keys)].append(run)
    return pd.DataFrame(
        dict(zip(keys, ("null" if value is None else value for value in values), strict=True))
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
