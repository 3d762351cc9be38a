"""What the commands print. Names and paths go through `Text` or `out`, which read no markup."""

import errno
import itertools
import json
import logging
import math
import os
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

import rllib_novelty
from rllib_novelty.analysis.tables.digits import in_short, millions_formatter, small_decimals
from rllib_novelty.config import schema
from rllib_novelty.names import ESTIMATORS, LEARNERS, RECIPES, SCHEMES, SHARINGS, TEAM_BONUSES
from rllib_novelty.runs import solving

if TYPE_CHECKING:
    import pandas as pd

    from rllib_novelty.checks.findings import Finding
    from rllib_novelty.experiments.study import Study
    from rllib_novelty.planning.plan import PlannedTrial

UNFOLDED = 10_000  # columns for a table that goes to a file or a pipe
HEADINGS = {
    "solved_at": "at M steps",
    "compared_at": "compared at step",
    "final_success": "final success",
    "final_return": "final return",
}


class _Unbreakable:
    """A stream whose reader may go, as `head` or a closed terminal does. What is written after that is dropped."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with self._dropping_if_broken():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._dropping_if_broken():
            self._stream.flush()

    @contextmanager
    def _dropping_if_broken(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO):
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def outlast_readers() -> None:
    sys.stdout, sys.stderr = _Unbreakable(sys.stdout), _Unbreakable(sys.stderr)


def problem(message: str) -> None:
    print(message, file=sys.stderr)


class Warnings(logging.Handler):
    """Looks `sys.stderr` up for each message: while the live table shows, rich has put its own there."""

    def emit(self, record: logging.LogRecord) -> None:
        problem(f"warning: {record.getMessage()}")


def in_millions(solved_at: list[int | None], beside: Iterable[int | None] = ()) -> str:
    """With the digits that tell these steps apart, from each other and from those `beside` them."""
    text = millions_formatter(filter(None, [*solved_at, *beside]))
    return " ".join("-" if steps is None else text(steps) for steps in solved_at)


def _cell(column: pd.Series, value: Any) -> Text:
    if column.name == "solved_at":
        return Text(in_millions(value, itertools.chain.from_iterable(column)))
    if str(column.name).startswith("final_"):
        pattern = ".0%" if column.name == "final_success" else f".{small_decimals(column, 1)}f"
        return Text("-" if math.isnan(value) else format(value, pattern))
    return Text(in_short(value) if column.name == "compared_at" else str(value))


def _terms(frame: pd.DataFrame) -> Iterator[str]:
    """What the table's numbers mean."""
    if frame["final_success"].notna().any():
        yield f"Solved means {solving.SOLVED_RATE:.0%} success in {solving.SOLVED_STREAK} iterations in a row."
    elif frame["final_return"].notna().any():
        yield "No success rate was logged. For your own environment, `adapter.success` says what a success is."
    if len(scored := frame[frame["finished"] > 0]):
        sources, episodes = (" or ".join(dict.fromkeys(scored[column])) for column in ("source", "episodes"))
        steps = " or ".join(dict.fromkeys(map(in_short, scored["compared_at"])))
        yield f"The final scores are from {sources} at step {steps}. Episodes for each seed: {episodes}."
    if left_out := (frame["seeds"] - frame["finished"]).sum():
        yield f"Runs that have not finished, and are left out of the scores: {left_out}."


def _study_table(result: Study) -> None:
    frame, table = result.table(), Table(box=box.SIMPLE_HEAD)
    budgets = {run.budget for run in result.runs if run.status == "finished"}
    is_idle = {
        "finished": (frame["finished"] == frame["seeds"]).all(),
        "compared_at": len(budgets) < 2,
        "source": frame["source"].nunique() < 2,
        "episodes": frame["episodes"].nunique() < 2,
        "notes": not frame["notes"].any(),
    }
    if frame["final_success"].isna().all():
        is_idle |= dict.fromkeys(("solved", "solved_at", "final_success"), True)
    shown = frame.drop(columns=[column for column in is_idle if is_idle[column]])
    for column in shown:
        table.add_column(HEADINGS.get(column, column), overflow="fold")
    for row in shown.to_dict("records"):
        table.add_row(*(_cell(shown[column], value) for column, value in row.items()))
    Console(width=None if sys.stdout.isatty() else UNFOLDED).print(table)
    for sentence in _terms(frame):
        print(sentence)


