"""The learner connectors that bring the bonuses to stock PPO."""

from typing import Any

import numpy as np
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.core import ALL_MODULES
from ray.rllib.core.columns import Columns

from novelty_envs.documents import InputError
from rllib_novelty.algorithms.reward_history import RewardHistory
from rllib_novelty.config.schema import Bonus
from rllib_novelty.connectors.pipeline import bonus_connectors
from rllib_novelty.data.batch import Batch, bonus_metrics
from rllib_novelty.data.steps import State
from rllib_novelty.fast import switch
from rllib_novelty.stock.episodes import EpisodeLayout, Team

NOVELTY = "novelty"  # the key in `shared_data`, in the Learner's state and in the results
BONUS_SHARE = 1.0
LONGEST_HORIZON = 1000  # steps, for a gamma of 1


class LimitBonus(ConnectorV2):
    """Keeps the bonus from swamping the task's reward, with which it shares stock PPO's one critic.

    After the task's first reward, all the bonus to come is worth at most a share of the range of the task's
    rewards. Like the robust recipe's weight, that share decays as the task is learned.
    """

    def __init__(self, num_agents: int, gamma: float, least_weight: float) -> None:
        super().__init__()
        self._history, self._horizon = (
            RewardHistory(num_agents, least_weight),
            1 / max(1 - gamma, 1 / LONGEST_HORIZON),
        )

    def __call__(self, *, batch: Batch, **kwargs: Any) -> Batch:
        self._history.add_batch(batch | {"rewards": batch["extrinsic"]})
        if span := self._history.spans.max():
            allowed = BONUS_SHARE * span * self._history.bonus_shares.min()
            worth = self._horizon * np.abs(batch["bonus"][batch["alive"]]).mean()
            batch["bonus"] = batch["bonus"] * np.float32(allowed / max(worth, allowed))
        return batch

    def get_state(self, *args: Any, **kwargs: Any) -> State:
        return self._history.get_state()

    def set_state(self, state: State) -> None:
        self._history.set_state(state)


class ScoreEpisodes(ConnectorV2):
    """Runs the main path's connectors. It comes before `AddOneTsToEpisodesAndTruncate`, which renames episodes."""

    def __init__(self, bonus: Bonus, team: Team, num_envs: int, limit: LimitBonus | None) -> None:
        super().__init__()
        self._team, self._layout = team, EpisodeLayout(team, num_envs)
        switch.install()
        self._pieces = [*bonus_connectors(bonus, team.description).values(), *filter(None, [limit])]
        self._env_steps = 0

    def __call__(self, *, batch: Any, episodes: list, shared_data: dict, metrics: Any = None, **kwargs: Any) -> Any:
        arrays, places = self._layout(episodes)
        arrays["env_steps"] = self._env_steps
        self._env_steps += sum(map(len, episodes))
        for piece in self._pieces:
            arrays = piece(batch=arrays)
        shared_data[NOVELTY] = [
            {name: arrays["bonus"][place] for name, place in by_agent.items()} for by_agent in places
        ]
        for name, agent in self._team.numbers.items() if metrics else ():
            for metric, value in bonus_metrics(arrays, agent).items():
                if value is not None:
                    metrics.log_value((ALL_MODULES, NOVELTY, str(name), metric), value, window=1)
        return batch

    def get_state(self, *args: Any, **kwargs: Any) -> State:
        return self._pieces[0].get_state() | self._pieces[-1].get_state() | {"env_steps": self._env_steps}

    def set_state(self, state: State) -> None:
        """Stock EnvRunners save no episode, so the episodic memories in `state` are never recalled."""
        for piece in self._pieces:
            piece.set_state(state)
        self._env_steps = int(state.get("env_steps", 0))
        self._layout.forget()


class AddBonuses(ConnectorV2):
    """Writes the rewards column. The episodes keep their own rewards, which are what RLlib logs."""

    def __call__(self, *, batch: Any, episodes: list, shared_data: dict, **kwargs: Any) -> Any:
        if Columns.REWARDS in batch:
            raise InputError("add_novelty: another learner connector writes the rewards column")
        for episode, bonuses in zip(episodes, shared_data[NOVELTY], strict=True):
            for name, agent_episode in episode.agent_episodes.items():
                rewards = np.array(agent_episode.get_rewards(slice(0, len(agent_episode))), np.float32)
                rewards[: len(bonuses[name])] += bonuses[name]  # the step that PPO has appended gets none
                self.add_n_batch_items(batch, Columns.REWARDS, rewards, len(rewards), agent_episode)
        return batch
