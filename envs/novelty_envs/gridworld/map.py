"""The map file format."""

import string
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from novelty_envs.batched import MAX_STEPS, BatchedEnv, Description, Floor
from novelty_envs.documents import Document, Whole
from novelty_envs.drawing import check_starts, marks_of, place_of, tidy
from novelty_envs.gridworld.env import GridWorld, cells_of
from novelty_envs.gridworld.rules import REWARD, Rules

MAX_SIDE = 1000
MARKS = "#." + string.digits + string.ascii_letters


def _listed(switches: Any) -> Any:
    return [switches] if isinstance(switches, str) else switches or []


class Rectangle(Document):
    rows: tuple[Whole, Whole]
    cols: tuple[Whole, Whole]

    def mask(self, shape: tuple[int, ...]) -> np.ndarray:
        inside = np.zeros(shape, bool)
        inside[self.rows[0] : self.rows[1] + 1, self.cols[0] : self.cols[1] + 1] = True
        return inside

    def check(self, key: str, marks: np.ndarray) -> None:
        for axis, (first, last), size in zip(("rows", "cols"), (self.rows, self.cols), marks.shape, strict=True):
            if first > last:
                raise ValueError(f"{key}: {axis} [{first}, {last}] run backwards")
            if first < 0 or last >= size:
                raise ValueError(f"{key}: {axis} [{first}, {last}] are off the map, which has {axis} 0-{size - 1}")
        if (marks[self.mask(marks.shape)] == "#").all():
            raise ValueError(f"{key}: rows {list(self.rows)}, cols {list(self.cols)} hold only walls")


class Milestone(Document):
    """A coordination checkpoint."""

    switch: str | None = None
    door: str | None = None
    room: Rectangle | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if not bool(self.switch) == bool(self.door) != bool(self.room):
            raise ValueError("expected either `switch` and `door`, or `room`")
        return self

    def __str__(self) -> str:
        if self.room:
            return "all in rows {}-{}, columns {}-{}".format(*self.room.rows, *self.room.cols)
        return f"door {self.door} by switch {self.switch}"


class GridMap(Document):
    family: Literal["grid"] = "grid"
    grid: Annotated[str, BeforeValidator(lambda drawing: tidy(drawing, MARKS, MAX_SIDE))]
    doors: Annotated[
        dict[str, Annotated[list[str], BeforeValidator(_listed)]], BeforeValidator(lambda doors: doors or {})
    ] = {}
    goal: Rectangle
    max_steps: Whole = Field(300, ge=1, le=MAX_STEPS)
    checkpoints: Annotated[list[Milestone], BeforeValidator(lambda items: items or [])] = Field([], max_length=100)
    bottleneck: Rectangle | None = None

    def _drawn(self, alphabet: str) -> list[str]:
        return [mark for mark in alphabet if mark in self.grid]

    @model_validator(mode="after")
    def _one_start_each(self) -> Self:
        check_starts(self.grid, string.digits)
        return self

    @model_validator(mode="after")
    def _doors_can_open(self) -> Self:
        doors, switches = self._drawn(string.ascii_uppercase), self._drawn(string.ascii_lowercase)
        for door in doors:
            if not self.doors.get(door):
                raise ValueError(f"doors: door {door} at {place_of(door, self.grid)} has no switch")
        for door, its_switches in self.doors.items():
            if door not in doors:
                raise ValueError(f"doors: no door '{door}' is drawn. Doors are capital letters")
            for switch in its_switches:
                if switch not in switches:
                    raise ValueError(
                        f"doors: door {door} at {place_of(door, self.grid)} needs switch '{switch}', "
                        "which is not drawn. Switches are small letters"
                    )
        return self

    @model_validator(mode="after")
    def _places_exist(self) -> Self:
        marks = marks_of(self.grid)
        self.goal.check("goal", marks)
        if self.bottleneck:
            self.bottleneck.check("bottleneck", marks)
        for index, milestone in enumerate(self.checkpoints):
            if milestone.room:
                milestone.room.check(f"checkpoints.{index}.room", marks)
            elif milestone.switch not in self.doors.get(str(milestone.door), ()):
                raise ValueError(
                    f"checkpoints.{index}: switch '{milestone.switch}' does not open door '{milestone.door}'"
                )
        return self

    def describe(self) -> Description:
        walls = marks_of(self.grid) == "#"
        cells = partial(cells_of, shape=walls.shape)
        bottleneck = np.flatnonzero(self.bottleneck.mask(walls.shape) & ~walls if self.bottleneck else [])
        ones = np.ones(2 + len(self.doors), np.float32)
        return Description(
            num_agents=len(self._drawn(string.digits)),
            num_actions=4,
            max_steps=self.max_steps,
            low=0 * ones,
            high=ones,
            scale=2 * ones,
            shift=-ones,
            milestones=tuple(map(str, self.checkpoints)),
            positions=(0, 1),
            goal_reward=REWARD,
            floor=Floor(walls, cells, bottleneck),
            state_size=(places := 2 * len(self._drawn(string.digits))) + len(self.doors),
            external_state=range(places, places + len(self.doors)),
            tabular=True,
            keys_of=cells,
        )

    def batched(self, seeds: Sequence[int]) -> BatchedEnv:
        marks = marks_of(self.grid)
        doors = sorted(self.doors)
        door_bit, opens = np.zeros(marks.shape, np.int32), np.zeros(marks.shape, np.int32)
        for index, door in enumerate(doors):
            door_bit[marks == door] = 1 << index
            opens[np.isin(marks, self.doors[door])] |= 1 << index
        targets, holds = np.zeros((2, len(self.checkpoints), *marks.shape), bool)
        for index, milestone in enumerate(self.checkpoints):
            targets[index] = milestone.room.mask(marks.shape) if milestone.room else marks == milestone.door
            holds[index] = marks == milestone.switch
        rules = Rules.of(
            walls=marks == "#",
            door_bit=door_bit,
            opens=opens,
            goal=self.goal.mask(marks.shape),
            targets=targets,
            holds=holds,
            max_steps=self.max_steps,
        )
        starts = np.array([np.flatnonzero(marks == start)[0] for start in self._drawn(string.digits)])
        return GridWorld(rules, marks, starts, len(doors), len(seeds))
