"""The six standard baselines beside other people's code, on the same tasks and at equal steps.

    python results/calibration.py EPYMARL PYMARLZOO PYTHON

EPYMARL is a checkout of uoe-agents/epymarl, and PYMARLZOO one of AILabDsUnipi/pymarlzooplus, which has the two
methods that the first lacks. PYTHON has what they import. Each side has its own default settings. The score is the
finished policies' mean return. Each run is appended to calibration.jsonl, and those that are there are skipped.
"""

import argparse
import itertools
import json
import os
import subprocess
import tempfile
from pathlib import Path

from rllib_novelty import build_algorithm
from run_log import add_to_log, read_log

LOG = Path(__file__).with_name("calibration.jsonl")
TASKS, SEEDS, EPISODES = ("6x6-2p-2f", "5x5-2p-1f-coop"), (0, 1, 2), 200
RECIPES = {  # each one's reference, and its steps
    "ippo": ("EPyMARL", 200_000),
    "mappo": ("EPyMARL", 200_000),
    "happo": ("PyMARLzoo+", 200_000),
    "vdn": ("EPyMARL", 80_000),
    "qmix": ("EPyMARL", 80_000),
    "qplex": ("PyMARLzoo+", 80_000),
}


def ours(recipe: str, env: str, steps: int, seed: int) -> float:
    keys = {"recipe": recipe, "env": env, "steps": steps, "seed": seed, "evaluation.episodes": EPISODES}
    algorithm = build_algorithm(keys)
    while not algorithm.finished:
        figures = algorithm.train()["figures"]
    return figures["evaluation/return_mean"]


def theirs(recipe: str, env: str, steps: int, seed: int, main: Path, python: str) -> float:
    """Both codes test after their first batch of up to 500 steps, and then whenever an interval has passed."""
    keys = {"env_args.key": env, "env_args.time_limit": 50, "seed": seed, "use_cuda": False}
    keys |= {"t_max": steps, "test_interval": steps - 500, "test_nepisode": EPISODES}
    with tempfile.TemporaryDirectory() as folder:
        command = [python, main, f"--config={recipe}", "--env-config=gymma", f"--file_storage={folder}", "with"]
        subprocess.run(
            command + [f"{key}={value}" for key, value in keys.items()],
            env=os.environ | {"PYTHONPATH": str(main.parents[1])},
            cwd=folder,
            check=True,
        )
        (metrics,) = Path(folder).glob("*/metrics.json")
        tests = json.loads(metrics.read_text(encoding="utf-8"))["test_return_mean"]
    _, final = tests["values"]
    return final


def run(recipe: str, task: str, seed: int, mains: dict[str, Path], python: str) -> None:
    reference, steps = RECIPES[recipe]
    trial = recipe, f"lbforaging:Foraging-{task}-v3", steps, seed
    scores = {"theirs": round(theirs(*trial, mains[reference], python), 3), "ours": round(ours(*trial), 3)}
    add_to_log(LOG, {"recipe": recipe, "task": task, "seed": seed} | scores)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("epymarl", "pymarlzoo"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("python")
    asked = parser.parse_args()
    mains = {"EPyMARL": asked.epymarl / "src/main.py", "PyMARLzoo+": asked.pymarlzoo / "pymarlzooplus/main.py"}
    done = {(row["task"], row["recipe"], row["seed"]) for row in read_log(LOG)}
    for task, recipe, seed in itertools.product(TASKS, RECIPES, SEEDS):
        if (task, recipe, seed) not in done:
            run(recipe, task, seed, mains, asked.python)
