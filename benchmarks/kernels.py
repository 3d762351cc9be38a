"""What each part of the fast path gains: an iteration's time without it, over that with it.

    python benchmarks/kernels.py

Exits with 1 if a part gains under 10% on every case.
"""

import statistics
import sys

from measure import ours, seconds, without

CASES = {
    "Pass": ({"env": "grid/pass"}, ("mlp", "ppo_loss", "adam")),
    "small-coor": ({"env": "overcooked/small-coor"}, ("mlp", "ppo_loss", "adam", "relu")),
    "smac-sim/3m": ({"env": "smac-sim/3m"}, ("mlp", "ppo_loss", "adam", "relu")),
    "GRU": ({"env": "grid/pass", "ppo.recurrent": True, "ppo.num_envs": 16}, ("gru",)),
    "minimal GRU": ({"env": "mpe/simple_spread", "ppo.recurrent": True}, ("mingru",)),
}
TURNS = 3


def slowdown(settings: dict, part: str) -> float:
    """Each side has its own trial."""
    fast, ratios = ours(settings), []
    with without(part):
        plain = ours(settings)
    for _ in range(TURNS):
        with without(part):
            slow = seconds(plain, 1)
        ratios.append(slow / seconds(fast, 1))
    return statistics.median(ratios)


if __name__ == "__main__":
    best: dict[str, float] = {}
    for name, (settings, files) in CASES.items():
        found = {part: slowdown(settings, part) for part in files}
        print(f"{name:<14}", *(f"{part} {ratio:.2f}x " for part, ratio in found.items()), flush=True)
        best |= {part: max(ratio, best.get(part, 0)) for part, ratio in found.items()}
    sys.exit(min(best.values()) < 1.1)
