"""Trains the authors' own code of the improved EOI on our Pac-Men, with and without the method.

    python results/eoi_authors.py SOURCE [--seed N]...

SOURCE is the folder with `run.py` in a checkout of jiechuanjiang/eoi_pymarl. Its learner is PyMARL's QMIX, with the
settings of that repository's README. The score is the finished policies' mean return. Each run is appended to
eoi_authors.jsonl, and those that are there are skipped.
"""

import argparse
import contextlib
import importlib
import itertools
import logging
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
import torch
from ruamel.yaml import YAML

from effect_tasks import PacMen
from run_log import add_to_log, read_log

LOG = Path(__file__).with_name("eoi_authors.jsonl")
SEEDS, STEPS, EPISODES = (0, 1, 2, 3, 4), 150_000, 100
VARIANTS = {"With": {"explore_ratio": 0.2}, "Without": {"episode_ratio": 0}}


class PymarlPacMen:
    """One copy of the task, behind PyMARL's interface. The state is all the agents' observations."""

    def __init__(self, seed: int) -> None:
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
        sizes = {"obs_shape": size, "state_shape": agents * size}
        return sizes | {"n_agents": agents, "n_actions": actions, "episode_limit": self.episode_limit}

    def close(self) -> None:
        self.env.close()


def train(source: Path, variant: str, seed: int) -> float:
    """Their code tests after its first episode, and then whenever an interval has passed."""
    keys: dict[str, Any] = YAML().load(source / "config/default.yaml") | YAML().load(
        source / "config/algs/eoi.yaml"
    )
    keys |= {"env": "pac-men", "env_args": {"seed": seed}, "use_cuda": False, "device": "cpu"}
    keys |= {"t_max": STEPS, "test_interval": STEPS - PacMen(1).max_steps, "test_nepisode": EPISODES}
    np.random.seed(seed)  # noqa: NPY002
    torch.manual_seed(seed)
    run, logger = importlib.import_module("run"), importlib.import_module("utils.logging").Logger(logging.root)
    # Without the method nothing reads its networks, whose training would take most of the time.
    with mock.patch.object(run, "EOI_Trainer_Wrapper") if variant == "Without" else contextlib.nullcontext():
        run.run_sequential(SimpleNamespace(**keys | VARIANTS[variant]), logger)
    _, (_, final) = logger.stats["test_return_mean"]
    return float(final)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=lambda path: Path(path).resolve())
    parser.add_argument("--seed", action="append", type=int)
    asked = parser.parse_args()

    sys.path.insert(0, str(asked.source))
    sys.modules["envs"] = SimpleNamespace(REGISTRY={"pac-men": PymarlPacMen})  # theirs needs StarCraft
    torch.nn.Module.cuda = torch.Tensor.cuda = lambda self: self  # their code takes a GPU for granted
    torch.set_num_threads(1)

    done = {(row["variant"], row["seed"]) for row in read_log(LOG)}
    for seed, variant in itertools.product(asked.seed or SEEDS, VARIANTS):
        if (variant, seed) not in done:
            score = round(train(asked.source, variant, seed), 3)
            add_to_log(LOG, {"variant": variant, "seed": seed, "score": score})
