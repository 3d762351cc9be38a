"""A scenario as a task."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from novelty_envs.batched import MAX_STEPS, BatchedEnv, Description
from novelty_envs.documents import Document, Whole
from novelty_envs.smac.battles import BATTLES
from novelty_envs.smac.game import Games
from novelty_envs.smac.maps import ALLIED_KINDS, Sides, sides_of
from novelty_envs.smac.rewards import Reward, goal_reward, score_range
from novelty_envs.smac.simulator import SHAPED_TOTAL, Simulator


class Scenario(Document):
    family: Literal["smac", "smac-sim"]
    name: str
    max_steps: Whole = Field(ge=1, le=MAX_STEPS)
    reward: Reward = "win"
    random_starts: bool = False

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if not (sides_of(self.name) if self.family == "smac" else self.name in BATTLES):
            raise ValueError(f"name: there is no {self.family}/{self.name}")
        if self.random_starts and self.family == "smac":
            raise ValueError(
                "random_starts: is the simulator's. In the game, take a scenario such as terran_5_vs_5"
            )
        return self

    @property
    def sides(self) -> Sides:
        sides = sides_of(self.name)
        assert sides
        return sides

    def describe(self) -> Description:
        sides, is_simulated = self.sides, self.family == "smac-sim"
        ones = np.ones(sides.observation_size, np.float32)
        return Description(
            num_agents=sides.allies,
            num_actions=sides.num_actions,
            max_steps=self.max_steps,
            low=-ones,
            high=ones,
            scale=ones,
            shift=0 * ones,
            milestones=(),
            goal_reward=goal_reward(self.reward),
            score_range=score_range(self.reward, sides.enemies, SHAPED_TOTAL),
            state_size=sides.state_size + (0 if is_simulated else sides.allies * sides.num_actions),
            external_state=sides.enemies_entries,
            agent_kinds=tuple(ALLIED_KINDS.get(self.name, "")),
            masked=True,
            resumable=is_simulated,
        )

    def batched(self, seeds: Sequence[int]) -> BatchedEnv:
        if self.family == "smac":
            return Games(self.name, self.sides, self.reward, self.max_steps, seeds)
        return Simulator(BATTLES[self.name], self.reward, self.max_steps, self.random_starts, seeds)
