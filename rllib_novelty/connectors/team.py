"""The connector for a bonus that is about the whole team: a user's, or MACE's term."""

from collections.abc import Callable
from typing import Any, Literal

from ray.rllib.connectors.connector_v2 import ConnectorV2

from novelty_envs.batched import Description
from rllib_novelty.bonuses.team import TeamBonus, TeamSteps, for_each_agent
from rllib_novelty.data.batch import Batch
from rllib_novelty.data.steps import State
from rllib_novelty.models.actors import Actors


class ScoreTeam(ConnectorV2):
    """Writes the bonus's scores to its column, then trains it."""

    def __init__(
        self,
        bonus: TeamBonus,
        column: Literal["team_bonus", "influence"],
        env: Description,
        actors: Callable[[], Actors],
    ) -> None:
        super().__init__()
        self._bonus, self._column, self._env, self._actors = bonus, column, env, actors

    def __call__(self, *, batch: Batch, **kwargs: Any) -> Batch:
        team = TeamSteps(batch, self._env, self._actors)
        batch[self._column] = self._bonus.score(team)
        losses = for_each_agent(self._bonus.learn(team), len(team.steps))
        batch["team_losses"] = batch.get("team_losses", {}) | {self._column: losses}
        return batch

    def get_state(self, *args: Any, **kwargs: Any) -> State:
        return self._bonus.get_state()

    def set_state(self, state: State) -> None:
        self._bonus.set_state(state)
