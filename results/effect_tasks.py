"""Two small tasks on which papers show their methods' effects, built from the papers' descriptions."""

import numpy as np
from gymnasium.spaces import Box, Discrete, Tuple
from gymnasium.vector import AutoresetMode, VectorEnv

SIDE, CENTRE, SIGHT = 19, 9, 2  # the maze has a margin of walls as wide as the sight
MOVES = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])
ROOMS = CENTRE + 6 * MOVES[1:]  # their middles
ROOM_CELLS = np.argwhere(np.ones((3, 3))) - 1
VIEW = np.argwhere(np.ones((2 * SIGHT + 1,) * 2)) - SIGHT


class PacMen(VectorEnv):
    """Four agents start at a crossing, from which corridors lead to four rooms with three dots each.

    The team is rewarded at the end, for all the dots that it has eaten. There is time for one room each, so it
    earns most if every agent takes another. This follows Jiang & Lu (2021), and CDS has a task like it.
    """

    metadata = {"autoreset_mode": AutoresetMode.DISABLED}
    single_action_space = Tuple([Discrete(len(MOVES))] * 4)
    single_observation_space = Tuple([Box(-1, 1, (len(VIEW) + 2,))] * 4)  # walls and dots in sight, and its place

    def __init__(self, num_envs, max_steps=17):
        self.num_envs, self.max_steps, self.rng = num_envs, max_steps, np.random.default_rng(0)
        self.maze = np.full((SIDE, SIDE), -1, np.float32)
        self.maze[CENTRE, 3:-3] = self.maze[3:-3, CENTRE] = 0
        self.maze[*(ROOMS[:, None] + ROOM_CELLS).T] = 0
        self.cells = np.zeros((num_envs, SIDE, SIDE), np.float32)  # -1 is a wall, and 1 a dot
        self.places, self.time = np.zeros((4, num_envs, 2), int), np.zeros(num_envs, int)

    def observations(self):
        in_sight = np.moveaxis(self.places[:, :, None] + VIEW, -1, 0)
        seen = self.cells[np.arange(self.num_envs)[:, None], *in_sight]
        return tuple(np.concatenate([seen, self.places / CENTRE - 1], axis=-1, dtype=np.float32))

    def reset(self, *, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        for env in np.flatnonzero((options or {}).get("reset_mask", np.ones(self.num_envs))):
            dots = ROOMS[:, None] + ROOM_CELLS[self.rng.random((4, 9)).argsort()[:, :3]]
            self.cells[env], self.places[:, env], self.time[env] = self.maze, CENTRE, 0
            self.cells[env, *dots.T] = 1
        return self.observations(), {}

    def step(self, actions):
        reached = self.places + MOVES[np.array(actions)]
        self.places = np.where(self.maze[reached[..., 0], reached[..., 1], None] < 0, self.places, reached)
        self.cells[np.arange(self.num_envs), self.places[..., 0], self.places[..., 1]] = 0
        self.time += 1
        ends = self.time >= self.max_steps
        return self.observations(), ends * (12.0 - (self.cells > 0).sum(axis=(1, 2))), ends, np.zeros_like(ends), {}


class MatrixGame(VectorEnv):
    """MAVEN's game of ten steps. Two agents earn 1 for as long as both repeat one and the same first action.

    If that was action 0, the last step gives 1 for anything, and 4 if both switch. So 10 is easy, and 13 is not.
    """

    metadata = {"autoreset_mode": AutoresetMode.DISABLED}
    single_action_space, single_observation_space = Tuple([Discrete(2)] * 2), Tuple([Discrete(22)] * 2)

    def __init__(self, num_envs):
        self.num_envs, (self.time, self.branch) = num_envs, np.zeros((2, num_envs), int)

    def reset(self, *, seed=None, options=None):
        which = (options or {}).get("reset_mask", slice(None))
        self.time[which] = self.branch[which] = 0
        return (2 * self.time + self.branch,) * 2, {}

    def step(self, actions):
        one, other = actions
        self.branch, self.time = np.where(self.time, self.branch, one), self.time + 1
        rewards = 1.0 * ((one == self.branch) & (other == self.branch))
        rewards = np.where((self.time == 10) & (self.branch == 0), 1.0 + 3 * one * other, rewards)
        ends = (rewards == 0) | (self.time == 10)
        return (2 * self.time + self.branch,) * 2, rewards, ends, np.zeros_like(ends), {}
