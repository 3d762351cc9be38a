"""The report's plots against training time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from novelty_envs.documents import InputError
from rllib_novelty.analysis.diagnosis import stages
from rllib_novelty.analysis.figures.sheets import COLUMN, Look, draw_line, looks_of, sheets, steps_axis
from rllib_novelty.analysis.reading.group import Group, panels
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.analysis.statistics.seeds import mean_and_margin, steepest_fit

POINTS = 100
MOST_WITH_SEEDS = 4  # methods. With more, a line for each seed would hide the means
BANDS = {
    "se": "one standard error of the mean",
    "sd": "one standard deviation of the seeds",
    "ci": "the mean's 95% interval (Student's t)",
    "range": "the range of the seeds",
    "none": "left out",
}
Measure = Callable[[Run, np.ndarray, int], np.ndarray]  # takes what `Run.pooled` does, but for the column


@dataclass(frozen=True)
class Drawing:
    """The choices that hold for all of a report's curves."""

    band: str = "se"
    smooth: int = 1  # points in a centred moving average
    width: float = COLUMN  # of every figure, in inches
    looks: dict[str, Look] = field(default_factory=dict)  # by label

    def __post_init__(self) -> None:
        if self.band not in BANDS:
            raise InputError(f"--band {self.band}: expected one of {', '.join(BANDS)}")
        if not 2 <= self.width <= 20:
            raise InputError(f"--width {self.width}: expected inches, from 2 to 20")
        if not (isinstance(self.smooth, int) and 1 <= self.smooth <= POINTS):
            raise InputError(f"--smooth {self.smooth}: expected a number of points, from 1 to {POINTS}")


def pooled(column: str) -> Measure:
    return lambda run, edges, smooth: run.pooled(column, edges, smooth)


def distinct_share(run: Run, edges: np.ndarray, smooth: int) -> np.ndarray:
    return run.pooled("*/distinct_states", edges, smooth) / (run.pooled("episode_length", edges, smooth) + 1)


