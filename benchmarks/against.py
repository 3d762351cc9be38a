"""This checkout against another, such as the last release: training on Pass, and a report on 200 runs.

    git worktree add ../release COMMIT
    python benchmarks/against.py ../release

Each side runs in a process of its own, on one core, and the two take turns. The runs are the other checkout's.
Exits with 1 if training keeps under 90% of the other's speed, or if the report takes longer.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

HERE, TURNS = Path(__file__).resolve().parents[1], 3
SCHEMES = "none", "lifelong", "episodic", "hybrid", "additive"


def training(_: str) -> float:
    from rllib_novelty import build_algorithm

    algorithm = build_algorithm({"env": "grid/pass"})
    algorithm.train()
    start = time.process_time()
    for _iteration in range(200):
        algorithm.train()
    return time.process_time() - start


def runs(scratch: str) -> float:
    """One real run of 1,000 iterations, copied under 200 settings: 20 groups of 10 seeds."""
    from rllib_novelty import train

    (run,) = train({"env": "grid/pass", "steps": 1000 * 38_400}, out=Path(scratch, "real"), progress=False).runs
    record = json.loads((run.folder / "run.json").read_text())
    for number, (scheme, coef, seed) in enumerate(product(SCHEMES, (0.1, 1, 3, 10), range(10))):
        ignore = shutil.ignore_patterns("checkpoint-*", "events.*")
        copy = shutil.copytree(run.folder, Path(scratch, "copies", str(number)), ignore=ignore)
        record["config"] |= {"scheme": scheme, "seed": seed}
        record["config"]["novelty"]["coef"] = coef
        (copy / "run.json").write_text(json.dumps(record))
    return 0.0


def reporting(scratch: str) -> float:
    from rllib_novelty import report

    with tempfile.TemporaryDirectory() as out:
        start = time.process_time()
        report(Path(scratch, "copies"), out=out)
        return time.process_time() - start


def in_checkout(checkout: Path, job: str, scratch: str) -> float:
    """The processor seconds that one of the functions above takes with that checkout's code."""
    paths = {"PYTHONPATH": f"{checkout}{os.pathsep}{checkout / 'envs'}", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, __file__, job, scratch]  # Ray's workers import from the working directory too
    output = subprocess.check_output(command, env=os.environ | paths, cwd=checkout, text=True)
    return float(output.split()[-1])


def speed_ratio(other: Path, job: str, scratch: str) -> float:
    turns = [[in_checkout(checkout, job, scratch) for checkout in (other, HERE)] for _ in range(TURNS)]
    ratio = statistics.median(theirs / ours for theirs, ours in turns)
    print(
        f"{job}: {ratio:.2f} of the other's speed. Seconds there and here:", *(f"{a:.1f}/{b:.1f}" for a, b in turns)
    )
    return ratio


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print({"training": training, "runs": runs, "reporting": reporting}[sys.argv[1]](sys.argv[2]))
    else:
        other = Path(sys.argv[1]).resolve()
        with tempfile.TemporaryDirectory() as folder:
            trains = speed_ratio(other, "training", folder) >= 0.9
            in_checkout(other, "runs", folder)
            sys.exit(not (speed_ratio(other, "reporting", folder) >= 1 and trains))
