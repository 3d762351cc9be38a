"""Generalised advantage estimation on arrays."""

from typing import Any

import numpy as np
from ray.rllib.connectors.connector_v2 import ConnectorV2

from novelty_envs.batched import RUNNING, terminates
from novelty_envs.compiling import compiled
from rllib_novelty.bonuses.steps import State
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors import columns
from rllib_novelty.connectors.columns import Batch, Estimate, Values


@compiled
def gae(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    ended: np.ndarray,
    survived: np.ndarray,
    gamma: float,
    lambda_: float,
) -> np.ndarray:
    """The advantages. All arrays are [time, env], and `next_values` is 0 after a termination.

    The end of an episode or of the batch is bootstrapped from `next_values`. A dead agent has no action to be
    judged, so all that it is still paid goes, discounted and with a lambda of 1, to its last live step.
    It is compiled because it is a recursion in time.
    """
    advantages, later = np.empty_like(rewards), np.zeros(rewards.shape[1])
    for time in range(len(rewards) - 1, -1, -1):
        for env in range(rewards.shape[1]):
            error = rewards[time, env] + gamma * next_values[time, env] - values[time, env]
            carried = 0.0 if ended[time, env] else gamma * (lambda_ if survived[time, env] else 1.0)
            later[env] = error + carried * later[env]
            advantages[time, env] = later[env]
    return advantages


def task_estimate(batch: Batch, agent: int, values: Values, gamma: float, lambda_: float) -> Estimate:
    """The critic also learns what being dead is worth, since a time limit or the batch's end may come then."""
    steps, endings = batch[columns.STEPS][agent], batch[columns.ENDINGS][agent]
    next_values = np.where(terminates(endings), np.float32(0), values.after)
    rewards = np.ascontiguousarray(batch[columns.REWARDS][agent], np.float32)
    advantages = gae(rewards, values.before, next_values, endings != RUNNING, steps.valid, gamma, lambda_)
    return Estimate(values.by_row, advantages, values.before + advantages, columns.takes_part(batch, agent))


class EstimateAdvantages(ConnectorV2):
    """Runs the critics, and carries recurrent ones' state from batch to batch."""

    def __init__(self, trial: TrialConfig) -> None:
        super().__init__()
        self._trial = trial
        self._carried: State = {}

    def __call__(self, *, rl_module: Any, batch: Batch, **kwargs: Any) -> Batch:
        ppo = self._trial.ppo
        task = [
            task_estimate(batch, agent, values, ppo.gamma, ppo.gae_lambda)
            for agent, values in enumerate(self._values(rl_module, batch, "critic"))
        ]
        batch[columns.ESTIMATES] = {"critic": task}
        batch[columns.ADVANTAGES] = [own.advantages for own in task]
        batch[columns.VALUE_TARGETS], batch[columns.TRAINED] = [own.targets for own in task], batch[columns.ACTED]
        return batch

    def _values(self, rl_module: Any, batch: Batch, critic: str) -> list[Values]:
        """Of one critic, for each agent."""
        start = self._carried.get(f"{critic}s", np.zeros_like(batch[columns.ACTOR_STATE]))
        batch.setdefault(columns.CRITIC_STATES, {})[critic] = start
        agents = range(len(batch[columns.STEPS]))
        team = [rl_module[self._trial.module_id(agent)].values(batch, agent, critic) for agent in agents]
        if team[0].state is not None:
            self._carried[f"{critic}s"] = np.stack([values.state for values in team])
        return team

    def get_state(self, *args: Any, **kwargs: Any) -> State:
        return dict(self._carried)

    def set_state(self, state: State) -> None:
        self._carried = dict(state)
