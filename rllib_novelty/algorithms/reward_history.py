"""The task's rewards so far, against which a bonus is weighed."""

from collections.abc import Sequence

import numpy as np

from novelty_envs.batched import terminates
from rllib_novelty.data.batch import Batch, takes_part
from rllib_novelty.data.steps import State

DECAY = 0.9  # of the moving average of how many batches have had a reward
POWER, LEAST_WEIGHT = 4, 0.05  # the bonus keeps (1 - that share) ** POWER of its weight, and at least so much


class RewardHistory:
    def __init__(self, num_agents: int) -> None:
        self._ranges = np.tile([np.inf, -np.inf], (num_agents, 1))  # [agent, lowest or highest]
        self._rewarded = np.zeros((2, num_agents))  # decaying counts of the batches with a reward, and of all
        self._lowest_medians = np.full(num_agents, np.inf)  # of any one batch's rewards, shaping aside
        # Only a reward above its agent's threshold counts as one. That is the lowest median, which a cost for each
        # step or a rare penalty does not pass. Where even that is positive, most steps are rewarded, and it is the
        # lowest reward. Shaping never counts, since a team can earn it without reaching its goal.
        self.thresholds = np.full(num_agents, np.inf)
        self.is_silent = np.ones(num_agents, bool)  # the last batch had only the lowest reward that there has been

    def add_batch(self, batch: Batch) -> None:
        """Takes in the steps that each agent took part in."""
        present = takes_part(batch)
        rewards, unshaped = (
            [own[steps] for own, steps in zip(column, present, strict=True)]
            for column in (batch["rewards"], batch["rewards"] - batch.get("shaping", 0))
        )
        self.add(rewards, unshaped, (terminates(batch["endings"]) & present).any(axis=(1, 2)).tolist())

    def add(
        self, rewards: Sequence[np.ndarray], unshaped: Sequence[np.ndarray], has_terminated: Sequence[bool]
    ) -> None:
        """Takes in each agent's rewards of one batch, with and without shaping, and whether it terminated in it."""
        is_rewarded = [len(own) > 0 and self._is_rewarded(agent, own) for agent, own in enumerate(unshaped)]
        self._rewarded = DECAY * self._rewarded + np.array([is_rewarded, np.ones(len(is_rewarded))])
        for agent, own in enumerate(rewards):
            if has_terminated[agent]:
                own = np.append(own, 0)  # which is the reward of every step after a termination
            lowest, highest = self._ranges[agent]
            self._ranges[agent] = own.min(initial=lowest), own.max(initial=highest)
            self.is_silent[agent] = (own == self._ranges[agent, 0]).all()

    def _is_rewarded(self, agent: int, rewards: np.ndarray) -> bool:
        """Updates the agent's threshold, and says whether some reward lies above it."""
        median = np.sort(rewards)[(len(rewards) - 1) // 2]  # `partition` is slower where most are equal
        self._lowest_medians[agent] = usual = min(self._lowest_medians[agent], median)
        lowest = min(self._ranges[agent, 0], rewards.min())
        self.thresholds[agent] = lowest if usual > max(lowest, 0) else usual
        return bool(rewards.max() > self.thresholds[agent])

    @property
    def spans(self) -> np.ndarray:
        """For each agent, from its lowest reward to its highest. It is 0 while all its rewards have been equal."""
        return np.maximum(self._ranges[:, 1] - self._ranges[:, 0], 0)

    @property
    def bonus_shares(self) -> np.ndarray:
        """For each agent, the share of its weight that the bonus keeps. It falls as rewards become frequent."""
        rewarded, seen = self._rewarded
        return np.maximum((1 - rewarded / seen) ** POWER, LEAST_WEIGHT)

    def bonus_weights(self, coef: float, bonus_weight: float | None) -> np.ndarray:
        """For each agent, under every learner: `novelty.coef`, times the learner's `bonus_weight` as it decays."""
        return np.full(len(self._ranges), coef) if bonus_weight is None else coef * bonus_weight * self.bonus_shares

    def get_state(self) -> State:
        return {
            "reward_ranges": self._ranges.copy(),
            "paying": self._rewarded.copy(),
            "lowest_medians": self._lowest_medians.copy(),
        }

    def set_state(self, state: State) -> None:
        """A trial that weighs no bonus may have stored none of these."""
        self._ranges = np.array(state.get("reward_ranges", self._ranges))
        self._rewarded = np.array(state.get("paying", self._rewarded))
        self._lowest_medians = np.array(state.get("lowest_medians", self._lowest_medians))
