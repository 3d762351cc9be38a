"""Trains the authors' own code of a method on our Pac-Men, with and without the method.

    python results/authors.py METHOD SOURCE [--seed N]...

SOURCE is the folder with `run.py`: `eoi_pymarl/src` in a checkout of jiechuanjiang/eoi_pymarl for `eoi`, and
`CDS_GRF` in one of lich14/CDS for `cds`. Both build on PyMARL, and keep their repositories' settings. The score is
the finished policies' mean return. Each run is appended to authors.jsonl, and those that are there are skipped.
"""

import argparse
import contextlib
import importlib
import itertools
import logging
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
import torch
from ruamel.yaml import YAML

from effect_tasks import PacMen
from novelty_envs.global_seeds import seeded_globals
from run_log import add_to_log, read_log

LOG = Path(__file__).with_name("authors.jsonl")
SEEDS, STEPS, EPISODES = (0, 1, 2, 3, 4), 150_000, 100
CONFIGS = {
    "eoi": ("default", "algs/eoi"),
    "cds": ("default", "envs/academy_counterattack_hard", "algs/CDS_QPLEX"),
}
VARIANTS = {
    "eoi": {"With": {"explore_ratio": 0.2}, "Without": {"episode_ratio": 0}},
    "cds": {"With": {}, "Without": {"beta": 0, "predict_epoch": 0}},  # no key leaves out the private heads
}


class PymarlPacMen:
    """One copy of the task, behind PyMARL's interface. The state is all the agents' observations."""

    def __init__(self, seed: int, env_name: str) -> None:
        self.env = PacMen(1)
        self.episode_limit, (self.observations, _) = self.env.max_steps, self.env.reset(seed=seed)

    def reset(self) -> None:
        self.observations, _ = self.env.reset()

    def step(self, actions: torch.Tensor) -> tuple[float, bool, dict]:
        self.observations, rewards, ends, *_ = self.env.step(actions.numpy()[:, None])
        return float(rewards[0]), bool(ends[0]), {}

    def get_obs(self) -> list[np.ndarray]:
        return [own[0] for own in self.observations]

    def get_state(self) -> np.ndarray:
        return np.concatenate(self.get_obs())

    def get_avail_actions(self) -> np.ndarray:
        return np.array([np.ones(space.n) for space in self.env.single_action_space])

    def get_env_info(self) -> dict[str, int]:
        (agents, actions), size = self.get_avail_actions().shape, len(self.get_obs()[0])
        sizes = {"obs_shape": size, "unit_dim": size, "state_shape": agents * size}
        return sizes | {"n_agents": agents, "n_actions": actions, "episode_limit": self.episode_limit}

    def close(self) -> None:
        self.env.close()


def train(method: str, source: Path, variant: str, seed: int) -> float:
    """Their code tests after its first episode, and then whenever an interval has passed."""
    keys: dict[str, Any] = {}
    for name in CONFIGS[method]:
        keys |= YAML().load(source / "config" / f"{name}.yaml")
    keys |= VARIANTS[method][variant]
    keys |= {"env": "pac-men", "env_args": {"seed": seed, "env_name": "pac-men"}, "seed": seed}
    keys |= {"use_cuda": False, "device": "cpu", "GPU": "cpu", "save_model": False}
    keys |= {"t_max": STEPS, "test_interval": STEPS - PacMen(1).max_steps, "test_nepisode": EPISODES}
    run, logger = importlib.import_module("run"), importlib.import_module("utils.logging").Logger(logging.root)
    # Without EOI nothing reads its networks, whose training would take most of the time.
    unread = (method, variant) == ("eoi", "Without")
    skipped = mock.patch.object(run, "EOI_Trainer_Wrapper") if unread else contextlib.nullcontext()
    with seeded_globals(seed), skipped, tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        run.run_sequential(SimpleNamespace(**keys), logger)
    _, (_, final) = logger.stats["test_return_mean"]
    return float(final)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("method", choices=CONFIGS)
    parser.add_argument("source", type=lambda path: Path(path).resolve())
    parser.add_argument("--seed", action="append", type=int)
    asked = parser.parse_args()

    sys.path.insert(0, str(asked.source))
    sys.modules["envs"] = SimpleNamespace(REGISTRY={"pac-men": PymarlPacMen})  # theirs needs StarCraft
    torch.nn.Module.cuda = torch.Tensor.cuda = lambda self: self  # their code takes a GPU for granted
    torch.set_num_threads(1)

    done = {(row["variant"], row["seed"]) for row in read_log(LOG) if row["method"] == asked.method}
    for seed, variant in itertools.product(asked.seed or SEEDS, VARIANTS[asked.method]):
        if (variant, seed) not in done:
            score = round(train(asked.method, asked.source, variant, seed), 3)
            add_to_log(LOG, {"method": asked.method, "variant": variant, "seed": seed, "score": score})
