"""One task as a VectorEnv against its PettingZoo version, with default settings, on one core.

    python benchmarks/vector_env.py

Exits with 1 if it trains under 5 times as fast.
"""

import gc
import statistics
import sys
from pathlib import Path

from measure import ours, speed

EXAMPLES, TURNS, ITERATIONS = Path(__file__).resolve().parents[1] / "examples", 5, 20

if __name__ == "__main__":
    twins = [ours({"env": f"{EXAMPLES / file}:Ladders"}) for file in ("own_vector_env.py", "own_env.py")]
    gc.freeze()
    turns = [[speed(algorithm, ITERATIONS) for algorithm in twins] for _ in range(TURNS)]
    for vector, single in turns:
        print(f"{vector:>9,.0f} against {single:>7,.0f} steps/s: {vector / single:.1f}x")
    sys.exit(statistics.median(vector / single for vector, single in turns) < 5)
