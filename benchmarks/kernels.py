"""What each small kernel gains over its twin in plain NumPy or torch, as a share of whole iterations.

    python benchmarks/kernels.py

routes.py has the networks' kernels. Exits with 1 if one here gains under 15% on both tasks.
"""

import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np

from measure import ours, ray_on_one_core
from rllib_novelty.algorithm import actors, policy_table
from rllib_novelty.callbacks import coverage

TURNS, ITERATIONS = 9, 3
NUMBERS: dict[int, dict[bytes, int]] = {}  # by agent, in place of the compiled hash


def tally(earlier: Any, first: Any, valid: Any, closing: Any, running: Any, closed: Any) -> None:
    ended, is_new, visits = [], valid & (earlier == 0), valid * (earlier + 1)
    for step in range(len(earlier)):
        running[first[step]] = 1
        running[:, 0] += is_new[step]
        running[:, 1] = np.maximum(running[:, 1], visits[step])
        ended.append(running[closing[step]])
    closed[:] = np.concatenate(ended)


def draw(probabilities: Any, rows: Any, uniforms: Any, actions: Any) -> None:
    own = probabilities[np.arange(len(rows))[:, None], rows, :-1]
    actions[:] = (uniforms[..., None] >= own.cumsum(axis=-1)).sum(axis=-1)


def number(bits: Any, which: Any, known: Any, slots: Any, sizes: Any, rows: Any) -> bool:
    for agent, asked in enumerate(which != 0):
        numbers = NUMBERS[agent] = NUMBERS[agent] if sizes[agent] else {}
        rows[agent, asked] = found = [numbers.setdefault(row.tobytes(), len(numbers)) for row in bits[agent, asked]]
        known[agent, found], sizes[agent] = bits[agent, asked], len(numbers)
    return True


@contextmanager
def plain_adam(algorithm: Any) -> Iterator[None]:
    optimizers = algorithm.learner.optimizers.values()
    for optimizer in optimizers:
        optimizer.uses_kernel = False
    yield
    for optimizer in optimizers:
        optimizer.uses_kernel = True


def twins(algorithm: Any) -> dict[str, AbstractContextManager]:
    return {
        "numbering observations": patch.object(policy_table, "_number", number),
        "drawing actions": patch.object(actors, "draw", draw),
        "coverage": patch.object(coverage, "_tally", tally),
        "Adam": plain_adam(algorithm),
    }


def processor_seconds(algorithm: Any) -> float:
    start = time.process_time()
    for _ in range(ITERATIONS):
        algorithm.train()
    return time.process_time() - start


def gain(algorithm: Any, name: str) -> float:
    with twins(algorithm)[name]:
        plain = processor_seconds(algorithm)
    return plain / processor_seconds(algorithm) - 1


if __name__ == "__main__":
    with ray_on_one_core():
        algorithms = [ours({"env": env}) for env in ("grid/pass", "overcooked/small-coor")]
        gains = {
            name: [statistics.median(gain(algorithm, name) for _ in range(TURNS)) for algorithm in algorithms]
            for name in twins(algorithms[0])
        }
    print(f"{'':<24}{'Pass':>12}{'small-coor':>12}")
    for name, shares in gains.items():
        print(f"{name:<24}" + "".join(f"{share:>12.0%}" for share in shares))
    sys.exit(min(map(max, gains.values())) < 0.15)
