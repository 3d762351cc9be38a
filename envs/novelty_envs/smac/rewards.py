"""The sparse rewards, which the game, the simulator and SMAX share."""

from typing import Literal

import numpy as np

Reward = Literal["win", "sign", "shaped", "kills", "kills-only"]

WIN_REWARD, KILL_REWARD = 200.0, 10.0
DEATH_REWARDS = {"kills": -5.0, "kills-only": 0.0}  # by each reward that counts kills


def sparse_reward(kind: str, verdicts: np.ndarray) -> np.ndarray:
    """From SMAC's own sparse reward, which is 1 for a win and -1 for a defeat."""
    return verdicts if kind == "sign" else WIN_REWARD * (verdicts > 0)


def casualty_reward(kind: str, allies: int, fallen: np.ndarray) -> np.ndarray:
    """What kills and deaths add to the win, from which units [..., unit] have fallen in this step, allies first."""
    return KILL_REWARD * fallen[..., allies:].sum(axis=-1) + DEATH_REWARDS[kind] * fallen[..., :allies].sum(axis=-1)


def goal_reward(kind: str) -> float | None:
    return {"sign": 1.0, "shaped": None}.get(kind, WIN_REWARD)


def score_range(kind: str, enemies: int, shaped_total: float) -> tuple[float, float] | None:
    with_kills = dict.fromkeys(DEATH_REWARDS, (0.0, WIN_REWARD + KILL_REWARD * enemies))
    return {"sign": (-1.0, 1.0), "shaped": (0.0, shaped_total), **with_kills}.get(kind)
