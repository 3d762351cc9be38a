"""Generalised advantage estimation on arrays."""

from typing import Any

import numpy as np
from ray.rllib.connectors.connector_v2 import ConnectorV2

from novelty_envs.batched import RUNNING, terminates
from rllib_novelty.bonuses.steps import State
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors import columns
from rllib_novelty.connectors.columns import Batch, Estimate, Values

LEAST_DEVIATION = 0.01  # of the task's advantages, as a share of the range of its rewards
PAYING_KEPT = 0.9  # of the running share of batches in which the task has paid, from one batch to the next
RECEDING, LEAST_WEIGHT = 4, 0.05  # the bonus keeps (1 - that share) ** RECEDING of its weight, and at least so much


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
    """
    advantages = rewards + gamma * next_values.astype(float) - values
    carried = ~ended * (gamma * np.where(survived, lambda_, 1.0))
    for time in range(len(rewards) - 2, -1, -1):
        advantages[time] += carried[time] * advantages[time + 1]
    return advantages.astype(rewards.dtype)


def task_estimate(batch: Batch, agent: int, values: Values, gamma: float, lambda_: float) -> Estimate:
    """The critic also learns what being dead is worth, since a time limit or the batch's end may come then."""
    steps, endings = batch[columns.STEPS][agent], batch[columns.ENDINGS][agent]
    next_values = np.where(terminates(endings), np.float32(0), values.after)
    rewards = np.ascontiguousarray(batch[columns.REWARDS][agent], np.float32)
    advantages = gae(rewards, values.before, next_values, endings != RUNNING, steps.valid, gamma, lambda_)
    return Estimate(values.by_row, advantages, values.before + advantages, columns.takes_part(batch, agent))


def continuing_estimate(
    batch: Batch, agent: int, values: Values, start_value: float, gamma: float, lambda_: float
) -> Estimate:
    """For the bonus's own critic. A win or a death leads to the start of the next episode, and its value.

    So ending an episode gives up no bonus, and a team has no reason to dawdle or to flee (after Burda et al.,
    2019).
    """
    steps, endings = batch[columns.STEPS][agent], batch[columns.ENDINGS][agent]
    restarts = terminates(endings) | ~steps.valid
    next_values = np.where(restarts, np.float32(start_value), values.after)
    rewards = np.ascontiguousarray(batch[columns.BONUS_REWARDS][agent], np.float32)
    advantages = gae(
        rewards, values.before, next_values, restarts | (endings != RUNNING), steps.valid, gamma, lambda_
    )
    return Estimate(values.by_row, advantages, values.before + advantages, batch[columns.ACTED][agent])


def _standardised(advantages: np.ndarray, acted: np.ndarray, least_deviation: float = 0.0) -> np.ndarray:
    deviation = max(float(advantages[acted].std(dtype=float)) if acted.any() else 0.0, least_deviation)
    return advantages / deviation if deviation else np.zeros_like(advantages)


class EstimateAdvantages(ConnectorV2):
    """Runs the critics, and gives the policy one advantage. Recurrent critics' state is carried between batches."""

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
        batch[columns.VALUE_TARGETS], batch[columns.TRAINED] = [own.targets for own in task], batch[columns.ACTED]
        advantages = [own.advantages for own in task]
        if ppo.bonus_weight is not None:
            advantages = self._in_their_own_unit(batch, advantages)
        if self._trial.has_bonus_critic:
            batch[columns.ESTIMATES]["bonus_critic"] = bonus = self._bonus_estimates(rl_module, batch)
            terms = [own.advantages for own in bonus]
            if ppo.bonus_weight is not None:
                weights = ppo.bonus_weight * self._receded(batch)
                terms = list(map(np.multiply, weights.tolist(), map(_standardised, terms, batch[columns.ACTED])))
            advantages = list(map(np.add, advantages, terms))
        batch[columns.ADVANTAGES] = advantages
        return batch

    def _bonus_estimates(self, rl_module: Any, batch: Batch) -> list[Estimate]:
        """An episode's start is worth the mean over this batch's starts, or else what it was worth before."""
        ppo, team = self._trial.ppo, self._values(rl_module, batch, "bonus_critic")
        start_values = np.array(self._carried.get("start_values", np.zeros(len(team))))
        for agent, values in enumerate(team):
            if (starts := batch[columns.STEPS][agent].first & batch[columns.ACTED][agent]).any():
                start_values[agent] = values.before[starts].mean()
        self._carried["start_values"] = start_values
        return [
            continuing_estimate(batch, agent, values, start_values[agent], ppo.gamma, ppo.gae_lambda)
            for agent, values in enumerate(team)
        ]

    def _receded(self, batch: Batch) -> np.ndarray:
        """For each agent, the share of its weight that the bonus keeps. It gives way to a task that pays often.

        A batch has paid if some reward lies above its median, which a cost for each step or a rare fine does not.
        """
        agents = range(len(batch[columns.STEPS]))
        rewards = [batch[columns.REWARDS][agent][columns.takes_part(batch, agent)] for agent in agents]
        has_paid = [len(own) > 0 and (own < own.max()).mean() >= 0.5 for own in rewards]
        paid, seen = self._carried["paying"] = PAYING_KEPT * self._carried.get("paying", 0) + np.array(
            [has_paid, np.ones(len(has_paid))]
        )
        return np.maximum((1 - paid / seen) ** RECEDING, LEAST_WEIGHT)

    def _in_their_own_unit(self, batch: Batch, advantages: list[np.ndarray]) -> list[np.ndarray]:
        """The task's advantages over their deviation, which has a floor so that a critic's noise is not blown up.

        The floor follows the range of the rewards so far. While all have been alike, the task has said nothing.
        """
        unseen = np.tile([np.inf, -np.inf], (len(advantages), 1))
        ranges, scaled = np.array(self._carried.get("reward_ranges", unseen)), []
        for agent, own in enumerate(advantages):
            there = columns.takes_part(batch, agent)
            rewards = batch[columns.REWARDS][agent][there]
            if terminates(batch[columns.ENDINGS][agent][there]).any():
                rewards = np.append(rewards, 0)  # which is what every step after a termination pays
            low, high = ranges[agent] = rewards.min(initial=ranges[agent, 0]), rewards.max(initial=ranges[agent, 1])
            floor = float(LEAST_DEVIATION * (high - low))
            scaled.append(
                _standardised(own, batch[columns.ACTED][agent], floor) if high > low else np.zeros_like(own)
            )
        self._carried["reward_ranges"] = ranges
        return scaled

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
