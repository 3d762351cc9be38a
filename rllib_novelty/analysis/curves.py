"""The report's plots against training time."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rllib_novelty.analysis.diagnosis import stages
from rllib_novelty.analysis.grouping import Group, panels
from rllib_novelty.analysis.run import Run
from rllib_novelty.analysis.sheets import COLOURS, sheets
from rllib_novelty.analysis.statistics import mean_and_margin, steepest_fit

POINTS = 100
Measure = Callable[[Run, np.ndarray], np.ndarray]  # a run's figure between each two edges, which count iterations


def pooled(column: str) -> Measure:
    return lambda run, edges: run.pooled(column, edges)


mean_return = pooled("return_mean")


def distinct_share(run: Run, edges: np.ndarray) -> np.ndarray:
    return run.pooled("*/distinct_states", edges) / (run.pooled("episode_length", edges) + 1)


def over_seeds(group: Group, measure: Measure) -> tuple[np.ndarray, np.ndarray]:
    """Steps [point], and the figure [seed, point], which is NaN where a run has no episode or has ended."""
    longest = max(len(run.metrics) for run in group.started)
    edges = np.unique(np.linspace(0, longest, POINTS + 1).round().astype(int))
    return edges[1:] * group.runs[0].config.batch_steps, np.array([measure(run, edges) for run in group.started])


def _curve(axes: Axes, group: Group, measure: Measure, colour: str | tuple, label: str, seeds: bool = True) -> None:
    """The mean stands only where every seed has a figure, or those that stop early would bend it."""
    steps, values = over_seeds(group, measure)
    some = ~np.isnan(values).all(axis=0)
    millions, values = steps[some] / 1e6, values[:, some]
    mean, margin = mean_and_margin(values)
    if seeds and len(values) > 1:
        apart = np.pad(values, ((0, 0), (0, 1)), constant_values=np.nan).ravel()
        axes.plot(np.tile(np.append(millions, np.nan), len(values)), apart, color=colour, linewidth=0.5, alpha=0.4)
    axes.plot(millions, mean, color=colour, linewidth=1.8, label=label, marker="o" if len(mean) == 1 else "")
    axes.update_datalim([(0, np.nanmin(values))] if values.size else [(0, 0)])
    if len(values) > 1 and values.size:  # the band may run off the plot, which keeps to the range of the data
        limits = axes.dataLim.frozen()
        axes.fill_between(millions, mean - margin, mean + margin, color=colour, alpha=0.15, linewidth=0)
        axes.dataLim = limits


def _labelled(axes: Axes, label: str, is_share: bool) -> None:
    axes.set(xlabel="environment steps (millions)", ylabel=label)
    axes.autoscale_view()
    if is_share:
        axes.set_ylim(-0.03, 1.03)


def _schemes(panel: list[Group], measure: Measure, label: str, is_share: bool, axes: Axes) -> None:
    for group in panel:
        _curve(axes, group, measure, COLOURS[group.scheme], group.scheme)
        if measure is mean_return and (prize := group.runs[0].task.prize):  # or a rare success would fill the plot
            axes.update_datalim([(0, 0), (0, prize)])
    _labelled(axes, label, is_share)


def _having(column: str, groups: Sequence[Group]) -> list[Group]:
    return [group for group in groups if any(np.isfinite(run.values(column)).any() for run in group.runs)]


def _by_scheme(
    column: str, measure: Measure | None, label: str, is_share: bool, groups: Sequence[Group]
) -> Iterator[Figure]:
    draw = partial(_schemes, measure=measure or pooled(column), label=label, is_share=is_share)
    found = panels(_having(column, groups)).items()
    return sheets([(title, lambda axes, panel=panel: draw(panel, axes=axes)) for title, panel in found])


returns = partial(_by_scheme, "return_mean", mean_return, "return", False)
successes = partial(_by_scheme, "success_rate", None, "success rate", True)
distinct_states = partial(_by_scheme, "*/distinct_states", distinct_share, "distinct states / length", True)
most_visits = partial(_by_scheme, "*/most_visits", None, "most visits to one state", False)


def funnels(groups: Sequence[Group]) -> Iterator[Figure]:
    def draw(group: Group, axes: Axes) -> None:
        *checkpoints, finish = stages(group.runs[0])
        for number, column in enumerate(checkpoints):
            colour = colormaps["plasma"](0.85 - 0.22 * (number % 4))
            _curve(axes, group, pooled(column), colour, f"checkpoint {number + 1}", seeds=False)
        _curve(axes, group, pooled(finish), "black", "finish", seeds=False)
        axes.lines[-1].set(linewidth=1, linestyle="--")  # it often lies on the last checkpoint's
        _labelled(axes, "hit rate", is_share=True)

    found = _having("milestone_1/hit_rate", groups)
    return sheets([(f"{group.title}: {group.scheme}", partial(draw, group)) for group in found], columns_for(found))


def columns_for(groups: Sequence[Group]) -> int:
    """A row for each setting, where that fits."""
    sizes = {len(panel) for panel in panels(groups).values()}
    return max(sizes) if len(sizes) == 1 and 2 <= max(sizes) <= 4 else 0


def betas(groups: Sequence[Group]) -> Iterator[Figure]:
    def draw(panel: list[Group], axes: Axes) -> None:
        for line, group in enumerate(panel):
            colour, found = COLOURS[group.scheme], fits[group]
            for fit, counts in found:
                iterations = np.unique(np.geomspace(fit.first, fit.last, 40).round().astype(int))
                axes.plot(
                    np.log10(iterations), np.log10(counts[iterations - 1]), color=colour, linewidth=0.5, alpha=0.5
                )
            slope, alpha = np.mean([(fit.beta, fit.alpha) for fit, _ in found], axis=0)
            ends = np.log10([min(fit.first for fit, _ in found), max(fit.last for fit, _ in found)])
            axes.plot(ends, slope * ends + alpha / np.log(10), color=colour, linewidth=1.8, label=group.scheme)
            axes.text(0.03, 0.92 - 0.1 * line, f"β = {slope:.2f}", color=colour, transform=axes.transAxes)
        axes.set(xlabel="log10 iteration", ylabel="log10 bottleneck visits")

    fits = {group: found for group in groups if (found := list(filter(None, map(steepest_fit, group.runs))))}
    return sheets([(title, partial(draw, panel)) for title, panel in panels(fits).items()])
