"""QMIX's speed against EPyMARL's on foraging, in one run on one core, with as many updates for each step.

    python benchmarks/epymarl.py CHECKOUT PYTHON

Both have EPyMARL's batch: one update on 32 episodes after each episode. Both have 64 units, shared weights, the
same mixer and no bonus. They are timed with a GRU, which is our default, and with a second plain layer in its
place, which is EPyMARL's. Starting and evaluating are not counted. Exits with 1 if a ratio is under the floor.

The docs' figure is from uoe-agents/epymarl at cbc38c0, with sacred 0.8.7, lbforaging 2.0.0 and torch 2.13.0.
It imports smaclite whatever the task, for which an empty module will do.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import psutil

from rllib_novelty import build_algorithm

TASK, FLOOR, AIM = "lbforaging:Foraging-8x8-2p-2f-coop-v3", 3, 10
WARM_UP, TIMED = 4096, 12288  # steps
OURS = {"learner": "replay", "scheme": "none", "replay": {"batch_episodes": 32, "episodes_per_update": 1}}
THEIRS = {
    "env_args.key": TASK,
    "env_args.time_limit": 50,
    "hidden_dim": 64,
    "obs_last_action": True,
}
QUIET = {"use_cuda": False, "test_nepisode": 1, "test_interval": 10**9, "log_interval": 1024, "t_max": 10**6}


def our_speed(recurrent: bool) -> float:
    algorithm = build_algorithm({"env": TASK, "ppo.recurrent": recurrent, "model.depth": 2 - recurrent} | OURS)
    for steps in (WARM_UP, TIMED):
        start = time.process_time()
        for _ in range(steps // algorithm.trial.batch_steps):
            algorithm.train()
    return TIMED / (time.process_time() - start)


def their_speed(checkout: str, python: str, recurrent: bool) -> float:
    """From its processor time at two of the lines in which it reports its steps."""
    settings = [f"{key}={value}" for key, value in (THEIRS | QUIET | {"use_rnn": recurrent}).items()]
    command = [python, "-u", f"{checkout}/src/main.py", "--config=qmix", "--env-config=gymma", "with", *settings]
    marks = []
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process,
    ):
        lines = []
        for line in process.stdout:
            lines.append(line)
            if "Recent Stats" in line and (steps := int(line.split("t_env:")[1].split("|")[0])) >= WARM_UP:
                marks.append((steps, sum(psutil.Process(process.pid).cpu_times()[:2])))
                if steps >= marks[0][0] + TIMED:
                    process.kill()
                    return (steps - marks[0][0]) / (marks[-1][1] - marks[0][1])
    raise RuntimeError("EPyMARL ended early:\n" + "".join(lines[-20:]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout")
    parser.add_argument("python")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    ratios = []
    for name, recurrent in (("With a GRU", True), ("Without", False)):
        theirs, ours = their_speed(**vars(parser.parse_args()), recurrent=recurrent), our_speed(recurrent)
        ratios.append(ours / theirs)
        print(
            f"{name}: EPyMARL {theirs:,.0f} steps/s, ours {ours:,.0f}: {ratios[-1]:.1f}x, floor {FLOOR}, aim {AIM}"
        )
    sys.exit(min(ratios) < FLOOR)
