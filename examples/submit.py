"""Run a study on a Ray cluster. This file needs no other, since `ray submit` copies it alone.

    ray submit cluster.yaml examples/submit.py -- --out s3://YOUR-BUCKET/pass
    ray submit cluster-ssh.yaml examples/submit.py

Expect hybrid to solve Pass on most seeds, and lifelong on few or none. Submit it again to resume after a stop.
"""

import argparse

import rllib_novelty

parser = argparse.ArgumentParser()
parser.add_argument("--out", default="runs/pass", help="a folder on the head, or a storage URI")
parser.add_argument("--seeds", type=int, default=7)
parser.add_argument("--steps", type=float, default=10e6)
arguments = parser.parse_args()

experiment = {
    "env": "grid/pass",
    "steps": arguments.steps,
    "grid_search": {"scheme": ["lifelong", "hybrid"], "seed": list(range(arguments.seeds))},
}
study = rllib_novelty.train(experiment, out=arguments.out, address="auto")
print(study.table().to_string(index=False))
