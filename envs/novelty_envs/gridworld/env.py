"""The batched GridWorld."""

import numpy as np

from novelty_envs.batched import BatchedEnv
from novelty_envs.gridworld import rules as kernels
from novelty_envs.gridworld.picture import draw
from novelty_envs.gridworld.rules import Rules, State


def cells_of(observations: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The cell that each observation [n, size] was made in, [n, 1], whatever the doors were doing."""
    row, column = np.rint(observations[:, :2] * shape).astype(np.int32).T
    return (row * shape[1] + column)[:, None]


class GridWorld(BatchedEnv):
    def __init__(self, rules: Rules, marks: np.ndarray, starts: np.ndarray, num_doors: int, num_envs: int) -> None:
        self._rules, self._marks, self._starts = rules, marks, starts
        self._state = State(np.zeros((num_envs, len(starts)), np.int32), *np.zeros((3, num_envs), np.int32))
        self._plain = tuple(rules), tuple(self._state)
        self.observations = np.zeros((len(starts), num_envs, 2 + num_doors), np.float32)
        self.rewards = np.zeros((len(starts), num_envs), np.float32)
        self.outcomes = np.zeros(num_envs, np.int8)
        self.endings = np.broadcast_to(self.outcomes, self.rewards.shape)
        self.milestones_reached = self._state.milestones_reached
        self.reset(np.ones(num_envs, np.int8))

    def reset(self, which: np.ndarray) -> None:
        kernels.reset(self._starts, self._rules.position, self._plain[1], which, self.observations, self.outcomes)

    def step(self, actions: np.ndarray) -> int:
        return kernels.step(*self._plain, actions, self.observations, self.rewards, self.outcomes)

    def get_state(self) -> dict[str, np.ndarray]:
        return {name: array.copy() for name, array in self._state._asdict().items()}

    def set_state(self, state: dict[str, np.ndarray]) -> None:
        for name, array in self._state._asdict().items():
            array[:] = state[name]
        kernels.observe(self._rules.position, self._state, self.observations)

    def render(self, env: int) -> np.ndarray:
        shape = self._marks.shape
        is_open = (self._rules.door_bit & self._state.open_doors[env]).reshape(shape) != 0
        return draw(self._marks, self._rules.goal.reshape(shape), is_open, self._state.cells[env])
