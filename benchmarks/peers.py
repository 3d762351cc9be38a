"""Training speed against Mava's and JaxMARL's own IPPO, in one run on one core, with the batch and network matched.

    python benchmarks/peers.py --mava CHECKOUT PYTHON --jaxmarl CHECKOUT PYTHON

Ours has `robust`, and so a second critic, and theirs no bonus. Compiling is not counted. Exits with 1 if a ratio is
under its floor. Each peer needs its repository and a Python of its own. The docs' figures are from these:

    instadeepai/Mava at 57c8e64: jumanji 1.1.0, jax 0.4.30, flax 0.8.5, optax 0.2.3, chex 0.1.86, distrax 0.1.5,
        numpy 1.26.4, scipy 1.12.0, tensorflow-probability 0.24.0, hydra-core, requests, colorama,
        tqdm, setuptools under 80
    FLAIROx/JaxMARL at c793d09: jaxmarl 0.2.0, jax 0.10.2, flax 0.12.8, optax 0.2.9, distrax 0.1.9, chex 0.1.92,
        hydra-core
"""

import argparse
import gc
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from rllib_novelty import build_algorithm

MATCHED = {
    "recipe": "robust",
    "model.hidden": 64,
    "ppo": {"num_envs": 32, "rollout_length": 300, "epochs": 10, "minibatches": 1, "share_weights": True},
}
KITCHEN = {"observation": "lossless", "auto_cook": True, "reward": "shaped"}
TASKS = {  # the peer, its name for the task, our settings, and the floor
    "RWARE tiny-2ag": ("mava", "rware", {"env": "rware:rware-tiny-2ag-v2"}, 4),
    "Foraging 8x8-2p-2f-coop": ("mava", "lbf", {"env": "lbforaging:Foraging-8x8-2p-2f-coop-v3"}, 3),
    "simple_spread": ("jaxmarl", "mpe", {"env": "mpe/simple_spread"}, 1.5),
    "cramped_room": ("jaxmarl", "overcooked", {"env": "overcooked/cramped_room", "env_config": KITCHEN}, 3),
    "3m": ("jaxmarl", "smax/3m", {"env": "smac-sim/3m", "env_config.reward": "shaped"}, 3),
}
ITERATIONS = 20


def our_speed(settings: dict) -> float:
    algorithm, seconds = build_algorithm(settings | MATCHED), []
    gc.freeze()
    for _ in range(ITERATIONS):
        start = time.process_time()
        algorithm.train()
        seconds.append(time.process_time() - start)
    return algorithm.trial.batch_steps / statistics.median(seconds)


def peers_lines(peer: str, task: str, settings: str, place: list[str], seed: int = 0) -> Iterator[dict]:
    """What it prints after each iteration. It is ended when the caller has had enough."""
    one_thread = {
        "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
        "JAX_PLATFORMS": "cpu",
    }
    checkout, python = place
    command = [python, Path(__file__).with_name(f"peer_{peer}.py"), checkout, task, settings, str(seed)]
    with subprocess.Popen(command, env=os.environ | one_thread, text=True, stdout=subprocess.PIPE) as process:
        try:
            yield from (json.loads(line) for line in process.stdout if line.startswith("{"))
            if process.wait():
                raise subprocess.CalledProcessError(process.returncode, command)
        finally:
            process.kill()


def peers_speed(peer: str, task: str, place: list[str]) -> float:
    seconds = [line["seconds"] for line in itertools.islice(peers_lines(peer, task, "matched", place), 6)]
    return 32 * 300 / statistics.median(later - earlier for earlier, later in itertools.pairwise(seconds))


def parser_of_places(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    for name in ("mava", "jaxmarl"):
        parser.add_argument(f"--{name}", nargs=2, metavar=("CHECKOUT", "PYTHON"), required=True)
    return parser


if __name__ == "__main__":
    places, misses = vars(parser_of_places(__doc__).parse_args()), 0
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for name, (peer, task, settings, floor) in TASKS.items():
        theirs, ours = peers_speed(peer, task, places[peer]), our_speed(settings)
        print(
            f"{name:<26}{ours:>9,.0f} steps/s  {peer:<8}{theirs:>8,.0f}  {ours / theirs:.1f}x  floor {floor}",
            flush=True,
        )
        misses += ours / theirs < floor
    sys.exit(bool(misses))
