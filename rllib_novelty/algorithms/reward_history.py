"""The task's rewards so far. They say how far the team still explores, and what a bonus is weighed against.

A *win* is a step whose reward lies above its agent's threshold, or with which an episode succeeds.
"""

import numpy as np

from novelty_envs.batched import ABORTED, RUNNING, SUCCESS, terminates
from rllib_novelty.data.batch import Batch, takes_part
from rllib_novelty.data.steps import State

DECAY = 0.9  # with each batch, of the counts of wins and of successes
# Exploring ends once this share of episodes succeeds, or this share of steps wins.
ENOUGH_SUCCESSES, ENOUGH_WINS = 0.9, 1 / 32
COMMON_WINS = 0.5  # in an episode
TINY = 1e-300
LARGEST_LOSSES = 0.05  # as a share of the gains. With more, a win may be the lucky side of a bad bet


class RewardHistory:
    def __init__(self, num_agents: int, least_weight: float) -> None:
        """`least_weight` is the share of its weight that a bonus keeps once exploring has ended."""
        self._least_weight = least_weight
        self._ranges = np.tile([np.inf, -np.inf], (num_agents, 1))  # [agent, lowest or highest]
        self._lowest_medians = np.full(num_agents, np.inf)  # of any one batch's rewards, shaping aside
        self._recent = np.zeros((4, num_agents))  # decaying counts of wins, steps, successes and episodes
        self._totals = np.zeros((2, num_agents))  # how far all rewards have lain above the threshold, and below it
        self.is_silent = np.ones(num_agents, bool)  # the last batch had only the lowest reward that there has been
        self.wins = np.zeros(0, np.float32)  # [agent, time, env], of the last batch: 0, or the win's size, up to 1

    def add_batch(self, batch: Batch) -> None:
        """Takes in the steps that each agent took part in. Shaping is no win, since it comes without the goal."""
        present, has_terminated = takes_part(batch), terminates(batch["endings"])
        unshaped, thresholds = batch["rewards"] - batch.get("shaping", 0), np.zeros((len(present), 1, 1))
        for agent, steps in enumerate(present):
            if steps.any():
                thresholds[agent] = self._threshold(agent, unshaped[agent][steps])
            self._widen_range(agent, batch["rewards"][agent][steps], has_terminated[agent][steps].any())
        gains = (unshaped - thresholds) * present
        self._totals += gains.clip(min=0).sum(axis=(1, 2)), -gains.clip(max=0).sum(axis=(1, 2))

        if np.any(batch.get("judged")):
            endings = np.broadcast_to(batch["outcomes"], present.shape)
            succeeded = (endings == SUCCESS) & present
        else:  # the episode has ended on a win, or has ended a cost for each step
            endings = batch["endings"]
            succeeded = has_terminated & present & ((gains > 0) | (gains == 0) & (thresholds < 0))
        largest = (self._ranges[:, 1, None, None] - thresholds).clip(min=TINY)
        self.wins = np.where(gains > 0, (gains / largest).clip(max=1), succeeded).astype(np.float32)

        counted = present & ~np.asarray(batch.get("scouting", False))  # an exploration worker is not the policy
        events = self.wins > 0, True, succeeded, (endings != RUNNING) & (endings != ABORTED)
        counts = [[np.count_nonzero(own) for own in event & counted] for event in events]
        self._recent = DECAY * self._recent + counts

    def _threshold(self, agent: int, rewards: np.ndarray) -> float:
        """The lowest median reward of any batch, which a cost for each step or a rare penalty does not pass.

        Where even that is positive, most steps are rewarded, and it is the lowest reward.
        """
        median = np.sort(rewards)[(len(rewards) - 1) // 2]  # `partition` is slower where most are equal
        self._lowest_medians[agent] = usual = min(self._lowest_medians[agent], median)
        lowest = min(self._ranges[agent, 0], rewards.min())
        return lowest if usual > max(lowest, 0) else usual

    def _widen_range(self, agent: int, rewards: np.ndarray, has_terminated: bool) -> None:
        if has_terminated:
            rewards = np.append(rewards, 0)  # which is the reward of every step after a termination
        lowest, highest = self._ranges[agent]
        self._ranges[agent] = rewards.min(initial=lowest), rewards.max(initial=highest)
        self.is_silent[agent] = (rewards == self._ranges[agent, 0]).all()

    @property
    def spans(self) -> np.ndarray:
        """For each agent, from its lowest reward to its highest. It is 0 while all its rewards have been equal."""
        return np.maximum(self._ranges[:, 1] - self._ranges[:, 0], 0)

    @property
    def exploration(self) -> np.ndarray:
        """For each agent. It falls from 1 to 0 as episodes come to succeed, or as wins become frequent."""
        wins, steps, successes, episodes = self._recent
        shares = (
            successes / episodes.clip(min=TINY) / ENOUGH_SUCCESSES,
            wins / steps.clip(min=TINY) / ENOUGH_WINS,
        )
        return np.prod(np.maximum(1 - np.array(shares), 0), axis=0)

    @property
    def team_exploration(self) -> float:
        """The least of those, and 0 before the first batch."""
        return float(self.exploration.min()) if self._recent.any() else 0.0

    @property
    def wins_are_common(self) -> bool:
        wins, _, _, episodes = self._recent
        return bool(np.any((self.exploration == 0) | (wins >= COMMON_WINS * episodes) & (episodes > 0)))

    @property
    def is_safe_to_imitate(self) -> bool:
        """Learning from the wins alone overlooks what the same actions lose, so that must be next to nothing."""
        gains, losses = self._totals.sum(axis=1)
        return bool(losses <= LARGEST_LOSSES * gains)

    @property
    def bonus_shares(self) -> np.ndarray:
        """For each agent, the share of its weight that the bonus keeps."""
        return np.maximum(self.exploration, self._least_weight)

    def bonus_weights(self, coef: float, bonus_weight: float | None) -> np.ndarray:
        """For each agent, under every learner: `novelty.coef`, times the learner's `bonus_weight` as it decays."""
        return np.full(len(self._ranges), coef) if bonus_weight is None else coef * bonus_weight * self.bonus_shares

    def get_state(self) -> State:
        return {
            "reward_ranges": self._ranges.copy(),
            "lowest_medians": self._lowest_medians.copy(),
            "recent": self._recent.copy(),
            "totals": self._totals.copy(),
        }

    def set_state(self, state: State) -> None:
        """A trial that weighs no bonus may have stored none of these. Up to format 4, none stored the last two."""
        self._ranges, self._lowest_medians, self._recent, self._totals = (
            np.array(state.get(name, own)) for name, own in self.get_state().items()
        )