def study(result: Study) -> None:
    if result.runs:
        _study_table(result)
        print(f"\n{result.verdict()}\n")
    beside = Path(sys.executable).with_name("tensorboard")  # its environment may not be on the user's PATH
    print(f"Run folder:  {result.out}")
    print(f"TensorBoard: {shlex.join([str(beside) if beside.exists() else beside.name, '--logdir', result.out])}")


def _cpus(config: schema.TrialConfig) -> int:
    return int(sum(bundle["CPU"] for bundle in config.bundles))


def plan(trials: list[PlannedTrial]) -> None:
    settings = [trial.config.settings() for trial in trials]
    shared = {
        key: value
        for key, value in settings[0].items()
        if all(trial_settings[key] == value for trial_settings in settings)
    }
    print("Settings of every trial:")
    for key, value in shared.items():
        print(f"  {key}: {_yaml(value)}")
    print(f"\nTrials ({len(trials)}):")
    for trial, trial_settings in zip(trials, settings, strict=True):
        differing = "".join(
            f"; {key}: {_yaml(value)}" for key, value in trial_settings.items() if key not in shared
        )
        needs = f"{_cpus(trial.config)} CPU, {trial.config.num_gpus:g} GPU"
        others = f"; stands for {len(trial.points)} points of the grid" if len(trial.points) > 1 else ""
        print(f"  {trial.name}  ({trial.state}; {needs}{differing}{others})")
    left = [trial.config for trial in trials if trial.state in ("new", "resume")]
    cpus, gpus = sum(map(_cpus, left)), sum(config.num_gpus for config in left)
    print(f"\nTo run: {len(left)}. All at once they take {cpus} CPU and {gpus:g} GPU; with less they queue.")


def cost(trials: list[PlannedTrial]) -> None:
    if not (left := [trial for trial in trials if trial.state in ("new", "resume")]):
        return
    sys.stdout.flush()
    from rllib_novelty.experiments.cost import TIMED_ITERATIONS, estimate  # RLlib takes seconds to import

    found = estimate(left)
    if found.timed_kinds:
        hours = f"{found.core_hours:,.{small_decimals([found.core_hours], 0)}f}"
        print(
            f"Estimate: {hours} core-hours. That is the steps still to run, at the speed that "
            f"{found.timed_kinds} of the {found.kinds} kinds of trial have just had here over {TIMED_ITERATIONS} "
            "early iterations, and each one's start. Later iterations may take twice as long, and neither "
            "`evaluation.every` nor early stops are counted."
        )
    if found.uncounted:
        print(f"Trials that could not be timed, and are in no estimate: {found.uncounted}.")


def _yaml(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def episodes(played: pd.DataFrame, gif: str | None) -> None:
    if played["success"].notna().all():
        print(f"Succeeded in {played['success'].sum()} of {len(played)} episodes.")
    print(f"Mean return {played['return'].mean():.4g}, mean length {played['length'].mean():.1f}.")
    if gif:
        print(f"Replay of the first episode: {gif}")


def findings(found: list[Finding]) -> None:
    for subject, of_subject in itertools.groupby(found, lambda finding: finding.subject):
        print(subject, *(f"  {finding.level:<9}{finding.text}" for finding in of_subject), sep="\n")
    print(f"Problems: {sum(finding.level == 'problem' for finding in found) or 'none'}.")


def names() -> None:
    print("Presets:")
    for name, summary in rllib_novelty.presets().items():
        print(f"  {name:<28}{summary}")
    print("\nEnvironments (or a file of your own):", *rllib_novelty.env_names(), sep="\n  ")
    print()
    for key, choices in (
        ("learner", LEARNERS),
        ("recipe", RECIPES),
        ("scheme", SCHEMES),
        ("sharing", SHARINGS),
        ("novelty.lifelong", ESTIMATORS["lifelong"]),
        ("novelty.episodic", ESTIMATORS["episodic"]),
        ("novelty.team", TEAM_BONUSES),
    ):
        print(f"{key + ':':<18}{', '.join(choices)}")
