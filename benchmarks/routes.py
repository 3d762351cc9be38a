"""What grouping and the compiled passes each gain over their plain twins, as a share of whole iterations.

    python benchmarks/routes.py

Exits with 1 if either gains under 15% on every case.
"""

import sys

import numpy as np

from measure import ours, ray_on_one_core, seconds

CASES = {
    "Pass": ({"env": "grid/pass"}, 6),
    "small-coor": ({"env": "overcooked/small-coor", "recipe": "robust"}, 6),
    "smac-sim/3m": ({"env": "smac-sim/3m", "recipe": "robust"}, 3),
    "GRU": ({"env": "grid/pass", "ppo.recurrent": True, "ppo.num_envs": 16}, 1),
}
ROUTES = {"as shipped": {}, "plain torch": {"kernels": False}, "ungrouped": {"grouped": False}}
TURNS = 2

if __name__ == "__main__":
    slowdowns = []
    with ray_on_one_core():
        print(f"{'time of an iteration':<22}" + "".join(f"{route:>14}" for route in ROUTES))
        for name, (settings, iterations) in CASES.items():
            algorithms = [ours(settings, **options) for options in ROUTES.values()]
            spent = np.sum([[seconds(algorithm, iterations) for algorithm in algorithms] for _ in range(TURNS)], 0)
            slowdowns.append(spent / spent[0])
            print(f"{name:<22}" + "".join(f"{value:>13.2f}x" for value in slowdowns[-1]), flush=True)
    sys.exit(bool((np.max(slowdowns, axis=0)[1:] < 1.15).any()))
