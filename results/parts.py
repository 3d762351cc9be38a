"""The robust recipe under each scheme, without each of its parts, and with renumbered actions.

    python results/parts.py

It trains in this process, appends each run to parts.jsonl, and skips those that are there already.
"""

import contextlib
from pathlib import Path
from unittest import mock

import numpy as np

import rllib_novelty
from rllib_novelty.algorithms.self_imitation import SelfImitationBuffer
from rllib_novelty.sampling.sampler import Sampler
from run_log import add_to_log, read_log

LOG = Path(__file__).with_name("parts.jsonl")
SEEDS = 110, 111, 112
TASKS = {
    "3m": {"env": "smac-sim/3m", "env_config.random_starts": True, "steps": 2e6},
    "8m": {"env": "smac-sim/8m", "steps": 1e6},
    "2s3z": {"env": "smax/2s3z", "env_config.reward": "win", "steps": 3e6},
    "NarrowCounter": {"env": "overcooked/narrow-counter", "steps": 2e6},
    "2s-9x9": {"env": "Foraging-2s-9x9-3p-2f-coop-v3", "ppo.recurrent": True, "steps": 1.5e6},
    "2s-11x11": {"env": "Foraging-2s-11x11-3p-2f-coop-v3", "ppo.recurrent": True, "steps": 3e6},
    "4s-11x11": {"env": "Foraging-4s-11x11-3p-2f-coop-v3", "ppo.recurrent": True, "steps": 3e6},
}
OF_THE_PAPER = "8m", "2s3z", "NarrowCounter"
CONTROLS = {  # each one's keys, and its tasks
    "hybrid": ({}, TASKS),
    **{scheme: ({"scheme": scheme}, OF_THE_PAPER) for scheme in ("lifelong", "episodic", "additive")},
    "no balance": ({}, ("2s3z",)),
    "no self-imitation": ({}, ("2s3z", "2s-9x9")),
    "no exploration workers": ({"ppo.scouts": 0}, TASKS),
    "no correlated sampling": ({"ppo.shared_draws": 0}, ("2s-9x9",)),
    "renumbered actions": ({}, ("3m", "2s-9x9")),
}


class Renumbered:
    """A batched task in which agent i's action a is the task's `orders[i, a]`. Its masks follow."""

    def __init__(self, env, facts, orders):
        self._env, self._masks, self._orders = env, facts.mask_columns if facts.masked else None, orders
        self.observations = env.observations.copy()
        self._observe()

    def __getattr__(self, name):
        return getattr(self._env, name)

    def _observe(self):
        self.observations[:] = self._env.observations
        if self._masks:
            masks = self._env.observations[..., self._masks]
            self.observations[..., self._masks] = np.take_along_axis(masks, self._orders[:, None], axis=2)

    def reset(self, which):
        self._env.reset(which)
        self._observe()

    def step(self, actions):
        ended = self._env.step(np.take_along_axis(self._orders, actions, axis=1))
        self._observe()
        return ended


def renumbering(seed):
    """Each agent gets a random order of its own, in training and in the evaluation."""
    plain = Sampler.__init__

    def with_other_numbers(self, task, *arguments, **options):
        plain(self, task, *arguments, **options)
        facts = task.describe()
        numbers = np.tile(np.arange(facts.num_actions, dtype=np.int32), (facts.num_agents, 1))
        self.env = Renumbered(self.env, facts, np.random.default_rng(seed).permuted(numbers, axis=1))

    return mock.patch.object(Sampler, "__init__", with_other_numbers)


def changed_code(control, seed):
    rarity = "rllib_novelty.bonuses.estimators.rarity"
    return {
        "renumbered actions": renumbering(seed),
        "no balance": mock.patch(f"{rarity}.LEAST_EARNED", 1e6),  # beside which nothing that is earned counts
        "no self-imitation": mock.patch.object(SelfImitationBuffer, "draw", return_value=None),
    }.get(control, contextlib.nullcontext())


def run(task, control, seed):
    """The score is the finished policies' share of successes, or on foraging their return."""
    shared = {"recipe": "robust", "ppo.share_weights": True, "evaluation.episodes": 200, "seed": seed}
    with changed_code(control, seed):
        algorithm = rllib_novelty.build_algorithm(shared | TASKS[task] | CONTROLS[control][0])
        while not algorithm.finished:
            figures = algorithm.train()["figures"]
    score = figures["evaluation/return_mean" if "Foraging" in TASKS[task]["env"] else "evaluation/success_rate"]
    add_to_log(LOG, {"task": task, "control": control, "seed": seed, "score": round(score, 3)})


if __name__ == "__main__":
    done = read_log(LOG)
    for control, (_, tasks) in CONTROLS.items():
        for task in tasks:
            for seed in SEEDS:
                if not any((task, control, seed) == (own["task"], own["control"], own["seed"]) for own in done):
                    run(task, control, seed)