def over_seeds(group: Group, measure: Measure, smooth: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Steps [point], and the figure [seed, point], which is NaN where a run has no episode or has ended."""
    longest = max(group.drawn, key=lambda run: len(run.metrics))
    edges = np.unique(longest.even_edges(POINTS))
    return longest.values("env_steps")[edges[1:] - 1], np.array(
        [measure(run, edges, smooth) for run in group.drawn]
    )


def core_minutes_at(group: Group, steps: np.ndarray) -> np.ndarray:
    """The mean time that its seeds took to get to those steps."""
    return np.mean([np.interp(steps, run.values("env_steps"), run.core_minutes) for run in group.drawn], axis=0)


def evaluations(group: Group, column: str, smooth: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Likewise, at the steps where a seed was evaluated."""
    seeds = [pd.Series(run.values(column), run.values("env_steps")).dropna() for run in group.drawn]
    table = pd.concat(seeds, axis=1).sort_index()
    averaged = table.rolling(smooth, center=True, min_periods=1).mean().where(table.notna())
    return table.index.to_numpy(), averaged.to_numpy().T


def band_of(values: np.ndarray, band: str) -> tuple[np.ndarray, np.ndarray]:
    """Its lower and upper edge, from [seed, point]."""
    if band == "range":
        return values.min(axis=0), values.max(axis=0)
    mean, margin = mean_and_margin(values)
    if band != "ci":
        margin = values.std(axis=0, ddof=1) / (len(values) ** 0.5 if band == "se" else 1)
    return mean - margin, mean + margin


def _curve(axes: Axes, steps: np.ndarray, values: np.ndarray, look: Look, label: str, drawing: Drawing) -> None:
    """The mean stands only where every seed has a figure, or those that stop early would bend it."""
    some = ~np.isnan(values).all(axis=0)
    steps, values = steps[some], values[:, some]
    if len(values) > 1 and drawing.band != "none" and len(drawing.looks) <= MOST_WITH_SEEDS:
        apart = np.pad(values, ((0, 0), (0, 1)), constant_values=np.nan).ravel()
        axes.plot(np.tile(np.append(steps, np.nan), len(values)), apart, color=look.color, linewidth=0.3, alpha=0.3)
    whole = ~np.isnan(values).any(axis=0)
    draw_line(axes, steps[whole], values[:, whole].mean(axis=0), look, label)
    axes.update_datalim([(0, np.nanmin(values))] if values.size else [(0, 0)])
    if len(values) > 1 and whole.any() and drawing.band != "none":
        limits = axes.dataLim.frozen()  # a band may run off the plot, which keeps to the range of the data
        axes.fill_between(
            steps[whole], *band_of(values[:, whole], drawing.band), color=look.color, alpha=0.15, linewidth=0
        )
        axes.dataLim = limits


def _labelled(axes: Axes, label: str, is_share: bool) -> None:
    steps_axis(axes)
    axes.set_ylabel(label)
    axes.autoscale_view()
    if is_share:
        axes.set_ylim(-0.03, 1.03)


def marked_title(panel: Sequence[Group]) -> str:
    """It names the curves that are drawn from unfinished runs."""
    unfinished = [group.label for group in panel if not group.finished]
    if not unfinished:
        return panel[0].title
    return f"{panel[0].title} (unfinished{'' if len(unfinished) == len(panel) else ': ' + '; '.join(unfinished)})"


def title_of(group: Group) -> str:
    """Of a plot that shows one group."""
    return f"{marked_title([group])}: {group.label}"


def _having(column: str, groups: Sequence[Group]) -> list[Group]:
    return [group for group in groups if any(np.isfinite(run.values(column)).any() for run in group.drawn)]


def _compared(
    column: str,
    measure: Measure | None,
    label: str,
    is_share: bool,
    groups: Sequence[Group],
    drawing: Drawing,
    by_time: bool = False,
) -> Iterator[Figure]:
    looks = drawing.looks or looks_of([group.label for group in groups])
    groups = [group for group in groups if not (by_time and group.shipped)]  # another machine has timed those
    if is_evaluation := column.startswith("evaluation/"):  # a last one alone makes no curve
        groups = [group for group in _having(column, groups) if len(evaluations(group, column)[0]) > 1]

    def draw(panel: list[Group], axes: Axes) -> None:
        for group in panel:
            if is_evaluation:
                steps, values = evaluations(group, column, drawing.smooth)
            else:
                steps, values = over_seeds(group, measure or pooled(column), drawing.smooth)
            _curve(
                axes,
                core_minutes_at(group, steps) if by_time else steps,
                values,
                looks[group.label],
                group.label,
                drawing,
            )
            if column.endswith("return_mean") and (goal_reward := group.runs[0].task.goal_reward):
                axes.update_datalim([(0, 0), (0, goal_reward)])  # or a rare success would fill the plot
        _labelled(axes, label, is_share)
        if by_time:
            axes.set_xlabel("core-minutes")
            axes.xaxis.set_major_formatter("{x:g}")

    found = panels(_having(column, groups)).values()
    return sheets([(marked_title(panel), partial(draw, panel)) for panel in found], drawing.width)


returns = partial(_compared, "return_mean", None, "return", False)
successes = partial(_compared, "success_rate", None, "success rate", True)
returns_by_time = partial(returns, by_time=True)
successes_by_time = partial(successes, by_time=True)
evaluated_returns = partial(_compared, "evaluation/return_mean", None, "return in evaluation", False)
evaluated_successes = partial(_compared, "evaluation/success_rate", None, "success in evaluation", True)
greedy_returns = partial(_compared, "evaluation/greedy_return_mean", None, "greedy return", False)
greedy_successes = partial(_compared, "evaluation/greedy_success_rate", None, "greedy success", True)
distinct_states = partial(_compared, "*/distinct_states", distinct_share, "distinct / length", True)
most_visits = partial(_compared, "*/most_visits", None, "most visits", False)


def info_figures(groups: Sequence[Group], drawing: Drawing) -> Iterator[Figure]:
    """Of the numbers that `adapter.infos` names."""
    columns = dict.fromkeys(column for group in groups for run in group.drawn for column in run.metrics)
    for column in sorted(column for column in columns if column.startswith("info/")):
        key, _, way = column.removeprefix("info/").rpartition("/")
        label = f"{key}, {'at the end' if way == 'last' else 'summed'}"
        yield from _compared(column, None, label, False, groups, drawing)


def funnels(groups: Sequence[Group], drawing: Drawing) -> Iterator[Figure]:
    """Means alone: the stages lie on each other, and their bands would merge."""
    means = Drawing("none")

    def draw(group: Group, axes: Axes) -> None:
        *checkpoints, finish = stages(group.runs[0])
        for number, column in enumerate(checkpoints):
            look = Look.at(number + (number >= 3))  # the fourth, which is black, is the finish's
            _curve(
                axes, *over_seeds(group, pooled(column), drawing.smooth), look, f"checkpoint {number + 1}", means
            )
        _curve(axes, *over_seeds(group, pooled(finish), drawing.smooth), Look.at(3), "finish", means)
        _labelled(axes, "hit rate", is_share=True)

    found = _having("milestone_1/hit_rate", groups)
    return sheets([(title_of(group), partial(draw, group)) for group in found], drawing.width)


def betas(groups: Sequence[Group], drawing: Drawing) -> Iterator[Figure]:
    def draw(panel: list[Group], axes: Axes) -> None:
        for group in panel:
            look, found = drawing.looks[group.label], fits[group]
            seeds = []
            for fit, counts in found:
                iterations = np.unique(np.geomspace(fit.first, fit.last, 40).round().astype(int))
                seeds += [np.log10([iterations, counts[iterations - 1]]), np.full((2, 1), np.nan)]
            axes.plot(*np.hstack(seeds), color=look.color, linewidth=0.3, alpha=0.4)
            slope, alpha = np.mean([(fit.beta, fit.alpha) for fit, _ in found], axis=0)
            span = np.log10([min(fit.first for fit, _ in found), max(fit.last for fit, _ in found)])
            points = np.linspace(span[0], span[1], 35)
            draw_line(axes, points, slope * points + alpha / np.log(10), look, group.label)
        axes.set(xlabel="log10 iteration", ylabel="log10 bottleneck visits")

    fits = {group: found for group in groups if (found := list(filter(None, map(steepest_fit, group.drawn))))}
    return sheets([(marked_title(panel), partial(draw, panel)) for panel in panels(fits).values()], drawing.width)
