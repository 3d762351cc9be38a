"""What the trainer and the PettingZoo view ask of an environment."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

# How a step left an episode. Only SUCCESS terminates; TIME_LIMIT truncates.
RUNNING, SUCCESS, TIME_LIMIT = 0, 1, 2

MAX_STEPS = 100_000  # in an episode


@dataclass(frozen=True, eq=False)
class Description:
    """The facts about a task that models and bonuses are built from."""

    num_agents: int
    num_actions: int
    max_steps: int
    low: np.ndarray  # [observation] bounds
    high: np.ndarray
    scale: np.ndarray  # [observation]: `scale * observation + shift` lies roughly in [-1, 1]
    shift: np.ndarray
    milestones: tuple[str, ...]  # the coordination checkpoints, in order
    positions: tuple[int, ...] = ()  # the entries of an observation that are coordinates in [0, 1)
    num_cells: int = 0  # 0 where observations cannot be counted
    cells_of: Callable[[np.ndarray], np.ndarray] | None = None  # observations [n, size] -> cells [n]

    @property
    def agents(self) -> list[str]:
        return [f"agent_{index}" for index in range(self.num_agents)]

    def scaled(self, observations: np.ndarray) -> np.ndarray:
        return self.scale * observations + self.shift


class BatchedEnv(Protocol):
    """Many copies of one task. The arrays are the same objects for life, rewritten by `reset` and `step`."""

    observations: np.ndarray  # [agent, env, size] float32
    rewards: np.ndarray  # [agent, env] float32
    outcomes: np.ndarray  # [env] int8
    milestones_reached: np.ndarray  # [env] int32: how many, in order, so far in this episode

    def reset(self, which: np.ndarray) -> None:
        """Start a new episode wherever `which` [env] int8 is not 0."""

    def step(self, actions: np.ndarray) -> int:
        """Move by `actions` [agent, env] int32 and return how many episodes ended. Reset those next."""

    def get_state(self) -> dict[str, np.ndarray]:
        """Copies of all that `set_state` needs, each with the environment as its first axis."""

    def set_state(self, state: dict[str, np.ndarray]) -> None: ...

    def render(self, env: int) -> np.ndarray:
        """An image [height, width, 3] uint8."""


class Task(Protocol):
    """A checked map or layout."""

    @property
    def family(self) -> str: ...

    def describe(self) -> Description: ...

    def batched(self, num_envs: int) -> BatchedEnv: ...

    def model_dump(self, *, mode: str) -> dict[str, Any]:
        """The task as plain data, from which `catalog.task_from` builds it again."""
