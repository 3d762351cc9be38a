"""The report's tables of each task. A number that cannot be had, such as the interval of one seed, is NaN."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rllib_novelty.analysis.diagnosis import stages
from rllib_novelty.analysis.reading.group import Group, episodes_behind, panels, versions_of
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.analysis.statistics import aggregates, seeds
from rllib_novelty.analysis.tables.digits import steps_formatter


def _setting(group: Group) -> dict[str, Any]:
    return {key: group.settings[key] for key in group.panel_keys}


def _named(group: Group) -> dict[str, Any]:
    """A variant's name says all, and any other group's scheme is worth a column."""
    keys = (
        group.named_by
        if "variant" in group.named_by and "scheme" not in group.compared
        else (*group.named_by, "scheme")
    )
    return {key: group.cell(key) for key in keys}


def _solved_at(run: Run, text: Callable[[float], str]) -> str:
    if not run.judged:
        return "-"
    return text(run.solved_at) if run.solved_at else f">{text(run.env_steps)}"


def _steps_formatter(groups: Sequence[Group]) -> Callable[[float], str]:
    return steps_formatter([run.solved_at for group in groups for run in group.runs if run.solved_at])


def results(groups: Sequence[Group]) -> pd.DataFrame:
    rows, text = [], _steps_formatter(groups)
    for group in groups:
        returns, median = group.scores(), seeds.median_steps(group.scored)
        terms = {
            "seeds": len(group.scored),
            "left out": len(group.runs) - len(group.scored),
            "step": group.real_step,
            "solved": sum(run.solved_at is not None for run in group.scored) if group.judged else "-",
            "return of": group.source,
            "episodes": episodes_behind([group]),
        }
        iqm = aggregates.with_interval(aggregates.iqm, [returns]) if len(returns) else [math.nan] * 3
        numbers = (*map(float, seeds.mean_and_margin(returns)), *iqm)
        headings = "final return", "95% margin", "IQM", "IQM low", "IQM high"
        without_median = "unsolved" if group.judged and group.scored else "-"
        steps = {
            "median steps": text(median) if math.isfinite(median) else without_median,
            "steps to 90%, by seed": " ".join(_solved_at(run, text) for run in group.scored),
            "core-minutes": pd.Series([run.core_minutes[-1] for run in group.scored], dtype=float).mean(),
        }
        rows.append(_named(group) | terms | dict(zip(headings, numbers, strict=True)) | steps)
    notes = {"notes": ["; ".join(group.notes) for group in groups]}
    return pd.DataFrame(rows).assign(**notes if any(notes["notes"]) else {})


def _values(group: Group) -> str:
    return group.shipped or ", ".join(map(group.cell, group.compared))


def comparisons(groups: Sequence[Group]) -> pd.DataFrame:
    return pd.DataFrame(
        _setting(one)
        | {
            ", ".join(key for key in one.compared if all(key in own.compared for own in panel)): _values(one),
            "against": _values(other),
            "P(higher return)": float(aggregates.improvement([one.scores()], [other.scores()])),
            "P(solved sooner)": seeds.chance_to_be_sooner(one.scored, other.scored) if one.judged else math.nan,
        }
        for panel in panels(group for group in groups if len(group.scores())).values()
        for other, one in itertools.combinations(panel, 2)
    )


def funnel(groups: Sequence[Group]) -> pd.DataFrame:
    rows = []
    for group in groups:
        for column, name in (
            stages(group.runs[0]).items() if group.judged and group.scored and not group.shipped else ()
        ):
            first = "first_success" if column == "success_rate" else column.replace("hit_rate", "first_hit")
            hits = [np.nanmin(run.values(first), initial=math.inf) for run in group.scored]
            numbers = {
                "stage": name,
                "final hit rate": pd.Series([run.final(column) for run in group.scored]).mean(),
                "episode of first hit, by seed": " ".join(
                    f"{hit:.0f}" if hit < math.inf else "never" for hit in hits
                ),
            }
            rows.append(_named(group) | numbers)
    return pd.DataFrame(rows)


def beta(groups: Sequence[Group]) -> pd.DataFrame:
    rows = []
    for group in groups:
        if fits := [found[0] for run in group.scored if (found := seeds.steepest_fit(run))]:
            mean, margin = map(float, seeds.mean_and_margin(np.array([fit.beta for fit in fits])))
            span = f"{min(fit.first for fit in fits)}-{max(fit.last for fit in fits)}"
            rows.append(
                _named(group) | {"seeds": len(fits), "beta": mean, "95% margin": margin, "iterations": span}
            )
    return pd.DataFrame(rows)


def settings(groups: Sequence[Group]) -> pd.DataFrame:
    return pd.DataFrame({key: group.cell(key) for key in group.settings} for group in groups)


def runs(groups: Sequence[Group]) -> pd.DataFrame:
    text = _steps_formatter(groups)
    return pd.DataFrame(
        _named(group)
        | {
            "seed": run.config.seed,
            "folder": run.name,
            "status": run.status + (f": {run.error.splitlines()[-1]}" if run.error else ""),
            "steps run": run.env_steps,
            "steps to 90%": _solved_at(run, text),
            "final success": run.score("success_rate", greedy=group.greedy),
            "final return": run.score(greedy=group.greedy),
            "return of": replace(group, evaluated=run.ends_with_evaluation).source,
            "code version": " ".join(versions_of([run])),
        }
        for group in groups
        for run in group.runs
    )
