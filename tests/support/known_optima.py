"""Games for two agents whose best return is known."""

import numpy as np
from gymnasium.spaces import Discrete, Tuple
from gymnasium.vector import AutoresetMode, VectorEnv


class Corridor(VectorEnv):
    """Each agent sees its own cell.

    A subclass's `rules` take the actions, and give the reward and the termination.
    """

    metadata = {"autoreset_mode": AutoresetMode.DISABLED}
    limit, length = 20, 8
    single_observation_space, single_action_space = Tuple([Discrete(length)] * 2), Tuple([Discrete(3)] * 2)

    def __init__(self, num_envs):
        self.num_envs, self.cells, self.age = num_envs, np.zeros((2, num_envs), int), np.zeros(num_envs, int)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        starting = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        self.cells, self.age = self.cells * ~starting, self.age * ~starting
        return tuple(self.cells), {}

    def step(self, actions):
        self.age = self.age + 1
        rewards, terminated = self.rules(np.array(actions), self.np_random.random(self.num_envs))
        return tuple(self.cells), rewards, terminated, ~terminated & (self.age == self.limit), {}


class Lottery(Corridor):
    """One action wins 10 once in 500 tries, and loses 10 once in 100. The best return is 0."""

    def rules(self, actions, luck):
        return (actions[0] == 0) * np.select([luck < 0.002, luck > 0.99], [10.0, -10.0]), luck > 1


class Gamble(Corridor):
    """One action ends the episode, with 1 once in 50 tries, and else with -1. The best return is 0."""

    def rules(self, actions, luck):
        return (actions[0] == 0) * np.where(luck < 0.02, 1.0, -1.0), actions[0] == 0


class StepCost(Corridor):
    """Each step costs 1 until both agents have walked to the far end. The best return is -7."""

    limit = 50

    def rules(self, actions, luck):
        self.cells = (self.cells + actions - 1).clip(0, self.length - 1)
        return np.full(self.num_envs, -1.0), (self.cells == self.length - 1).all(axis=0)


class Long(Corridor):
    """The 1,000th step gives 1 if both agents stand at the far end. The best return is 1."""

    limit = 1000

    def rules(self, actions, luck):
        self.cells = (self.cells + actions - 1).clip(0, self.length - 1)
        is_over = self.age == self.limit
        return 1.0 * (is_over & (self.cells == self.length - 1).all(axis=0)), is_over


class Early(Corridor):
    """The 100th step's actions decide what the 200th gives. The agents see the time, and then the verdict."""

    limit = 200
    single_observation_space = Tuple([Discrete(42)] * 2)

    def rules(self, actions, luck):
        is_right = np.where(self.age == 100, (actions[0] == 1) & (actions[1] == 2), self.cells[0] % 2)
        self.cells = np.tile((self.age + 1) // 10 * 2 + is_right, (2, 1))
        return 1.0 * is_right * (self.age == self.limit), self.age == self.limit
