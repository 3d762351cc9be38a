"""The SMAC simulator on one core: its steps alone under random play, and whole training with hybrid and sum.

    python benchmarks/simulator.py

Exits with 1 if 3m steps under 200,000 times a second.
"""

import sys
import time

import numpy as np

from measure import ours, ray_on_one_core, speed
from novelty_envs.catalog import load_task

NUM_ENVS, STEPS, ITERATIONS = 32, 3000, 30


def steps_a_second(name: str) -> float:
    """Observations, masks and resets count. Choosing the actions does not."""
    task, rng, spent = load_task(name), np.random.default_rng(0), []
    env, masks = task.batched(range(NUM_ENVS)), task.describe().mask_columns
    for _ in range(1 + STEPS):
        allowed = env.observations[..., masks]
        actions, start = (allowed * rng.random(allowed.shape)).argmax(axis=-1).astype(np.int32), time.perf_counter()
        if env.step(actions):
            env.reset(env.outcomes.copy())
        spent.append(time.perf_counter() - start)
    return NUM_ENVS * STEPS / sum(spent[1:])  # the first loads the compiled code


if __name__ == "__main__":
    with ray_on_one_core():
        print(f"{'':<20}{'steps/s':>12}{'us/agent':>10}{'training':>12}{'us/agent':>10}")
        stepping = {name: steps_a_second(name) for name in ("smac-sim/2m_vs_1z", "smac-sim/3m", "smac-sim/8m")}
        for name, alone in stepping.items():
            algorithm = ours({"env": name, "sharing": "sum"})
            each, speeds = 1e6 / algorithm.description.num_agents, (alone, speed(algorithm, ITERATIONS))
            print(f"{name:<20}" + "".join(f"{value:>12,.0f}{each / value:>10.2f}" for value in speeds))
    sys.exit(stepping["smac-sim/3m"] < 200_000)
