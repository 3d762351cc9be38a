"""The report's tables across tasks."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rllib_novelty.analysis.reading.group import Group, episodes_behind, panels, sources_of
from rllib_novelty.analysis.statistics import aggregates
from rllib_novelty.analysis.statistics.aggregates import AGGREGATES, normalised_scores, with_interval

NO_SCALE = "nothing, so it is left out. Give the task a `score`"


def scores_table(groups: Sequence[Group]) -> pd.DataFrame:
    rows = []
    for title, panel in panels(groups).items():
        column, low, high, source = aggregates.scale_of(panel) or ("return_mean", np.nan, np.nan, NO_SCALE)
        metric = "success rate" if column == "success_rate" else "return"
        terms = {
            "task": title,
            "step": max(group.real_step for group in panel),
            "figure": f"{sources_of(panel)} {metric}",
            "episodes": episodes_behind(panel),
        }
        rows.append(terms | {"score 0": low, "score 1": high, "set by": source})
    return pd.DataFrame(rows)


def aggregate_table(groups: Sequence[Group]) -> pd.DataFrame:
    rows = []
    for label, scores in normalised_scores(groups).items():
        row: dict[str, Any] = {"method": label, "tasks": len(scores), "runs": sum(map(len, scores))}
        for name, statistic in AGGREGATES.items():
            row[name], row[f"{name} low"], row[f"{name} high"] = with_interval(statistic, scores).tolist()
        own = [group for group in groups if group.label == label]
        notes = dict.fromkeys(note for group in own for note in group.notes)
        rows.append(row | {"scored by": sources_of(own)} | ({"notes": "; ".join(notes)} if notes else {}))
    return pd.DataFrame(rows)


def improvement_table(groups: Sequence[Group]) -> pd.DataFrame:
    scores = normalised_scores(groups)
    rows = [
        (one, other, *with_interval(aggregates.improvement, scores[one], scores[other]).tolist())
        for one, other in itertools.combinations(scores, 2)
    ]
    return pd.DataFrame(rows, columns=["method", "against", "P(improvement)", "low", "high"])
