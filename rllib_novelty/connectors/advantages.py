"""Generalised advantage estimation on arrays."""

from typing import Any

import numpy as np
from numba import njit
from ray.rllib.connectors.connector_v2 import ConnectorV2

from novelty_envs.batched import RUNNING, SUCCESS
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
    def __init__(self, gamma: float, lambda_: float) -> None:
        super().__init__()
        self._gamma, self._lambda = gamma, lambda_

    def __call__(self, *, rl_module: Any, batch: Batch, **kwargs: Any) -> Batch:
        terminated, ended = batch[columns.OUTCOMES] == SUCCESS, batch[columns.OUTCOMES] != RUNNING
        for column in (columns.VALUES, columns.ADVANTAGES, columns.VALUE_TARGETS):
            batch[column] = []
        for agent, (steps, rewards) in enumerate(zip(batch[columns.STEPS], batch[columns.REWARDS], strict=True)):
            by_row = rl_module[f"agent_{agent}"].values_of(steps)
            values, next_values = by_row.take(steps.before), by_row.take(steps.after)
            advantages = gae(rewards, values, next_values, terminated, ended, self._gamma, self._lambda)
            batch[columns.VALUES].append(by_row)
            batch[columns.ADVANTAGES].append(advantages)
            batch[columns.VALUE_TARGETS].append(values + advantages)
        return batch
