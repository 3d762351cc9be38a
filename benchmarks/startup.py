"""The wait around training: a whole `train` of one batch, and what a first run spends on compiling.

    python benchmarks/startup.py [OTHER_CHECKOUT]

The command, with its report and with its kernels compiled already, is measured against the least that any program
on RLlib takes: starting Ray, and importing RLlib in one worker. Compiling is measured against another checkout,
such as the last release, if one is named. All of it runs on one core, in three turns.
Exits with 1 if a median misses its target.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

HERE, TURNS = Path(__file__).resolve().parents[1], 3

LEAST = """
import ray
ray.init("local", include_dashboard=False)
@ray.remote
def load():
    import ray.rllib.algorithms.algorithm, torch
ray.get(load.remote())
ray.shutdown()
"""
COMPILING = """
from numba.core import event
seconds = []
with event.install_timer("numba:compile", seconds.append):
    from rllib_novelty import build_algorithm
    algorithm = build_algorithm({"env": "grid/pass"})
    for _ in range(3):
        algorithm.train()
print(seconds[0])
"""
QUIET_RAY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def python(*arguments: str, **variables: str) -> str:
    command, env = [sys.executable, *arguments], os.environ | QUIET_RAY | variables
    return subprocess.run(
        command, env=env, cwd=tempfile.gettempdir(), check=True, capture_output=True, text=True
    ).stdout


def timed(*arguments: str) -> float:
    start = time.perf_counter()
    python(*arguments)
    return time.perf_counter() - start


def one_batch() -> float:
    with tempfile.TemporaryDirectory() as out:
        return timed("-m", "rllib_novelty", "train", "grid/pass", "--set", "steps=38400", "--out", out)


def compiling(checkout: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        paths = f"{checkout}{os.pathsep}{checkout / 'envs'}"
        return float(python("-c", COMPILING, NUMBA_CACHE_DIR=cache, PYTHONPATH=paths).split()[-1])


def is_within(name: str, target: float, own: Callable[[], float], other: Callable[[], float]) -> bool:
    turns = [(own(), other()) for _ in range(TURNS)]
    ratio = statistics.median(ours / theirs for ours, theirs in turns)
    print(
        f"{name}: {ratio:.2f}, for at most {target}. Seconds:", *(f"{a:.1f}/{b:.1f}" for a, b in turns), flush=True
    )
    return ratio <= target


if __name__ == "__main__":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    one_batch()
    met = [is_within("a train of one batch", 1.5, one_batch, lambda: timed("-c", LEAST))]
    for release in sys.argv[1:]:
        met.append(
            is_within("compiling", 0.5, partial(compiling, HERE), partial(compiling, Path(release).resolve()))
        )
    sys.exit(not all(met))
