"""A warehouse task, under rware's own keywords."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from novelty_envs.batched import MAX_STEPS, BatchedEnv, Description
from novelty_envs.documents import Document, Whole
from novelty_envs.drawing import marks_of, tidy
from novelty_envs.warehouse.env import DOWN_AND_ACROSS, Warehouses
from novelty_envs.warehouse.rules import ENTRIES_PER_CELL, NOBODY, NUM_ACTIONS, OWN_ENTRIES, REWARD_TYPES, Rules

MAX_SIDE, MAX_ROBOTS, MAX_SENSOR_RANGE = 100, 64, 10
STEPS_PER_DELIVERY = 100 / 3  # of one robot, for a score of 1. No team is expected to be faster

Drawing = Annotated[str, BeforeValidator(lambda text: tidy(str(text).replace(" ", "").lower(), "gx.", MAX_SIDE))]


class Warehouse(Document):
    family: Literal["warehouse"] = "warehouse"
    shelf_rows: Whole = Field(ge=1, le=MAX_SIDE)
    shelf_columns: Whole = Field(ge=1, le=MAX_SIDE)
    column_height: Whole = Field(ge=1, le=MAX_SIDE)
    layout: Drawing | None = None  # in place of those three: `x` is a shelf, `g` a goal and `.` a highway
    n_agents: Whole = Field(ge=1, le=MAX_ROBOTS)
    sensor_range: Whole = Field(ge=0, le=MAX_SENSOR_RANGE)
    request_queue_size: Whole = Field(ge=0)
    max_steps: Whole = Field(ge=1, le=MAX_STEPS)
    max_inactivity_steps: Whole | None = Field(ge=1)
    reward_type: Literal["global", "individual", "two_stage"]
    normalised_coordinates: bool = False
    msg_bits: Literal[0]
    reward: Literal["team", "individual"] = "team"

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        marks = self._marks()
        if max(marks.shape) > MAX_SIDE:
            raise ValueError(f"{len(marks)} x {marks.shape[1]} cells is over the limit of {MAX_SIDE} x {MAX_SIDE}")
        if not (self.layout or self.shelf_columns % 2):
            raise ValueError("shelf_columns: should be odd")
        if "g" not in marks or self.n_agents > marks.size:
            raise ValueError("the floor needs a goal, and a cell for each robot")
        if self.request_queue_size >= (shelves := np.count_nonzero(marks == "x")):
            raise ValueError(f"request_queue_size: should be below the number of shelves, {shelves}")
        return self

    def _marks(self) -> np.ndarray:
        if self.layout:
            return marks_of(self.layout)
        height, width = (self.column_height + 1) * self.shelf_rows + 2, 3 * self.shelf_columns + 1
        y, x = np.indices((height, width))
        is_middle = (x == width // 2 - 1) | (x == width // 2)
        is_aisle = (x % 3 == 0) | (y % (self.column_height + 1) == 0) | (y == height - 1)
        is_queue = is_middle & (y > height - self.column_height - 3)  # in front of the goals
        return np.where(is_middle & (y == height - 1), "g", np.where(is_aisle | is_queue, ".", "x"))

    def _rules(self) -> Rules:
        marks, reach = self._marks(), self.sensor_range
        numbers, (y, x) = np.arange(marks.size).reshape(marks.shape), np.indices(marks.shape).reshape(2, -1)
        walled, padded = np.pad(numbers, 1, "edge"), np.pad(numbers, reach, constant_values=NOBODY)
        places = np.column_stack([x, y]).astype(float)
        return Rules(
            width=marks.shape[1],
            highways=(marks != "x").ravel(),
            ahead=np.column_stack([walled[y + 1 + down, x + 1 + across] for down, across in DOWN_AND_ACROSS]),
            sensed=np.column_stack(
                [padded[y + down, x + across] for down, across in np.ndindex(2 * reach + 1, 2 * reach + 1)]
            ),
            places=places / places.max(axis=0).clip(min=1) if self.normalised_coordinates else places,
            goals=np.flatnonzero(marks == "g"),
            requests=self.request_queue_size,
            max_steps=self.max_steps,
            max_idle_steps=self.max_inactivity_steps or self.max_steps,
            reward_type=REWARD_TYPES.index(self.reward_type),
            is_shared=self.reward == "team",
        )

    def describe(self) -> Description:
        marks = self._marks()
        high = np.ones(OWN_ENTRIES + ENTRIES_PER_CELL * (2 * self.sensor_range + 1) ** 2, np.float32)
        if not self.normalised_coordinates:
            high[:2] = max(marks.shape[1] - 1, 1), max(len(marks) - 1, 1)
        is_place = np.arange(len(high)) < 2  # the flags stay 0 or 1, and so mostly 0
        earned = self.n_agents if self.reward_type == "global" else 1  # robots, for one delivery
        delivery = earned if self.reward == "team" else earned / self.n_agents
        return Description(
            num_agents=self.n_agents,
            num_actions=NUM_ACTIONS,
            max_steps=self.max_steps,
            low=0 * high,
            high=high,
            scale=np.where(is_place, 2 / high, 1).astype(np.float32),
            shift=-is_place.astype(np.float32),
            milestones=(),
            goal_reward=float(delivery),
            score_range=(0, round(delivery * self.n_agents * self.max_steps / STEPS_PER_DELIVERY, 6)),
            state_size=8 * self.n_agents + marks.size,
            external_state=range(8 * self.n_agents, 8 * self.n_agents + marks.size),
            keys_of=lambda observations: np.ascontiguousarray(observations).view(np.int32),
            judged=False,
        )

    def batched(self, seeds: Sequence[int]) -> BatchedEnv:
        return Warehouses(self._rules(), self.n_agents, len(self.describe().low), seeds)
