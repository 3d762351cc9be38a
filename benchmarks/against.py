"""This checkout's speed against another's, such as the last release's.

    git worktree add ../release COMMIT
    python benchmarks/against.py ../release [CASE...]

Each side runs in a process of its own. They take many short turns on one core, so that both meet the same load.
Exits with 1 if a case has under 95% of the other's speed.
"""

import gc
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE, TURNS = Path(__file__).resolve().parents[1], 15
SHORTEST_TURN, LONGEST_CASE = 0.2, 30  # seconds
WAREHOUSE, SHARED = {"env": "rware:rware-tiny-4ag-v2"}, {"ppo.share_weights": True}
CASES = {
    "Pass": {"env": "grid/pass"},
    "small-coor": {"env": "overcooked/small-coor"},
    "3m": {"env": "smac-sim/3m"},
    "3m-robust": {"env": "smac-sim/3m", "recipe": "robust"} | SHARED,
    "warehouse": WAREHOUSE,
    "warehouse-shared": WAREHOUSE | SHARED,
    "spread-shared": {"env": "mpe/simple_spread"} | SHARED,
    "spread-20": {"env": "mpe/simple_spread", "env_config.N": 20, "ppo.critic": "state"} | SHARED,
    "memory": {"env": "smax/3m", "ppo.recurrent": True} | SHARED,
    "HAPPO": {"env": "smax/2s3z", "learner": "happo"},
    "PQN-VDN": {"env": "Foraging-8x8-2p-2f-coop-v3", "learner": "pqn"},
    "PQN-QMIX": {"env": "smax/3m", "learner": "pqn", "pqn.mixer": "qmix"} | SHARED,
    "QMIX": {"env": "smax/3m", "learner": "replay", "replay.batch_episodes": 64},
}
FLOOR = 0.95


def serve() -> None:
    """For each line with a case's name, takes a turn, and prints the steps that it made in a processor second."""
    from rllib_novelty import build_algorithm

    name = None
    for line in sys.stdin:
        if line != name:
            name, algorithm = line, build_algorithm(CASES[line.strip()])
            algorithm.train()
            gc.freeze()  # as in a trial: a search of all that was imported would take as long as ten iterations
        start, steps = time.process_time(), 0
        while (seconds := time.process_time() - start) < SHORTEST_TURN:
            algorithm.train()
            steps += algorithm.trial.batch_steps
        print(steps / seconds, flush=True)


def started_in(checkout: Path) -> subprocess.Popen:
    paths = {"PYTHONPATH": f"{checkout}{os.pathsep}{checkout / 'envs'}", "OMP_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, __file__], env=os.environ | paths, cwd=checkout, text=True, **pipes)


def speed(side: subprocess.Popen, case: str) -> float:
    print(case, file=side.stdin, flush=True)
    return float(side.stdout.readline())


def ratio(ours: subprocess.Popen, theirs: subprocess.Popen, case: str) -> float:
    ratios, start = [speed(ours, case) / speed(theirs, case)], time.monotonic()
    while len(ratios) < TURNS and time.monotonic() - start < LONGEST_CASE:
        ratios.append(speed(ours, case) / speed(theirs, case))
    return statistics.median(ratios)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        serve()
    else:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        with started_in(Path(sys.argv[1]).resolve()) as theirs, started_in(HERE) as ours:
            misses = 0
            for case in sys.argv[2:] or CASES:
                found = ratio(ours, theirs, case)
                print(f"{case}: {found:.2f} of the other's speed", flush=True)
                misses += found < FLOOR
        sys.exit(bool(misses))
