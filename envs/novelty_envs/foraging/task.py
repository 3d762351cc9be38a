"""A foraging task, under lbforaging's own keywords."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from novelty_envs.batched import MAX_STEPS, BatchedEnv, Description
from novelty_envs.documents import Document, Real, Whole
from novelty_envs.foraging.env import Fields
from novelty_envs.foraging.rules import LIFTERS, NUM_ACTIONS, Rules

MAX_SIDE, MAX_PLAYERS, MAX_FOOD = 100, 32, 64
STEP_BETWEEN_CELLS = 0.5  # in a network's input, on a field of any size. A far smaller one is slow to be told apart

Side = Annotated[Whole, Field(ge=3, le=MAX_SIDE)]
Level = Annotated[Whole, Field(ge=1, le=100)]


class Foraging(Document):
    family: Literal["foraging"] = "foraging"
    field_size: tuple[Side, Side]
    players: Whole = Field(ge=1, le=MAX_PLAYERS)
    max_num_food: Whole = Field(ge=1, le=MAX_FOOD)
    sight: Whole = Field(ge=0, le=MAX_SIDE)
    min_player_level: Level | list[Level]
    max_player_level: Level | list[Level]
    min_food_level: Level | list[Level]
    max_food_level: Level | list[Level] | None
    max_episode_steps: Whole = Field(ge=1, le=MAX_STEPS)
    force_coop: bool
    penalty: Real
    normalize_reward: bool = True
    observe_agent_levels: bool = True
    grid_observation: Literal[False]
    reward: Literal["team", "individual"] = "team"

    @model_validator(mode="after")
    def _can_be_spawned(self) -> Self:
        if 2 * self.players > self.field_size[0] * self.field_size[1]:
            raise ValueError(f"players: {self.players} would fill over half of the field")
        players, food = self._levels("player", self.players), self._levels("food", self.max_num_food)
        lightest = np.sort(players[:, 0])[:LIFTERS].sum()
        for what, lowest, highest in (
            ("player", *players.T),
            ("food", food[:, 0], np.where(food[:, 1], food[:, 1], lightest)),
        ):
            if np.any(lowest > highest):
                raise ValueError(f"min_{what}_level is above max_{what}_level")
        return self

    def _levels(self, what: str, count: int) -> np.ndarray:
        """[count, lowest or highest]"""
        ends = [getattr(self, f"{end}_{what}_level") or 0 for end in ("min", "max")]
        if any(isinstance(levels, list) and len(levels) != count for levels in ends):
            raise ValueError(f"min_{what}_level and max_{what}_level: expected one number, or a list of {count}")
        return np.column_stack([np.broadcast_to(levels, count) for levels in ends])

    def _heaviest(self) -> int:
        strongest = np.sort(self._levels("player", self.players)[:, 1])[:LIFTERS].sum()
        return int(self._levels("food", self.max_num_food)[:, 1].max() or strongest)

    def describe(self) -> Description:
        place = [min(side - 1, 2 * self.sight) for side in self.field_size]
        levels = [self._levels("player", self.players).max()] * self.observe_agent_levels
        high = np.array(
            [*place, self._heaviest()] * self.max_num_food + [*place, *levels] * self.players, np.float32
        )
        low = np.array([-1, -1, 0] * self.max_num_food + [-1, -1, *[0] * len(levels)] * self.players, np.float32)
        all_the_food = 1.0 if self.reward == "team" else 1 / self.players
        return Description(
            num_agents=self.players,
            num_actions=NUM_ACTIONS,
            max_steps=self.max_episode_steps,
            low=low,
            high=high,
            scale=2 / (high - low),
            shift=-(high + low) / (high - low),
            sharpness=STEP_BETWEEN_CELLS * (high - low) / 2,
            milestones=(),
            goal_reward=all_the_food if self.normalize_reward else None,
            state_size=3 * (self.max_num_food + self.players),
            external_state=range(3 * self.max_num_food),
            keys_of=lambda observations: observations.astype(np.int32),
        )

    def batched(self, seeds: Sequence[int]) -> BatchedEnv:
        rules = Rules(
            *self.field_size,
            sight=self.sight,
            max_steps=self.max_episode_steps,
            player_levels=self._levels("player", self.players),
            food_levels=self._levels("food", self.max_num_food),
            force_coop=self.force_coop,
            penalty=self.penalty,
            normalise=self.normalize_reward,
            shows_levels=self.observe_agent_levels,
            is_shared=self.reward == "team",
        )
        return Fields(rules, len(self.describe().low), self._heaviest(), seeds)
