"""From rewards and the critics' values to what the critics are fitted to, and what the policies follow.

Arrays are [agent, time, env].
"""

from typing import NamedTuple

import numpy as np

from novelty_envs.batched import RUNNING, terminates
from rllib_novelty.algorithms.ppo_config import Ppo
from rllib_novelty.algorithms.reward_history import RewardHistory
from rllib_novelty.data.batch import Batch, takes_part, without_scouts
from rllib_novelty.data.steps import State

LEAST_DEVIATION = 0.01  # of the task's advantages, as a share of the range of its rewards


class Values(NamedTuple):
    """One critic's, of what each step started from and of what it led to."""

    before: np.ndarray
    after: np.ndarray


class Estimate(NamedTuple):
    """For one critic."""

    values: np.ndarray
    advantages: np.ndarray
    targets: np.ndarray
    fitted: np.ndarray  # the step takes part in the value loss


class Targets(NamedTuple):
    advantages: np.ndarray  # what the policies follow
    estimates: dict[str, Estimate]  # by critic
    bonus_weights: np.ndarray  # [agent]
    is_noise: np.ndarray  # [agent]: its advantages say nothing, and so its policy stays as it is


def gae(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    ended: np.ndarray,
    survived: np.ndarray,
    gamma: float,
    lambda_: float,
) -> np.ndarray:
    """The advantages. `next_values` is 0 after a termination.

    The end of an episode or of the batch is bootstrapped from `next_values`. A dead agent has no action to be
    judged, so all its later rewards go, discounted and with a lambda of 1, to its last live step.
    """
    errors = rewards + gamma * next_values.astype(float) - values
    decays = ~ended * (gamma * np.where(survived, lambda_, 1.0))
    advantages, decays = errors.swapaxes(0, 1), decays.swapaxes(0, 1)
    for time in range(len(advantages) - 2, -1, -1):
        advantages[time] += decays[time] * advantages[time + 1]
    return advantages.swapaxes(0, 1).astype(np.float32)


def task_estimate(batch: Batch, values: Values, gamma: float, lambda_: float) -> Estimate:
    """The critic also learns what being dead is worth, since a time limit or the batch's end may come then."""
    survived, endings = np.stack([steps.valid for steps in batch["steps"]]), batch["endings"]
    next_values = np.where(terminates(endings), np.float32(0), values.after)
    advantages = gae(batch["rewards"], values.before, next_values, endings != RUNNING, survived, gamma, lambda_)
    return Estimate(values.before, advantages, values.before + advantages, takes_part(batch))


def continuing_estimate(
    batch: Batch, values: Values, start_values: np.ndarray, gamma: float, lambda_: float
) -> Estimate:
    """For the bonus's own critic. A success or a death leads to the next episode's start, worth `start_values`.

    So ending an episode gives up no bonus, and a team has no reason to dawdle or to flee (after Burda et al.,
    2019).
    """
    survived, endings = np.stack([steps.valid for steps in batch["steps"]]), batch["endings"]
    restarts = terminates(endings) | ~survived
    next_values = np.where(restarts, start_values.astype(np.float32)[:, None, None], values.after)
    ended = restarts | (endings != RUNNING)
    advantages = gae(batch["bonus_rewards"], values.before, next_values, ended, survived, gamma, lambda_)
    return Estimate(values.before, advantages, values.before + advantages, batch["alive"])


