"""The report's figures across tasks."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rllib_novelty.analysis.figures.curves import Drawing
from rllib_novelty.analysis.figures.sheets import LINE, draw_line, sheets, wrapped
from rllib_novelty.analysis.reading.group import Group
from rllib_novelty.analysis.statistics import aggregates
from rllib_novelty.analysis.statistics.aggregates import AGGREGATES, normalised_scores, with_interval
from rllib_novelty.analysis.tables.across_tasks import improvement_table

MOST_PAIRS = 10  # in the figure. Past that, each method is set against the first alone


def _intervals(
    labels: list[str], columns: dict[str, np.ndarray], looks: list[Any], width: float, unit: str
) -> Figure:
    """A row for each label, and a plot for each of `columns` [label, estimate or low or high]."""
    labels = [wrapped(label, min(0.45 * width, 2.2), lines=4) for label in labels]
    row_height = 0.06 + LINE * (1 + max(label.count("\n") for label in labels))
    across = min(len(columns), 2 if width < 5.5 else 4)
    down = len(columns) // across
    figure = Figure((width, 0.2 + down * (0.35 + row_height * len(labels))), layout="constrained")
    figure.supxlabel(unit)
    for index, (title, rows) in enumerate(columns.items()):
        axes = figure.add_subplot(down, across, index + 1)
        for place, ((estimate, low, high), look) in enumerate(zip(rows, looks, strict=True)):
            axes.plot([low, high], [place] * 2, color=look.color, linewidth=5, alpha=0.4, solid_capstyle="butt")
            axes.plot(estimate, place, color=look.color, marker=look.marker, markersize=4.5)
        axes.update_datalim([(0, 0), (1, 0)])
        axes.set(title=title, ylim=(len(labels) - 0.5, -0.5))
        axes.locator_params(axis="x", nbins=2 if across > 1 else 5, steps=[1, 2.5, 5, 10])
        axes.set_yticks(range(len(labels)), labels if not index % across else [""] * len(labels))
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x", linewidth=0.4, alpha=0.5)
    return figure


def aggregate_figure(groups: Sequence[Group], drawing: Drawing) -> Iterator[Figure]:
    if scores := normalised_scores(groups):
        columns = {
            name: np.array([with_interval(statistic, method_scores) for method_scores in scores.values()])
            for name, statistic in AGGREGATES.items()
        }
        yield _intervals(
            list(scores), columns, [drawing.looks[label] for label in scores], drawing.width, "normalised score"
        )


def iqm_figure(groups: Sequence[Group], drawing: Drawing) -> Iterator[Figure]:
    """The best method stands first."""
    if scores := normalised_scores(groups):
        intervals = {label: with_interval(aggregates.iqm, own) for label, own in scores.items()}
        labels = sorted(intervals, key=lambda label: -intervals[label][0])
        columns = {"IQM, with its 95% interval": np.array([intervals[label] for label in labels])}
        looks = [drawing.looks[label] for label in labels]
        yield _intervals(labels, columns, looks, drawing.width, "normalised score")


def improvement_figure(groups: Sequence[Group], drawing: Drawing) -> Iterator[Figure]:
    table = improvement_table(groups)
    if len(table) > MOST_PAIRS:
        first = table["method"].iloc[0]
        table = table[table["method"] == first]
        labels, looks, title = table["against"], table["against"], wrapped(f"{first} beats it", drawing.width / 2)
    else:
        labels, looks, title = table["method"] + " > " + table["against"], table["method"], "improvement"
    if len(table):
        columns = {title: table.iloc[:, 2:].to_numpy()}
        yield _intervals(labels.tolist(), columns, looks.map(drawing.looks).tolist(), drawing.width, "probability")


def profile_figure(groups: Sequence[Group], drawing: Drawing) -> Iterator[Figure]:
    def draw(axes: Axes) -> None:
        every = np.concatenate([task_scores for method in scores.values() for task_scores in method])
        thresholds = np.linspace(min(every.min(), 0), max(every.max(), 1), 101)
        for label, method_scores in scores.items():
            shares, low, high = with_interval(partial(aggregates.profile, thresholds=thresholds), method_scores)
            draw_line(axes, thresholds, shares, drawing.looks[label], label)
            if drawing.band != "none":
                axes.fill_between(thresholds, low, high, color=drawing.looks[label].color, alpha=0.12, linewidth=0)
        axes.set(xlabel="normalised score τ", ylabel="share of runs above τ", ylim=(-0.03, 1.03))

    scores = normalised_scores(groups)
    return sheets([("performance profile", draw)] if scores else [], drawing.width)
