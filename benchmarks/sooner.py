"""Core-seconds to a score under the robust recipe, against another checkout's, such as the last release's.

    git worktree add ../release COMMIT
    python benchmarks/sooner.py ../release [TASK...]

Each side trains every task on three seeds, in a process of its own, and both run at the same time. A task's score
is 90% of what the other checkout gains on it, from its first episodes to its last, as a median over the seeds. A
run has a score once the training episodes of a 25th of its steps have it on average. The first iteration, which
loads compiled code, is not timed. Exits with 1 if a floor is missed.
"""

import gc
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

HERE, SEEDS = Path(__file__).resolve().parents[1], (200, 201, 202)
MEMORY, KITCHEN = {"ppo.recurrent": True}, {"reward": "shaped", "observation": "lossless", "auto_cook": True}
TASKS = {
    "RWARE tiny-2ag": {"env": "rware:rware-tiny-2ag-v2", "steps": 2e6},
    "RWARE tiny-4ag-hard": {"env": "rware:rware-tiny-4ag-hard-v2", "steps": 1.5e6},
    "Foraging 8x8-2p-2f-coop": {"env": "lbforaging:Foraging-8x8-2p-2f-coop-v3", "steps": 5e5},
    "Foraging 15x15-4p-3f": {"env": "lbforaging:Foraging-15x15-4p-3f-v3", "steps": 1.5e6},
    "Foraging 2s-10x10-3p-3f, memory": {"env": "lbforaging:Foraging-2s-10x10-3p-3f-v3", "steps": 8e5} | MEMORY,
    "SMAX 2s3z": {"env": "smax/2s3z", "steps": 8e5},
    "SMAX 3m, memory": {"env": "smax/3m", "steps": 5e5} | MEMORY,
    "Overcooked cramped room": {"env": "overcooked/cramped_room", "env_config": KITCHEN, "steps": 8e5},
    "Spread": {"env": "mpe/simple_spread", "steps": 1.5e6},
    "Spread, continuous": {"env": "mpe/simple_spread", "env_config.continuous_actions": True, "steps": 1.5e6},
    "VMAS balance": {"env": "vmas/balance", "steps": 5e5},
    "GridWorld Pass": {"env": "grid/pass", "steps": 8e6},
}
SHARED = {"recipe": "robust", "ppo.share_weights": True, "evaluation.episodes": 1}
MEAN_FLOOR, MEAN_AIM, WORST_FLOOR, WORST_AIM, LARGEST_FALL = 1.5, 3, 0.8, 1.2, 0.05


def train(tasks: list[str]) -> None:
    """Prints a line for each iteration."""
    from rllib_novelty import build_algorithm

    for task in tasks:
        for seed in SEEDS:
            algorithm, start = build_algorithm(SHARED | TASKS[task] | {"seed": seed}), None
            while not algorithm.finished:
                row = algorithm.train()["figures"]
                gc.freeze()  # as in a trial
                start = start or time.process_time()
                names = {"task": task, "seed": seed, "seconds": time.process_time() - start}
                print(json.dumps(names | {key: row[key] for key in ("env_steps", "episodes", "return_mean")}))


def curves_of(checkouts: list[Path], tasks: list[str]) -> list[pd.DataFrame]:
    with tempfile.TemporaryDirectory() as folder:
        files, processes = [Path(folder, str(number)) for number in range(len(checkouts))], []
        for checkout, file in zip(checkouts, files, strict=True):
            paths = {"PYTHONPATH": f"{checkout}{os.pathsep}{checkout / 'envs'}", "OMP_NUM_THREADS": "1"}
            with file.open("w") as lines:
                command = [sys.executable, Path(__file__).resolve(), "--train", *tasks]
                processes.append(subprocess.Popen(command, env=os.environ | paths, cwd=checkout, stdout=lines))
        if any([process.wait() for process in processes]):  # noqa: C419  both must have ended
            sys.exit("A side has failed.")
        return [pd.read_json(file, lines=True).dropna() for file in files]


def smoothed(run: pd.DataFrame, window: float) -> pd.Series:
    """By seconds: the mean return of the episodes that have ended in the last `window` steps."""
    steps = run["env_steps"].to_numpy()
    weights = ((steps <= steps[:, None]) & (steps > steps[:, None] - window)) * run["episodes"].to_numpy()
    return pd.Series(weights @ run["return_mean"].to_numpy() / weights.sum(axis=1), run["seconds"])


def compared(task: str, sides: list[pd.DataFrame]) -> dict:
    theirs, ours = (
        [smoothed(run, TASKS[task]["steps"] / 25) for _, run in side[side["task"] == task].groupby("seed")]
        for side in sides
    )
    first, last, our_last = (
        np.median([run.iloc[end] for run in runs]) for runs, end in ((theirs, 0), (theirs, -1), (ours, -1))
    )
    score = first + 0.9 * (last - first)
    their_time, our_time = (
        np.median([min(run.index[run >= score], default=math.inf) for run in runs]) for runs in (theirs, ours)
    )
    times = {"their seconds": their_time, "ours": our_time, "ratio": their_time / our_time}
    return {"task": task, "score": score} | times | {"their final": last, "our final": our_last}


if __name__ == "__main__":
    if sys.argv[1] == "--train":
        train(sys.argv[2:])
        sys.exit()
    tasks = sys.argv[2:] or list(TASKS)
    sides = curves_of([Path(sys.argv[1]).resolve(), HERE], tasks)
    table = pd.DataFrame(compared(task, sides) for task in tasks)
    mean, worst = table["ratio"].prod() ** (1 / len(table)), table["ratio"].min()
    fall = ((table["their final"] - table["our final"]) / table["their final"].abs()).max()
    print(table.to_string(index=False, float_format="%.3g"))
    print(f"Geometric mean: {mean:.2f} times as soon, floor {MEAN_FLOOR}, aim {MEAN_AIM}")
    print(f"Worst task: {worst:.2f}, floor {WORST_FLOOR}, aim {WORST_AIM}")
    print(f"Largest fall of a final return: {max(fall, 0):.1%}, at most {LARGEST_FALL:.0%}")
    sys.exit(bool(mean < MEAN_FLOOR or worst < WORST_FLOOR or fall > LARGEST_FALL))
