"""Generalised advantage estimation on arrays."""

from typing import Any

import numpy as np
from numba import njit
from ray.rllib.connectors.connector_v2 import ConnectorV2

from novelty_envs.batched import RUNNING, terminates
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
    acted: np.ndarray,
    survived: np.ndarray,
    gamma: float,
    lambda_: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Advantages, and which steps have one. All are [time, env]. Compiled: it is a recursion in time.

    A time limit or the batch's end is bootstrapped. What a dead agent is paid goes, discounted, to its last live
    step. If the batch ends before that is known, the step is left out, and the one before it is bootstrapped.
    """
    advantages, trained = np.zeros_like(rewards), np.zeros(rewards.shape, np.bool_)
    later, posthumous = np.zeros(rewards.shape[1]), np.zeros(rewards.shape[1])
    known = np.zeros(rewards.shape[1], np.bool_)
    for time in range(len(rewards) - 1, -1, -1):
        for env in range(rewards.shape[1]):
            if ended[time, env]:
                later[env], posthumous[env], known[env] = 0.0, 0.0, True
            future = (
                0.0 if terminated[time, env] else next_values[time, env] if survived[time, env] else posthumous[env]
            )
            if not acted[time, env]:
                posthumous[env] = rewards[time, env] + gamma * future
            elif known[env] or survived[time, env]:
                later[env] = rewards[time, env] + gamma * future - values[time, env] + gamma * lambda_ * later[env]
                advantages[time, env], trained[time, env] = later[env], True
    return advantages, trained


class EstimateAdvantages(ConnectorV2):
    """Runs the critics, and carries recurrent ones' state from batch to batch."""

    def __init__(self, gamma: float, lambda_: float) -> None:
        super().__init__()
        self._gamma, self._lambda = gamma, lambda_
        self._carried: State = {}

    def __call__(self, *, rl_module: Any, batch: Batch, **kwargs: Any) -> Batch:
        terminated, ended = terminates(batch[columns.ENDINGS]), batch[columns.ENDINGS] != RUNNING
        batch[columns.CRITIC_STATE] = self._carried.get("critics", np.zeros_like(batch[columns.ACTOR_STATE]))
        team = [rl_module[f"agent_{agent}"].values(batch, agent) for agent in range(len(batch[columns.STEPS]))]
        estimates = [
            gae(rewards, values.before, values.after, *flags, steps.valid, self._gamma, self._lambda)
            for rewards, values, steps, *flags in zip(
                batch[columns.REWARDS],
                team,
                batch[columns.STEPS],
                terminated,
                ended,
                batch[columns.ACTED],
                strict=True,
            )
        ]
        advantages, batch[columns.TRAINED] = zip(*estimates, strict=True)
        batch[columns.VALUES], batch[columns.ADVANTAGES] = [values.by_row for values in team], advantages
        batch[columns.VALUE_TARGETS] = [values.before + own for values, own in zip(team, advantages, strict=True)]
        if team[0].state is not None:
            self._carried = {"critics": np.stack([values.state for values in team])}
        return batch

    def get_state(self, *args: Any, **kwargs: Any) -> State:
        return self._carried

    def set_state(self, state: State) -> None:
        self._carried = state
