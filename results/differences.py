"""Controls for the paper's `hybrid` on SmallCoor without communication: our learner, made to behave as MACE's code.

    python results/differences.py all-but-gru all rnd+time-limit [--seeds 0 1 2]

Each word is one control, which joins names of `CHANGES` with `+`. README.md here lists the differences. The product
has no key for most of them, so they are patched in for the length of a run. Each run adds a line to
differences.jsonl, and one that is there already is not repeated.
"""

import argparse
import dataclasses
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from novelty_envs.batched import TIME_LIMIT, Description
from novelty_envs.overcooked import env as kitchen
from novelty_envs.overcooked.layout import Layout
from novelty_envs.overcooked.rules import FLOOR
from rllib_novelty import build_algorithm
from rllib_novelty.algorithms import advantages, ppo
from rllib_novelty.bonuses.estimators import embedding, rnd
from rllib_novelty.bonuses.estimators.trained import EMBEDDING_SIZE, LEARNING_RATE
from rllib_novelty.data.batch import Batch
from rllib_novelty.models.adam import Adam
from rllib_novelty.models.relu import ReluNetwork
from rllib_novelty.runs.solving import OLDEST_EPISODE, SOLVED_RATE, Streak
from run_log import add_to_log, read_log

LOG = Path(__file__).with_name("differences.jsonl")
SETTINGS = {"env": "overcooked/small-coor", "scheme": "hybrid", "steps": 10e6, "stop_at_success": SOLVED_RATE}
X_OFFSETS, INGREDIENTS = [10, 12, 14, 16, 20, 22, 32], [18, 19, 29, 30]  # entries of a cook's observation
HALF_WIDTH = 6.5  # MACE's code takes 6 for one cook and 7 for the other, and ours has one scale for both

_describe, _task_estimate, _embed = Layout.describe, advantages.task_estimate, embedding.InverseModel.embed
_huber = ppo.huber


def fixtures_in_own_half(terrain: np.ndarray, moves: list[int], start: int) -> list[int]:
    """With the whole middle column, by Manhattan distance and then in reading order."""
    width = moves[1]
    (y, x), middle = np.divmod(np.arange(len(terrain)), width), width // 2
    seen = np.flatnonzero((terrain != FLOOR) & ((x - middle) * (x[start] - middle) >= 0))
    return sorted(seen.tolist(), key=lambda cell: abs(x[cell] - x[start]) + abs(y[cell] - y[start]))


def rescaled(layout: Layout) -> Description:
    scale = (ours := _describe(layout)).scale.copy()
    scale[X_OFFSETS], scale[INGREDIENTS] = 1 / HALF_WIDTH, 1
    return dataclasses.replace(ours, scale=scale)


class MacesRnd(rnd.Rnd):
    """The predictor's hidden layers start alike, and Adam has MACE's epsilon and clipping."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        _, first, *later, _ = self._predictor.layers(self._predictor.flat.data)
        for layer in later:
            layer.copy_(first)
        self._trainer._optimizer = Adam(self._predictor.parameters(), LEARNING_RATE, epsilon=1e-5, max_norm=10)


def one_sided_huber(values: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """A value that exceeds its target by over Huber's delta costs nothing."""
    return _huber(values, targets) * (values - targets <= ppo.HUBER_DELTA)


def no_advantage_at_the_time_limit(
    batch: Batch, values: advantages.Values, gamma: float, lambda_: float
) -> advantages.Estimate:
    """That step is given the reward which its critic expected."""
    rewards = np.where(batch["endings"] == TIME_LIMIT, values.before - gamma * values.after, batch["rewards"])
    return _task_estimate(batch | {"rewards": rewards}, values, gamma, lambda_)


@dataclasses.dataclass
class Change:
    patches: list[tuple[Any, str, Callable[..., Any]]]  # what holds a name, the name, and what takes its place
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)


CHANGES = {
    "gru": Change([], {"ppo.recurrent": True, "ppo.chunk_length": 10}),
    "no-layer-norm": Change([], {"model.layer_norm": False}),
    "scales": Change([(Layout, "describe", rescaled)]),
    "sight": Change([(kitchen, "_fixtures_by_distance", fixtures_in_own_half)]),
    "rnd-batch": Change([(rnd, "minibatches", lambda steps: [np.flatnonzero(steps.valid)])]),
    "rnd-set-up": Change([(rnd, "Rnd", MacesRnd)]),
    "huber": Change([(ppo, "huber", one_sided_huber)]),
    "time-limit": Change([(advantages, "task_estimate", no_advantage_at_the_time_limit)]),
}
TOGETHER = {
    "all": list(CHANGES),
    "all-but-gru": [name for name in CHANGES if name != "gru"],
    "rnd": ["rnd-batch", "rnd-set-up"],
    "none": [],
}

# This one is no difference from MACE, which has no embedding. The paper does not say that its own has length 1.
CHANGES["free-length"] = Change(
    [
        (embedding, "build_encoder", lambda size, rng: ReluNetwork(size, 2, EMBEDDING_SIZE, rng)),
        (embedding.InverseModel, "embed", lambda model, rows: _embed(model, rows) * EMBEDDING_SIZE**0.5),
    ]
)


@contextmanager
def applied(control: str) -> Iterator[dict[str, Any]]:
    """Gives the settings that go with its patches."""
    changes = [CHANGES[name] for word in control.split("+") for name in TOGETHER.get(word, [word])]
    with ExitStack() as stack:
        for change in changes:
            for holder, name, replacement in change.patches:
                stack.enter_context(patch.object(holder, name, replacement))
        yield SETTINGS | {key: value for change in changes for key, value in change.settings.items()}


def run(control: str, seed: int) -> dict[str, Any]:
    start, rows = time.process_time(), []
    with applied(control) as settings:
        algorithm = build_algorithm(settings | {"seed": seed})
        streak = Streak(SOLVED_RATE, algorithm.trial.ppo.rollout_length)
        while not algorithm.finished:
            rows.append(figures := algorithm.train()["figures"])
            streak.add(figures["success_rate"], figures[OLDEST_EPISODE])
        algorithm.stop()
    table = pd.DataFrame(rows)
    steps, by_million = table["env_steps"].iloc[-1], table.groupby((table["env_steps"] - 1) // 1e6).mean()
    return {
        "control": control,
        "seed": seed,
        "solved at": int(steps) if streak.is_complete else None,
        "success by million": by_million["success_rate"].round(3).tolist(),
        "bonus by million": [float(f"{bonus:.2g}") for bonus in by_million["agent_0/bonus"]],
        "seconds": round(time.process_time() - start),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("controls", nargs="+", metavar="CONTROL")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    asked, known = parser.parse_args(), [*TOGETHER, *CHANGES]
    if unknown := [word for control in asked.controls for word in control.split("+") if word not in known]:
        parser.error(f"{unknown[0]} is none of {', '.join(known)}")
    for control in asked.controls:
        for seed in asked.seeds:
            if not any((line["control"], line["seed"]) == (control, seed) for line in read_log(LOG)):
                add_to_log(LOG, run(control, seed))
