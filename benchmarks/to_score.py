"""Core-seconds to a score, against Mava and JaxMARL, each with its own settings. See peers.py for their set-up.

    python benchmarks/to_score.py --mava CHECKOUT PYTHON --jaxmarl CHECKOUT PYTHON [--patience 20] [--seeds 3]
    [TASK...]

A score is reached when the training episodes of the last 50,000 steps have it on average. A peer that has not
reached it in `patience` times our seconds is stopped, and the ratio is then at least that. A ratio is of the
medians over the seeds. Compiling is not counted. Exits with 1 if a ratio is under the floor.
"""

import gc
import math
import os
import statistics
import sys
import time
from collections.abc import Iterator

from measure import ours
from peers import TASKS, parser_of_places, peers_lines

RACES = {  # the peer, its name for the task, our settings, and the score
    "RWARE tiny-2ag": (*TASKS["RWARE tiny-2ag"][:3], 10),
    "Foraging 8x8-2p-2f-coop": (*TASKS["Foraging 8x8-2p-2f-coop"][:3], 0.9),
    "cramped_room": (*TASKS["cramped_room"][:3], 200),
    "SMAX 2s3z": ("jaxmarl", "smax/2s3z", {"env": "smax/2s3z"}, 1.5),
    "simple_spread": (*TASKS["simple_spread"][:3], -18),
}
FLOOR, AIM, WINDOW = 8, 20, 50_000


def our_lines(settings: dict, seed: int) -> Iterator[dict]:
    settings = settings | {"recipe": "robust", "ppo.share_weights": True, "seed": seed}
    ours(settings)  # which loads the compiled code
    gc.freeze()
    start = time.process_time()
    algorithm = ours(settings)
    while not algorithm.finished:
        row = algorithm.train()["figures"]
        yield {"seconds": time.process_time() - start, "steps": row["env_steps"], "return": row["return_mean"]}


def race(lines: Iterator[dict], score: float, most_seconds: float) -> dict:
    """The line at which it has reached the score or run out of time, with the mean return that it then had."""
    recent: list[dict] = []
    for line in lines:
        recent = [old for old in [*recent, line] if old["steps"] > line["steps"] - WINDOW]
        returns = [old["return"] for old in recent if old["return"] is not None and math.isfinite(old["return"])]
        mean = statistics.fmean(returns or [-math.inf])
        if mean >= score or line["seconds"] > most_seconds:
            break
    return line | {"return": mean}


if __name__ == "__main__":
    parser = parser_of_places(__doc__)
    parser.add_argument("--patience", type=float, default=AIM)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("tasks", nargs="*", metavar="TASK")
    asked, misses = vars(parser.parse_args()), 0
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for name in asked["tasks"] or RACES:
        peer, task, settings, score = RACES[name]
        own = [race(our_lines(settings, seed), score, math.inf) for seed in range(asked["seeds"])]
        seconds = statistics.median(end["seconds"] if end["return"] >= score else math.inf for end in own)
        limit = asked["patience"] * min(seconds, max(end["seconds"] for end in own))
        theirs = [
            race(peers_lines(peer, task, "own", asked[peer], seed), score, limit) for seed in range(asked["seeds"])
        ]
        for side, ends in (("ours", own), (peer, theirs)):
            by_seed = (
                f"{end['return']:.3g} after {end['steps']:,} steps and {end['seconds']:.1f} s" for end in ends
            )
            print(f"{name}, {side}: {'; '.join(by_seed)}")
        middle = statistics.median_low((end["seconds"], end["return"] < score) for end in theirs)
        ratio, was_stopped = middle[0] / seconds, middle[1]
        print(f"{name}: {'over ' * was_stopped}{ratio:.1f}x, floor {FLOOR}, aim {AIM}", flush=True)
        misses += ratio < FLOOR
    sys.exit(bool(misses))
