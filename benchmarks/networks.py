"""The speed that is left with a third layer, with a memory and with continuous actions, on one core.

    python benchmarks/networks.py [CASE...]

Each pair takes turns, with `recipe: robust` and shared weights. Exits with 1 if a ratio is under its floor.
A case's rate is the arithmetic of its matrix products, as torch counts it, over the whole iteration's time.
"""

import gc
import statistics
import sys
import time
import timeit

import torch
from torch.utils.flop_counter import FlopCounterMode

from measure import ours
from measure import without as without_fast

TURNS = 5
BASE = {"recipe": "robust", "ppo.share_weights": True}
TASKS = {
    "warehouse": {"env": "rware:rware-tiny-4ag-v2"},
    "spread": {"env": "mpe/simple_spread"},
    "5m_vs_6m": {"env": "smac-sim/5m_vs_6m", "env_config.reward": "shaped"},
}
CASES = {  # the change, its floor, and the tasks
    "depth": ({"model.depth": 3}, 0.55, TASKS),
    "memory": ({"ppo.recurrent": True}, 0.4, TASKS),
    "gru": ({"ppo.recurrent": True, "model.memory": "gru"}, 0, TASKS),
    "continuous": ({"env_config.continuous_actions": True}, 0.5, ["spread"]),
}


def core_seconds(algorithm) -> float:
    start = time.process_time()
    algorithm.train()
    return time.process_time() - start


def operations(algorithm) -> int:
    """In the products of one iteration, which here runs in plain torch."""
    with without_fast("mlp", "gru", "mingru"), FlopCounterMode(display=False) as counter:
        algorithm.train()
    return counter.get_total_flops()


def rate_of_a_large_product(size: int = 1024) -> float:
    """In GFLOP/s."""
    matrix = torch.rand(size, size).numpy()
    return (
        2
        * size**3
        / statistics.median(timeit.repeat(lambda: matrix @ matrix, timer=time.process_time, number=1))
        / 1e9
    )


def compare(settings: dict, change: dict) -> tuple[float, list[float]]:
    """The speed that is left, and the rates without and with the change."""
    pair = ours(settings), ours(settings | change)
    gc.freeze()
    turns = [[core_seconds(algorithm) for algorithm in pair] for _ in range(TURNS)]
    rates = [
        operations(own) / statistics.median(seconds) / 1e9
        for own, seconds in zip(pair, zip(*turns, strict=True), strict=True)
    ]
    return statistics.median(plain / changed for plain, changed in turns), rates


if __name__ == "__main__":
    is_missed = False
    for case in sys.argv[1:] or CASES:
        change, floor, tasks = CASES[case]
        for task in tasks:
            ratio, (without, with_it) = compare(BASE | TASKS[task], change)
            is_missed |= ratio < floor
            print(
                f"{case} on {task}: {ratio:.2f} of the speed, for a floor of {floor}.",
                f"GFLOP/s: {without:.0f} without and {with_it:.0f} with it,",
                f"against {rate_of_a_large_product():.0f} in one large product",
                flush=True,
            )
    sys.exit(is_missed)
