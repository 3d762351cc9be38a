"""Draws the paper's table and figures from the archives here. Needs no Ray.

    python results/redraw.py [--out FOLDER] [NAME...]

Each preset of the paper gets a report on its trials, from whichever blocks hold them and at those blocks' budgets.
A control, or a block with runs that belong to no such preset, gets a report of its own.
"""

import argparse
from pathlib import Path
from typing import Any

from archive import unpacked
from rllib_novelty import presets, report
from rllib_novelty.analysis.reading.grouping import find_runs
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.config.idle import keys_of_other_learners
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.planning.experiment import Experiment

PAPER = [name for name in presets() if name.startswith(("table-", "figure-")) and not name.endswith("starcraft")]


def _settings(trial: TrialConfig, preset: str) -> dict[str, Any]:
    """Figure 10 sets one episodic estimator beside another, so it takes runs with any."""
    free = ("steps", "novelty.episodic") if preset.startswith("figure-10") else ("steps",)
    return trial.settings() | dict.fromkeys((*free, "ppo.sum_gradients", *keys_of_other_learners(trial)))


def reports(root: Path) -> dict[str, list[Run]]:
    """The runs of each report, from a folder of unpacked blocks."""
    blocks = {folder.name: find_runs([folder]) for folder in sorted(root.iterdir())}
    candidates = [run for block, runs in blocks.items() if not block.startswith("control-") for run in runs]
    chosen = {}
    for preset in PAPER:
        trials = [_settings(trial, preset) for trial in Experiment(preset).configs()]
        chosen[preset] = [run for run in candidates if _settings(run.config, preset) in trials]
    shown = {run for runs in chosen.values() for run in runs}
    return chosen | {block: runs for block, runs in blocks.items() if not shown.issuperset(runs)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="all the reports if none is named")
    parser.add_argument("--out", type=Path, default=Path("runs/redrawn"), metavar="FOLDER")
    asked = parser.parse_args()
    with unpacked() as root:
        known = {name: runs for name, runs in reports(root).items() if runs}
        if unknown := [name for name in asked.names if name not in known]:
            parser.error(f"{unknown[0]} is none of {', '.join(known)}")
        for name in asked.names or known:
            print(report(*(run.folder for run in known[name]), out=asked.out / name))
