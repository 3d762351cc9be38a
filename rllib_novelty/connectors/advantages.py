"""Generalised advantage estimation on arrays."""

from typing import Any

import numpy as np
from numba import njit
from ray.rllib.connectors.connector_v2 import ConnectorV2

from novelty_envs.batched import RUNNING, SUCCESS
from rllib_novelty.bonuses.steps import State
from rllib_novelty.connectors import columns
from rllib_novelty.connectors.columns import Batch


@njit(cache=True)
def gae(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    terminated: np.ndarray,
    ended: np.ndarray,
    gamma: float,
    lambda_: float,
) -> np.ndarray:
    """All [time, env]. A time limit or the batch's end is bootstrapped. Compiled: it is a recursion in time."""
    advantages, later = np.empty_like(rewards), np.zeros(rewards.shape[1])
    for time in range(len(rewards) - 1, -1, -1):
        for env in range(rewards.shape[1]):
            future = 0.0 if terminated[time, env] else next_values[time, env]
            error = rewards[time, env] + gamma * future - values[time, env]
            later[env] = error + (0.0 if ended[time, env] else gamma * lambda_ * later[env])
            advantages[time, env] = later[env]
    return advantages


class EstimateAdvantages(ConnectorV2):
    """Runs the critics, and carries recurrent ones' state from batch to batch."""

    def __init__(self, gamma: float, lambda_: float) -> None:
        super().__init__()
        self._gamma, self._lambda = gamma, lambda_
        self._carried: State = {}

    def __call__(self, *, rl_module: Any, batch: Batch, **kwargs: Any) -> Batch:
        terminated, ended = batch[columns.OUTCOMES] == SUCCESS, batch[columns.OUTCOMES] != RUNNING
        batch[columns.CRITIC_STATE] = self._carried.get("critics", np.zeros_like(batch[columns.ACTOR_STATE]))
        team = [rl_module[f"agent_{agent}"].values(batch, agent) for agent in range(len(batch[columns.STEPS]))]
        advantages = [
            gae(rewards, values.before, values.after, terminated, ended, self._gamma, self._lambda)
            for rewards, values in zip(batch[columns.REWARDS], team, strict=True)
        ]
        batch[columns.VALUES], batch[columns.ADVANTAGES] = [values.by_row for values in team], advantages
        batch[columns.VALUE_TARGETS] = [values.before + own for values, own in zip(team, advantages, strict=True)]
        if team[0].state is not None:
            self._carried = {"critics": np.stack([values.state for values in team])}
        return batch

    def get_state(self, *args: Any, **kwargs: Any) -> State:
        return self._carried

    def set_state(self, state: State) -> None:
        self._carried = state
