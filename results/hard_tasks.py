"""The tables and the figures of the hard tasks and of continuous control."""

import json
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from archive import HERE
from rllib_novelty.analysis.figures.sheets import STYLE
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.analysis.tables.digits import in_short

ROBUST, PLAIN = "#D55E00", "#555555"  # colours
POINTS = 20  # of a curve


def by_task(runs: list[Run]) -> dict[str, list[Run]]:
    """In the order of their config, and each task's by seed."""
    tasks: dict[str, list[Run]] = {}
    for run in sorted(runs, key=lambda run: (run.place("task"), run.config.seed)):
        tasks.setdefault(run.task_name or run.config.env, []).append(run)
    return tasks


def _column(run: Run) -> str:
    """A battle is judged by its wins."""
    return "success_rate" if run.config.env.startswith("smac") else "return_mean"


def _shown(score: float) -> str:
    return f"{score:.2f}" if abs(score) < 2 else f"{score:.1f}" if abs(score) < 100 else f"{score:,.0f}"


def by_seed(runs: list[Run]) -> str:
    return ", ".join(_shown(run.score(_column(run))) for run in runs)


def mean_and_range(runs: list[Run]) -> str:
    """Over the seeds."""
    scores = [run.score(_column(run)) for run in runs]
    low, high = _shown(min(scores)), _shown(max(scores))
    return _shown(np.mean(scores)) + (f" ({low} to {high})" if low != high else "")


def published() -> pd.Series:
    return pd.read_csv(HERE / "published-scores.csv", index_col="task", dtype=str)["published"]


def hard_table(robust: list[Run], plain: list[Run]) -> pd.DataFrame:
    controls, rows = by_task(plain), []
    for task, runs in by_task(robust).items():
        rows.append(
            {
                "Task": task,
                "Published": published().get(task, "None found"),
                "Ours": mean_and_range(runs),
                "Plain PPO": mean_and_range(controls[task]),
                "Seeds of each": f"{len(runs)}, {len(controls[task])}",
                "Steps": in_short(runs[0].config.steps),
                "Core-minutes a seed": f"{np.mean([run.metrics['seconds'].iloc[-1] for run in runs]) / 60:.1f}",
            }
        )
    return pd.DataFrame(rows)


def seeds_table(runs: list[Run]) -> pd.DataFrame:
    return pd.DataFrame(
        {"Task": task, "Steps": in_short(own[0].config.steps), "By seed": by_seed(own)}
        for task, own in by_task(runs).items()
    )


def continuous_table(runs: list[Run]) -> pd.DataFrame:
    table = seeds_table(runs)
    return table.assign(Published=table["Task"].map(published()).fillna(""))


def parts_table() -> pd.DataFrame:
    """From the log of parts.py."""
    runs = pd.DataFrame(map(json.loads, (HERE / "parts.jsonl").read_text(encoding="utf-8").splitlines()))
    cells = runs.groupby(["control", "task"], sort=False)["score"].agg(lambda own: ", ".join(map(_shown, own)))
    return cells.unstack(sort=False).fillna("").rename_axis(index="With", columns=None).reset_index()


def draw(robust: list[Run], plain: list[Run], path: Path, columns: int) -> None:
    """A panel for each task, and a curve for each seed."""
    tasks, controls = by_task(robust), by_task(plain)
    rows = -(-len(tasks) // columns)
    with matplotlib.rc_context(STYLE):
        figure = Figure((6.75, 0.5 + 1.25 * rows), layout="constrained")
        for place, (task, runs) in enumerate(tasks.items(), 1):
            axes = figure.add_subplot(rows, columns, place)
            for colour, own in ((PLAIN, controls.get(task, [])), (ROBUST, runs)):
                for run in own:
                    edges = run.even_edges(POINTS)
                    steps, curve = run.values("env_steps")[edges[1:] - 1], run.pooled(_column(run), edges)
                    axes.plot(steps[~np.isnan(curve)] / 1e6, curve[~np.isnan(curve)], color=colour, linewidth=0.8)
            axes.set_title(
                task.removesuffix("-coop").replace(" ", "\n" if rows == 1 and plain else " ", 1), fontsize=6.5
            )
            axes.set_xlim(left=0)
        figure.supxlabel("Millions of steps", fontsize=8)
        figure.supylabel(
            "Return in training" + (", or for 3m the win rate" if plain and rows > 1 else ""), fontsize=8
        )
        if plain:
            lines = [matplotlib.lines.Line2D([], [], color=colour) for colour in (ROBUST, PLAIN)]
            figure.legend(lines, ["recipe: robust", "Plain PPO"], loc="outside upper center", ncols=2)
        figure.savefig(path, dpi=150)
