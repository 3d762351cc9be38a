"""A few sentences on what a group's measurements show."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from rllib_novelty.analysis.reading.group import Group
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.analysis.statistics.seeds import median_steps
from rllib_novelty.analysis.tables.digits import steps_formatter

PARTS = 20  # into which a run is cut to see how its rates move
PASSED = 0.5  # a stage that this share of the episodes reaches is not where the team stalls
REACHED, KEPT = 0.1, 0.2  # a stage was lost if its rate rose to REACHED, and under KEPT of its peak is left
CHANGED, JITTERS = 0.1, 2  # the least change of the return: a share of its range, and times its usual step
STILL_GROWING = 0.01  # of the frontier, over a run's last quarter


def stages(run: Run) -> dict[str, str]:
    """The funnel's columns in order, and what to call each."""
    checkpoints = enumerate(run.task.milestones, 1)
    names = {f"milestone_{number}/hit_rate": f"checkpoint {number} ({name})" for number, name in checkpoints}
    return names | {"success_rate": "the finish"}


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 or share == 0 else "under 1%"


def _in(some: Sequence, runs: Sequence[Run]) -> str:
    return f"in {len(some)} of {len(runs)} seed{'s' * (len(runs) > 1)}"


def _history(run: Run, column: str) -> np.ndarray:
    rates = run.pooled(column, run.even_edges(PARTS))
    return rates[~np.isnan(rates)]


def _solved(runs: list[Run]) -> str:
    solved, median = [run for run in runs if run.solved_at], median_steps(runs)
    when = f", at a median of {steps_formatter()(median)} steps" if math.isfinite(median) else ""
    return f"Solved {_in(solved, runs)}{when}."


def _stall(runs: list[Run]) -> str:
    stalls = {
        run: column
        for run in runs
        if (column := next((column for column in stages(run) if _history(run, column)[-1] < PASSED), None))
    }
    if not stalls:
        return "Nothing stalls: most of the last episodes succeed."
    column = Counter(stalls.values()).most_common(1)[0][0]
    stalled = [run for run in stalls if stalls[run] == column]
    rate = float(np.mean([_history(run, column)[-1] for run in stalled]))
    never = not any(_history(run, column).any() for run in stalled)
    lately = f"{_percent(rate)} of episodes reach in the last twentieth of training"
    reach = "no episode has ever reached" if never else lately
    return f"The team stalls {_in(stalled, runs)} at {stages(runs[0])[column]}, which {reach}."


def _lost(runs: list[Run]) -> str:
    for column, name in stages(runs[0]).items():
        histories = [_history(run, column) for run in runs]
        falls = [(rates.max(), rates[-1]) for rates in histories]
        falls = [(peak, left) for peak, left in falls if peak >= REACHED and left < KEPT * peak]
        if falls:
            change = "the hit rate fell from {} to {}".format(*map(_percent, np.mean(falls, axis=0)))
            return f"It reached {name} and then lost it {_in(falls, runs)}: {change}."
    return "Nothing was reached and then lost."


def _course(runs: list[Run]) -> str:
    """Of the return, for a task that has no checkpoints to say where a team stalls."""
    histories = [_history(run, "return_mean") for run in runs]
    if flat := [history for history in histories if not np.ptp(history)]:
        return f"The return has never moved from {np.mean([history[0] for history in flat]):.3g} {_in(flat, runs)}."
    histories = [history for history in histories if len(history) == PARTS]
    quarters = [history.reshape(4, -1).mean(axis=1) for history in histories]
    # A change counts if it is a good part of all that the run has gained, and well above its jitter.
    least = [max(CHANGED * np.ptp(history), JITTERS * np.median(np.abs(np.diff(history)))) for history in histories]
    if fallen := [
        means for means, threshold in zip(quarters, least, strict=True) if means.max() - means[-1] > threshold
    ]:
        peak, left = np.mean([(means.max(), means[-1]) for means in fallen], axis=0)
        fall = f"from {peak:.3g} to {left:.3g}"
        return f"The return has fallen {_in(fallen, runs)}, {fall}. A lower learning rate may hold it."
    if rising := [
        means for means, threshold in zip(quarters, least, strict=True) if means[-1] - means[-2] > threshold
    ]:
        return f"The return is still rising {_in(rising, runs)}, so more steps should help."
    return ""


def _frontier(runs: list[Run]) -> str:
    curves = [run.values("*/frontier") for run in runs]
    if np.isnan(cells := np.mean([curve[-1] for curve in curves])):
        return ""
    stopped = [curve for curve in curves if curve[-1] <= (1 + STILL_GROWING) * curve[(len(curve) - 1) * 3 // 4]]
    verb = f"has stopped growing {_in(stopped, runs)}" if stopped else "is still growing"
    return f"The frontier {verb}: an agent has seen {cells:.0f} of the map's {runs[0].task.cells} cells."


def wandering_value(run: Run) -> float:
    """The discounted bonuses that finishing gives up, at the run's last rate. Time limits are bootstrapped."""
    per_step = np.nansum(
        [run.values(f"*/{name}")[-max(len(run.metrics) // PARTS, 1) :] for name in ("bonus", "influence")], 0
    )
    gamma = run.config.common.gamma
    return float(per_step.mean()) * (gamma / (1 - gamma) if gamma < 1 else math.inf)


def _wandering(runs: list[Run]) -> str:
    goal_reward, value = runs[0].task.goal_reward, np.mean([wandering_value(run) for run in runs])
    if goal_reward is None or not runs[0].config.has_bonus or runs[0].config.keeps_bonus_apart or np.isnan(value):
        return ""
    verdict = "outweighs" if value > goal_reward else "does not outweigh"
    worth = f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
    against = f"staying in the episode is worth {worth}, against a reward of {goal_reward:g}"
    return f"The bonus for wandering {verdict} finishing: {against}."


def diagnose(group: Group) -> list[str]:
    runs = [run for run in group.drawn if run.metrics["episodes"].sum()]
    unfinished = Counter(run.status for run in group.runs if run.status != "finished")
    fate = ", which are left out" if group.finished else ""
    notes = [f"Seeds {status}: {count} of {len(group.runs)}{fate}." for status, count in unfinished.items()]
    if not runs:
        return [*notes, "No episode has ended."]
    judges = [_solved] if group.judged else []
    has_funnel = runs[0].task.milestones and all(len(_history(run, "success_rate")) for run in runs)
    judges += [_stall, _lost] if has_funnel else [_course]
    judges += [_frontier, _wandering] if group.judged else [_frontier]
    return [*notes, *filter(None, (judge(runs) for judge in judges))]
