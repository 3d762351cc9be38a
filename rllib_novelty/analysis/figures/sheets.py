"""Small plots side by side, on figures that are legible at their own width, by default that of a paper's column."""

import itertools
import math
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.ticker import FuncFormatter

from rllib_novelty.analysis.tables.digits import in_short

# Okabe and Ito's palette, which colour-blind readers can tell apart. Dashes and markers do the same in grey.
OKABE_ITO = "#d55e00", "#0072b2", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9", "#7f7f7f"
# Then some of Paul Tol's muted colours, so that a user's methods and the thirteen shipped ones each have their own.
PALETTE = *OKABE_ITO, "#332288", "#999933", "#882255", "#44aa99", "#aa4499", "#117733", "#ddcc77", "#cc6677"
DASHES: tuple[Any, ...] = "-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)), (0, (2.5, 2.5))
MARKERS = "o", "s", "^", "D", "v", "P", "X"
SCHEME_PLACES = {"hybrid": 0, "lifelong": 1, "episodic": 2, "additive": 4, "none": 7}  # alike in every report
STYLE: Any = {
    "font.family": [
        "DejaVu Sans",
        *sorted(name for name in get_font_names() if re.search("CJK|WenQuanYi", name))[:1],
    ],
    "font.size": 7,
    "axes.titlesize": 7,
    "axes.titlepad": 3,
    "figure.labelsize": 7,
    **{f"{axis}tick.major.{part}": 2 for axis in "xy" for part in ("size", "pad")},
    "axes.titley": 1.0,  # fixed, since finding room for a title takes a third of the time
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a user's `$` stays a dollar sign
}
NAMED = "curve:"  # ahead of a label, since matplotlib would hide one that starts with an underscore
COLUMN = 3.3  # inches, of a page that has two
NARROWEST_PLOT, MOST_ROWS = 1.6, 6  # inches with its labels; on one figure
LINE, CHARACTERS_PER_INCH = 0.12, 18.5  # inches of a line of text, and how much fits on one


class Look(NamedTuple):
    """How one curve is drawn, in every figure of a report."""

    color: str
    linestyle: Any
    marker: str

    @classmethod
    def at(cls, place: int) -> Look:
        return cls(PALETTE[place % len(PALETTE)], DASHES[place % len(DASHES)], MARKERS[place % len(MARKERS)])


def looks_of(labels: Sequence[str]) -> dict[str, Look]:
    taken = {label: SCHEME_PLACES[label] for label in labels if label in SCHEME_PLACES}
    free = (place for place in itertools.count() if place not in taken.values())
    return {label: Look.at(taken[label] if label in taken else next(free)) for label in dict.fromkeys(labels)}


def draw_line(axes: Axes, xs: Any, ys: Any, look: Look, label: str) -> None:
    """Its markers are staggered, so that a curve that lies on another can still be seen."""
    every = max(len(xs) // 5, 1)
    marked = (MARKERS.index(look.marker) * every // len(MARKERS), every)
    (line,) = axes.plot(xs, ys, **look._asdict(), linewidth=1.0, markersize=2.6, markevery=marked)
    line.set_label(NAMED + label)


def steps_axis(axes: Axes) -> None:
    axes.set_xlabel("environment steps")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda steps, _: in_short(steps)))


def wrapped(text: str, inches: float, lines: int = 3) -> str:
    """Only text that is too long is touched."""
    width = round(inches * CHARACTERS_PER_INCH)
    return text if len(text) <= width else textwrap.fill(text, width, max_lines=lines, break_on_hyphens=False)


def _add_legend(figure: Figure) -> None:
    """Above the plots, for which the figure grows. The plot with the most lines sets the order."""
    by_plot = [
        {name.removeprefix(NAMED): line for line in axes.lines if (name := str(line.get_label())).startswith(NAMED)}
        for axes in figure.axes
    ]
    lines = {label: line for plot in sorted(by_plot, key=len, reverse=True) for label, line in plot.items()}
    if not lines:
        return
    width, height = figure.get_size_inches()
    labels = [wrapped(label, width - 0.6) for label in lines]
    entry = max(len(part) for label in labels for part in label.split("\n")) / CHARACTERS_PER_INCH + 0.45
    rows = math.ceil(len(labels) / max(int(width / entry), 1))
    figure.set_figheight(height + 0.1 + LINE * (rows + sum(label.count("\n") for label in labels)))
    spacing: Any = {"handlelength": 2.8, "columnspacing": 1.0, "labelspacing": 0.2, "borderaxespad": 0.1}
    place: Any = {"loc": "outside upper center", "ncols": math.ceil(len(labels) / rows), "frameon": False}
    legend = figure.legend(lines.values(), ["-"] * len(labels), **place, **spacing)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def _share_labels(figure: Figure, rows: int) -> None:
    """Every plot of a figure has the same two, which so need to stand only once."""
    across, upward = figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()
    for axes in figure.axes:
        axes.set(xlabel="", ylabel="")
    if across:
        figure.supxlabel(across)
    if upward:
        (figure.supylabel if rows > 1 else figure.axes[0].set_ylabel)(upward)


def sheets(
    plots: Sequence[tuple[str, Callable[[Axes], None]]], width: float, shape: float = 0.62
) -> Iterator[Figure]:
    """From titles, and functions that draw. All share one legend. `shape` is a plot's height over its width."""
    columns = max(min(int(width / NARROWEST_PLOT), len(plots)), 1)
    for start in range(0, len(plots), columns * MOST_ROWS):
        shown = plots[start : start + columns * MOST_ROWS]
        rows, plot_width = math.ceil(len(shown) / columns), width / columns - 0.35
        titles = [wrapped(title, plot_width + 0.1, lines=5) for title, _ in shown]
        title_height = LINE * (1 + max(title.count("\n") for title in titles))
        figure = Figure((width, 0.2 + rows * (shape * plot_width + title_height + 0.25)), layout="constrained")
        for index, (title, (_, draw)) in enumerate(zip(titles, shown, strict=True), 1):
            axes = figure.add_subplot(rows, columns, index)
            axes.locator_params(nbins=3, steps=[1, 2, 2.5, 5, 10])
            draw(axes)
            axes.set_title(title)
        if len(shown) > 1:
            _share_labels(figure, rows)
        _add_legend(figure)
        yield figure
