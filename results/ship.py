"""Trains runs of a preset, and adds them to those that the package ships.

    python results/ship.py PRESET [--task NAME]... [--variant NAME]... [--seed N]... [--jobs N] [--out FOLDER]
    [--into FOLDER]

It trains only what is not shipped yet. Run it from a clean copy of a commit, which each run records, with
`--into` as your own checkout's rllib_novelty/shipped. The whole run folders stay in `--out`, so the same command
resumes after an interruption.
"""

import argparse
import re
import shutil
import tempfile
from itertools import groupby
from pathlib import Path

import filelock

from archive import pack, unpack
from rllib_novelty import dry_run, train
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.analysis.reading.shipped import FOLDER, SUFFIX, shipped_runs

KEPT = "^(env_steps|episodes|oldest_episode|success_rate|return_mean|seconds|evaluation/.*|untrained/.*)$"
LOCK = filelock.FileLock(Path(tempfile.gettempdir(), "ship.lock"))  # several of these commands may run at once


def ship(runs: list[Run], folder: Path) -> None:
    """One archive for each task."""
    for task, own in groupby(sorted(runs, key=lambda run: run.task_name), lambda run: run.task_name):
        archive = folder / (re.sub(r"\W+", "-", task.lower()) + SUFFIX)
        with LOCK, tempfile.TemporaryDirectory() as root:
            if archive.exists():
                unpack(archive, Path(root))
            for run in own:
                place = Path(root, re.sub(r"\W+", "-", f"{run.variant} {run.config.seed}"))
                shutil.copytree(
                    run.folder, place, ignore=shutil.ignore_patterns("check*", "visits*"), dirs_exist_ok=True
                )
            pack(Path(root), archive, KEPT)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("preset", choices=("baselines", "smax"))
    for name, kind in (("task", str), ("variant", str), ("seed", int)):
        parser.add_argument(f"--{name}", action="append", type=kind, default=[])
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--out", type=Path, default=Path("runs/shipped"), metavar="FOLDER")
    parser.add_argument("--into", type=Path, default=FOLDER, metavar="FOLDER")
    asked = parser.parse_args()
    asked.into.mkdir(exist_ok=True)
    with LOCK:
        known = shipped_runs(asked.into) if any(asked.into.iterdir()) else []
    done = {(run.task_name, run.variant, run.config.seed) for run in known}
    wanted = dry_run(
        asked.preset,
        tasks=asked.task,
        variants=asked.variant,
        grid={"seed": asked.seed} if asked.seed else None,
        out=asked.out / "none",
    )
    points = [(point.task, point.variant, trial.config.seed) for trial in wanted for point in trial.points]
    for (task, variant), own in groupby((point for point in points if point not in done), lambda point: point[:2]):
        seeds = [seed for *_, seed in own]
        out = asked.out / re.sub(r"\W+", "-", f"{task} {variant} {seeds}")
        choice = {"tasks": [task], "variants": [variant], "grid": {"seed": seeds}}
        ship(
            train(asked.preset, out=out, jobs=asked.jobs, debug=asked.jobs == 1, progress=False, **choice).runs,
            asked.into,
        )
