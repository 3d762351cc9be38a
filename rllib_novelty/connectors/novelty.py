"""The connectors that put bonuses on a batch: novelty, the scheme, sharing, and the rewards to learn from."""

from typing import Any, Literal

from ray.rllib.connectors.connector_v2 import ConnectorV2

from novelty_envs.batched import terminates
from rllib_novelty.bonuses.agents import AgentBonuses
from rllib_novelty.config.schedules import Schedule, value_at
from rllib_novelty.data.batch import Batch
from rllib_novelty.data.steps import State


class EstimateNovelty(ConnectorV2):
    """Scores each agent's steps with its own estimators, then trains them."""

    def __init__(self, team: AgentBonuses) -> None:
        super().__init__()
        self._team = team

    def __call__(self, *, batch: Batch, **kwargs: Any) -> Batch:
        kinds, batch["losses"] = self._team.estimate(batch)
        batch.update(kinds)  # type: ignore[typeddict-item]
        return batch

    def get_state(self, *args: Any, **kwargs: Any) -> State:
        return self._team.get_state()

    def set_state(self, state: State) -> None:
        self._team.set_state(state)


class ApplyScheme(ConnectorV2):
    def __init__(self, team: AgentBonuses) -> None:
        super().__init__()
        self._team = team

    def __call__(self, *, batch: Batch, **kwargs: Any) -> Batch:
        batch["novelty"] = self._team.combine(batch, batch["steps"], batch["endings"])
        return batch


class ShareNovelty(ConnectorV2):
    def __init__(self, team: AgentBonuses, coef: Schedule) -> None:
        super().__init__()
        self._team, self._coef = team, coef

    def __call__(self, *, batch: Batch, **kwargs: Any) -> Batch:
        goes_on = ~terminates(batch["endings"])  # an agent that has left shares in nothing; a dead one does
        shared = self._team.share(batch["novelty"])
        if "team_bonus" in batch:
            shared = shared + batch["team_bonus"]
        batch["shared"] = shared * goes_on
        batch["bonus"] = value_at(self._coef, batch["env_steps"]) * batch["shared"]
        return batch


class SumRewards(ConnectorV2):
    """The extrinsic column, which is the one reported, stays as it was."""

    def __init__(self, keeps_apart: bool, column: Literal["bonus", "shared"]) -> None:
        """With `keeps_apart`, the learner weighs the bonus, which so stays out of the task's rewards.

        `column` says whether it gets the bonus with `novelty.coef` or without.
        """
        super().__init__()
        self._keeps_apart, self._column = keeps_apart, column

    def __call__(self, *, batch: Batch, **kwargs: Any) -> Batch:
        task, bonus = batch["extrinsic"] + batch.get("shaping", 0), batch[self._column] + batch.get("influence", 0)
        if self._keeps_apart:
            batch["rewards"], batch["bonus_rewards"] = task, bonus
        else:
            batch["rewards"] = task + bonus
        return batch
