"""The report's tables. A figure that cannot be had, such as the interval of one seed, is NaN."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rllib_novelty.analysis import statistics
from rllib_novelty.analysis.diagnosis import stages, steps_text
from rllib_novelty.analysis.grouping import Group, panels
from rllib_novelty.analysis.run import Run


def _setting(group: Group) -> dict[str, Any]:
    return {key: group.settings[key] for key in group.named_by}


def _named(group: Group) -> dict[str, Any]:
    return _setting(group) | {"scheme": group.scheme}


def _solved_at(run: Run) -> str:
    if not run.task.judged:
        return "-"
    return steps_text(run.solved_at) if run.solved_at else f">{steps_text(run.env_steps)}"


def results(groups: Sequence[Group]) -> pd.DataFrame:
    rows = []
    for group in groups:
        returns, median = group.finals("return_mean"), statistics.median_steps(group.runs)
        judged = group.runs[0].task.judged
        counts = {
            "seeds": len(group.runs),
            "finished": sum(run.status == "finished" for run in group.runs),
            "solved": sum(run.solved_at is not None for run in group.runs) if judged else "-",
        }
        figures = (*map(float, statistics.mean_and_margin(returns)), *statistics.interquartile_mean(returns))
        steps = {
            "median steps": steps_text(median) if math.isfinite(median) else "unsolved" if judged else "-",
            "steps to 90%, by seed": " ".join(map(_solved_at, group.runs)),
        }
        headings = "final return", "95% margin", "IQM", "IQM low", "IQM high"
        rows.append(_named(group) | counts | dict(zip(headings, figures, strict=True)) | steps)
    return pd.DataFrame(rows)


def comparisons(groups: Sequence[Group]) -> pd.DataFrame:
    return pd.DataFrame(
        _setting(one)
        | {
            "scheme": one.scheme,
            "against": other.scheme,
            "P(higher return)": statistics.chance_to_beat(one.finals("return_mean"), other.finals("return_mean")),
            "P(solved sooner)": statistics.chance_to_be_sooner(one.runs, other.runs)
            if one.runs[0].task.judged
            else math.nan,
        }
        for panel in panels(groups).values()
        for other, one in itertools.combinations(panel, 2)
    )


def funnel(groups: Sequence[Group]) -> pd.DataFrame:
    rows = []
    for group in groups:
        for column, name in stages(group.runs[0]).items() if group.runs[0].task.judged else ():
            first = "first_success" if column == "success_rate" else column.replace("hit_rate", "first_hit")
            hits = [np.nanmin(run.values(first), initial=math.inf) for run in group.runs]
            figures = {
                "stage": name,
                "final hit rate": float(statistics.mean_and_margin(group.finals(column))[0]),
                "episode of first hit, by seed": " ".join(
                    f"{hit:.0f}" if hit < math.inf else "never" for hit in hits
                ),
            }
            rows.append(_named(group) | figures)
    return pd.DataFrame(rows)


def beta(groups: Sequence[Group]) -> pd.DataFrame:
    rows = []
    for group in groups:
        if fits := [found[0] for run in group.runs if (found := statistics.steepest_fit(run))]:
            mean, margin = map(float, statistics.mean_and_margin(np.array([fit.beta for fit in fits])))
            span = f"{min(fit.first for fit in fits)}-{max(fit.last for fit in fits)}"
            rows.append(
                _named(group) | {"seeds": len(fits), "beta": mean, "95% margin": margin, "iterations": span}
            )
    return pd.DataFrame(rows)


def settings(groups: Sequence[Group]) -> pd.DataFrame:
    return pd.DataFrame(panel[0].settings for panel in panels(groups).values())


def runs(groups: Sequence[Group]) -> pd.DataFrame:
    return pd.DataFrame(
        _named(group)
        | {
            "seed": run.config.seed,
            "folder": run.name,
            "status": run.status + (f": {run.error.splitlines()[-1]}" if run.error else ""),
            "steps run": run.env_steps,
            "steps to 90%": _solved_at(run),
            "final success": run.final("success_rate"),
            "final return": run.final("return_mean"),
        }
        for group in groups
        for run in group.runs
    )
