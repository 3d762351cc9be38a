"""Small plots side by side, on figures of a size that fits a page."""

import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {
    "none": "#7f7f7f",
    "lifelong": "#0072b2",
    "episodic": "#009e73",
    "hybrid": "#d55e00",
    "additive": "#cc79a7",
}
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # fixed, since finding room for a title takes a third of the time
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}
PER_SHEET = 24
WIDTH, HEIGHT = 3.5, 2.8  # of a plot with its labels, in inches


def sheets(
    plots: Sequence[tuple[str, Callable[[Axes], None]]], columns: int = 0, large: bool = False
) -> Iterator[Figure]:
    """From titles, and functions that draw. Lines that have a label share one legend."""
    columns = min(columns or (2 if len(plots) in (2, 4) else 3), len(plots))
    for start in range(0, len(plots), PER_SHEET):
        shown = plots[start : start + PER_SHEET]
        rows, scale = math.ceil(len(shown) / columns), 1.5 if large or len(plots) == 1 else 1.0
        width, height = scale * WIDTH * columns, scale * HEIGHT * rows + 0.3
        figure = Figure((width, height))
        for index, (title, draw) in enumerate(shown):
            row, column = divmod(index, columns)
            left, bottom = scale * WIDTH * column + 0.7, scale * HEIGHT * (rows - 1 - row) + 0.5
            box = left / width, bottom / height, (scale * WIDTH - 0.85) / width, (scale * HEIGHT - 1.05) / height
            axes = figure.add_axes(box)
            axes.locator_params(nbins=5)
            draw(axes)
            axes.set_title(
                textwrap.fill(title, round(42 * scale), max_lines=3, break_on_hyphens=False), parse_math=False
            )
        legend: dict[str, Any] = {}  # the plot with the most lines sets its order
        for lines, labels in sorted(map(Axes.get_legend_handles_labels, figure.axes), key=lambda own: -len(own[0])):
            legend |= dict(zip(labels, lines, strict=True))
        handles = [
            Line2D([], [], color=line.get_color(), label=label)
            for label, line in legend.items()
            if isinstance(line, Line2D)
        ]
        if handles:
            figure.legend(handles=handles, loc="upper center", ncols=min(len(handles), 6), frameon=False)
        yield figure