def counted(is_counted: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`values[is_counted]`, without a copy where all are."""
    return (
        values.reshape(is_counted.size, *values.shape[is_counted.ndim :])
        if is_counted.all()
        else values[is_counted]
    )


def _scaled(advantages: np.ndarray, acted: np.ndarray, least_deviation: float = 0.0) -> np.ndarray:
    """One agent's, divided by their standard deviation."""
    deviation = max(float(counted(acted, advantages).std(dtype=float)) if acted.any() else 0.0, least_deviation)
    return advantages / deviation if deviation else np.zeros_like(advantages)


class Advantages:
    """Gives each policy one advantage, from the task's critic and from the bonus's if it has one."""

    def __init__(self, ppo: Ppo, num_agents: int, least_weight: float) -> None:
        self._ppo, self.history = ppo, RewardHistory(num_agents, least_weight)
        self._start_values = np.zeros(num_agents)  # what the start of an episode is worth to the bonus's critic

    def __call__(self, batch: Batch, values: dict[str, Values], coef: float) -> Targets:
        """`values` are by critic, and `coef` is the bonus's. Of exploration workers, only the rewards are noted."""
        ppo = self._ppo
        if ppo.bonus_weight is not None or ppo.entropy_floor or ppo.kept_wins or ppo.optimiser == "soap":
            self.history.add_batch(batch)
        batch = without_scouts(batch)
        estimates = {"critic": task_estimate(batch, values["critic"], ppo.gamma, ppo.gae_lambda)}
        task, bonus = estimates["critic"].advantages, np.zeros(batch["alive"].shape, np.float32)
        if "bonus_critic" in values:
            estimates["bonus_critic"] = self._bonus_estimate(batch, values["bonus_critic"])
            has_bonus = batch["bonus_rewards"].any(axis=(1, 2))  # or its advantages are only a critic's noise
            bonus[has_bonus] = estimates["bonus_critic"].advantages[has_bonus]
        weights = self.history.bonus_weights(coef, ppo.bonus_weight)
        by_agent = zip(task, bonus, batch["alive"], weights.tolist(), self.history.spans.tolist(), strict=True)
        advantages = np.stack([self._combined(*own, coef) for own in by_agent])
        return Targets(advantages, estimates, weights, self._is_noise(batch, task))

    def _is_noise(self, batch: Batch, task: np.ndarray) -> np.ndarray:
        """In the middle of long episodes, a batch can have no reward, no bonus and next to no advantages.

        Standardised, those would send the policy on a random walk until the next reward.
        """
        has_events = (batch["endings"] != RUNNING).any() or np.any(batch.get("bonus_rewards"))
        if has_events or self._ppo.bonus_weight is None:
            return np.zeros(len(task), bool)
        return self.history.is_silent & (task.std(axis=(1, 2)) < LEAST_DEVIATION * self.history.spans)

    def _combined(
        self, task: np.ndarray, bonus: np.ndarray, acted: np.ndarray, weight: float, span: float, coef: float
    ) -> np.ndarray:
        """One agent's advantages, standardised over its whole batch. `span` is 0 until the task gives a reward."""
        if self._ppo.bonus_weight is None:  # the rewards have the coefficient in them
            advantages, deviation = task + bonus, 1.0
        else:
            advantages = _scaled(task, acted, LEAST_DEVIATION * span) * (span > 0) + weight * _scaled(bonus, acted)
            deviation = 1.0 if span else coef  # while the bonus stands alone, its weight would cancel out
        if self._ppo.optimistic:
            advantages = np.maximum(advantages, 0)
        own = counted(acted, advantages)
        return (advantages - own.mean()) * (deviation / (own.std() + 1e-5)) if len(own) else advantages

    def _bonus_estimate(self, batch: Batch, values: Values) -> Estimate:
        """An episode's start is worth the mean over this batch's starts, or else what it was worth before."""
        for agent, steps in enumerate(batch["steps"]):
            if (starts := steps.first & batch["alive"][agent]).any():
                self._start_values[agent] = values.before[agent][starts].mean()
        return continuing_estimate(batch, values, self._start_values, self._ppo.gamma, self._ppo.gae_lambda)

    def get_state(self) -> State:
        return {"start_values": self._start_values.copy()} | self.history.get_state()

    def set_state(self, state: State) -> None:
        self._start_values = np.array(state.get("start_values", self._start_values))
        self.history.set_state(state)
