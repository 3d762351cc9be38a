"""What Tune, the run folders and the checkpoints cost: 16 trials of 5M steps on two cores.

    python benchmarks/grid.py

The other side is two plain loops over `Algorithm.train()`, in two Ray tasks, with eight of the same trials each.
Ray is started before either clock. Starting a process and importing RLlib count against the grid and not against
the loops. Exits with 1 if the grid reaches under 80% of the loops' throughput.
"""

import sys
import tempfile
import time
from typing import Any

import ray

import rllib_novelty
from rllib_novelty.experiments.cluster import connected

SETTINGS, SEEDS = {"env": "grid/pass", "steps": 5e6}, range(16)


@ray.remote(num_cpus=1, max_calls=1)
def plain_loop(settings: dict[str, Any], seeds: range) -> float:
    rllib_novelty.build_algorithm(settings).train()
    start = time.perf_counter()
    for seed in seeds:
        algorithm = rllib_novelty.build_algorithm(settings | {"seed": seed})
        while not algorithm.train()["done"]:
            pass
        algorithm.stop()
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        planned = rllib_novelty.dry_run(SETTINGS, grid={"seed": range(1000)}, out=out)
        print(f"{len(planned):,} trials planned in {time.perf_counter() - start:.1f} s")
        with connected("local"):
            loops = max(ray.get([plain_loop.remote(SETTINGS, SEEDS[half::2]) for half in (0, 1)]))
            start = time.perf_counter()
            study = rllib_novelty.train(SETTINGS, grid={"seed": SEEDS}, out=out, progress=False)
            grid = time.perf_counter() - start
    steps = sum(run.metrics["env_steps"].iloc[-1] for run in study.runs)
    print(f"two plain loops {steps / loops:>10,.0f} steps/s\nthe grid        {steps / grid:>10,.0f} steps/s")
    print(f"ratio {loops / grid:.2f}, target 0.80")
    sys.exit(loops / grid < 0.8)
