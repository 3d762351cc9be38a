"""What the action values are fitted to."""

import numpy as np

from novelty_envs.batched import RUNNING
from rllib_novelty.bonuses.reward_history import RewardHistory
from rllib_novelty.bonuses.steps import State
from rllib_novelty.config.schedules import value_at
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.columns import Batch, rewards_and_terminations

SIZE = 10.0  # of a unit of the task's rewards. Were it 1, a step of Adam would outweigh the gaps between actions
# Their unit is the first range seen. It grows only to keep the range within so many units, and so much in a batch,
# since each change leaves every value too high, and a team then stalls to keep those values.
WIDEST, MOST_GROWTH = 10.0, 1.02


class Rewards:
    """With `pqn.bonus_weight`, the task's reward and the bonus each get a unit that suits a network."""

    def __init__(self, config: TrialConfig, num_agents: int) -> None:
        self._config, self._history = config, RewardHistory(num_agents)
        self._unit = 0.0  # of the task's rewards. It is 0 until the task has paid anything

    def __call__(self, batch: Batch) -> tuple[np.ndarray, float]:
        """What each agent learns from, [agent, time, env], and the weight of the bonus in it."""
        config = self._config
        coef = value_at(config.novelty.coef, batch["env_steps"]) if config.has_bonus else 0.0
        if config.pqn.bonus_weight is None:  # the rewards have the bonus in them
            return batch["rewards"], coef
        self._history.add(*rewards_and_terminations(batch, batch["rewards"]))
        span = float(self._history.spans.max())
        self._unit = min(max(self._unit, span / WIDEST), MOST_GROWTH * self._unit) or span
        rewards = batch["rewards"] / self._unit if self._unit else np.zeros_like(batch["rewards"])
        weight = coef * config.pqn.bonus_weight * float(self._history.bonus_shares.mean())
        if worth := config.keeps_bonus_apart and self._worth(batch):
            rewards = rewards + weight / worth * batch["bonus_rewards"]
        return SIZE * rewards, weight

    def _worth(self, batch: Batch) -> float:
        """Of an episode's discounted bonuses, at this batch's mean size and length."""
        gamma, ended = self._config.common.gamma, batch["outcomes"] != RUNNING
        length = float(batch["episode_length"][ended].mean() if ended.any() else batch["episode_length"].max())
        steps = length if gamma == 1 else (1 - gamma**length) / (1 - gamma)
        return steps * float(np.abs(batch["bonus_rewards"]).mean())

    def get_state(self) -> State:
        return self._history.get_state() | {"unit": self._unit}

    def set_state(self, state: State) -> None:
        self._history.set_state(state)
        self._unit = float(state["unit"])
