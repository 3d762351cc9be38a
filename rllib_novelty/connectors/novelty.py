"""The connectors that put bonuses on a batch: novelty, then scheme, then sharing."""

from typing import Any

from ray.rllib.connectors.connector_v2 import ConnectorV2

from novelty_envs.batched import terminates
from rllib_novelty.bonuses.steps import State
from rllib_novelty.bonuses.team import TeamBonus
from rllib_novelty.config.schedules import Schedule, value_at
from rllib_novelty.connectors import columns
from rllib_novelty.connectors.columns import Batch


class EstimateNovelty(ConnectorV2):
    """Scores each agent's steps with its own estimators, then trains them."""

    def __init__(self, team: TeamBonus) -> None:
        super().__init__()
        self._team = team

    def __call__(self, *, batch: Batch, **kwargs: Any) -> Batch:
        batch.update(self._team.estimate(batch[columns.STEPS], batch[columns.ENDINGS], batch[columns.LOSSES]))
        return batch

    def get_state(self, *args: Any, **kwargs: Any) -> State:
        return self._team.get_state()

    def set_state(self, state: State) -> None:
        self._team.set_state(state)


class ApplyScheme(ConnectorV2):
    def __init__(self, team: TeamBonus) -> None:
        super().__init__()
        self._team = team

    def __call__(self, *, batch: Batch, **kwargs: Any) -> Batch:
        batch[columns.NOVELTY] = self._team.combine(batch, batch[columns.STEPS], batch[columns.ENDINGS])
        return batch


class ShareNovelty(ConnectorV2):
    """Writes the rewards to learn from. The extrinsic column, which is the one reported, stays as it was."""

    def __init__(self, team: TeamBonus, coef: Schedule, keeps_apart: bool) -> None:
        """With `keeps_apart`, the bonus has a critic of its own, and stays out of the task's rewards."""
        super().__init__()
        self._team, self._coef, self._keeps_apart = team, coef, keeps_apart

    def __call__(self, *, batch: Batch, **kwargs: Any) -> Batch:
        goes_on = ~terminates(batch[columns.ENDINGS])  # an agent that has left shares in nothing; a dead one does
        coef = value_at(self._coef, batch.get(columns.ENV_STEPS, 0))
        batch[columns.BONUS] = coef * self._team.share(batch[columns.NOVELTY]) * goes_on
        if self._keeps_apart:
            batch[columns.REWARDS], batch[columns.BONUS_REWARDS] = (
                columns.task_rewards(batch).copy(),
                batch[columns.BONUS],
            )
        else:
            batch[columns.REWARDS] = columns.task_rewards(batch) + batch[columns.BONUS]
        return batch
