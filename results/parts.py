"""The robust recipe without each of its ways to explore, and with each agent's actions numbered differently.

    python results/parts.py

It trains in this process, appends each run to parts.jsonl, and skips those that are there already.
"""

import contextlib
import json
from pathlib import Path
from unittest import mock

import numpy as np

import rllib_novelty
from rllib_novelty.sampling.sampler import Sampler

LOG = Path(__file__).with_name("parts.jsonl")
SEEDS = 0, 1, 2
TASKS = {
    "Foraging 4s-11x11": {"env": "Foraging-4s-11x11-3p-2f-coop-v3", "steps": 1.2e6},
    "Simulated 3m": {"env": "smac-sim/3m", "steps": 6e5},
}
RENUMBERED = "renumbered"
CONTROLS = {
    "all of it": {},
    "no bonus": {"scheme": "none"},
    "no scouts": {"ppo.scouts": 0},
    "no shared draws": {"ppo.shared_draws": 0},
    "nothing learned from kept wins": {},
    RENUMBERED: {},
    f"{RENUMBERED}, no shared draws": {"ppo.shared_draws": 0},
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
    if control.startswith(RENUMBERED):
        return renumbering(seed)
    if control == "nothing learned from kept wins":
        return mock.patch("rllib_novelty.algorithms.self_imitation.SelfImitationBuffer.draw", return_value=None)
    return contextlib.nullcontext()


def final_return(task, control, seed):
    settings = {"recipe": "robust", "ppo.share_weights": True, "seed": seed} | TASKS[task] | CONTROLS[control]
    with changed_code(control, seed):
        algorithm = rllib_novelty.build_algorithm(settings)
        while not algorithm.finished:
            figures = algorithm.train()["figures"]
    return figures["evaluation/return_mean"]


if __name__ == "__main__":
    done = [json.loads(line) for line in LOG.read_text(encoding="utf-8").splitlines()] if LOG.exists() else []
    for task in TASKS:
        for control in CONTROLS:
            for seed in SEEDS:
                run = {"task": task, "control": control, "seed": seed}
                if not any(run.items() <= earlier.items() for earlier in done):
                    line = json.dumps(run | {"return": round(final_return(task, control, seed), 3)})
                    with LOG.open("a", encoding="utf-8") as log:
                        print(line, file=log)
