"""Each learner on a GPU against one core: its speed, and whether it resumes exactly.

    python benchmarks/gpu.py [CASE...]

Exits with 1 if a trial on the GPU does not resume exactly.
"""

import sys
import time

import numpy as np
import tree

from rllib_novelty import build_algorithm
from rllib_novelty.runs.checkpoint import pack, unpack

SMAX, SHARED = {"env": "smax/3m"}, {"ppo.share_weights": True}
CASES = {
    "PPO": SMAX | SHARED,
    "PPO-GRU": SMAX | SHARED | {"ppo.recurrent": True, "model.memory": "gru"},
    "PPO-512": SMAX | SHARED | {"model.hidden": 512},
    "PPO-continuous": {"env": "mpe/simple_spread", "env_config.continuous_actions": True},
    "HAPPO": SMAX | {"learner": "happo"},
    "PQN-QMIX": SMAX | SHARED | {"learner": "pqn", "pqn.mixer": "qmix"},
    "QMIX": SMAX | {"learner": "replay"},
    "QPLEX": SMAX | {"learner": "replay", "replay.mixer": "qplex"},
    "CDS": SMAX | {"recipe": "cds"},
    "MAVEN": SMAX | {"recipe": "maven"},
}
WARM_UP, TIMED = 3, 3  # iterations


def trained(algorithm, iterations: int) -> np.ndarray:
    for _ in range(iterations):
        algorithm.train()
    return np.concatenate(tree.flatten(algorithm.get_weights()), axis=None)


def measured(settings: dict) -> tuple[float, bool]:
    """Steps a second, and whether a resumed copy ends with the same weights."""
    unbroken, resumed = build_algorithm(settings), build_algorithm(settings)
    trained(unbroken, WARM_UP)
    resumed.set_state(unpack(pack(unbroken.get_state())))
    expected, start = trained(unbroken, TIMED), time.perf_counter()
    found = trained(resumed, TIMED)
    return TIMED * resumed.trial.batch_steps / (time.perf_counter() - start), np.array_equal(found, expected)


if __name__ == "__main__":
    all_resume = True
    for name in sys.argv[1:] or CASES:
        (on_cpu, _), (on_gpu, resumes) = (measured(CASES[name] | {"num_gpus": gpus}) for gpus in (0, 1))
        print(
            f"{name}: {on_gpu:,.0f} steps a second, {on_gpu / on_cpu:.2f} of one core's. Resumes: {resumes}",
            flush=True,
        )
        all_resume &= resumes
    sys.exit(not all_resume)
