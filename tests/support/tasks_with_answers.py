"""Small tasks whose best return is known."""

import random

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, Tuple
from gymnasium.vector import AutoresetMode, VectorEnv
from pettingzoo import ParallelEnv


class OneStep(VectorEnv):
    """Two agents act once."""

    metadata = {"autoreset_mode": AutoresetMode.DISABLED}

    def __init__(self, num_envs, action):
        self.num_envs, self.seen = num_envs, (np.zeros(num_envs, int),) * 2
        self.single_observation_space, self.single_action_space = Tuple([Discrete(2)] * 2), Tuple([action] * 2)

    def reset(self, *, seed=None, options=None):
        return self.seen, {}

    def step(self, actions):
        assert all(self.single_action_space[0].contains(action) for action in actions[0][:2])
        is_over = np.ones(self.num_envs, bool)
        return self.seen, np.mean([self.reward(own) for own in actions], axis=0), is_over, ~is_over, {}


class Price(OneStep):
    """The cost is an action's distance from `best`, relative to that. The best return is 0."""

    def __init__(self, num_envs, low=None, high=None, best=7.0):
        super().__init__(num_envs, Box(-np.inf if low is None else low, np.inf if high is None else high, (1,)))
        self.best = best

    def reward(self, actions):
        return -np.abs(actions[:, 0] / self.best - 1)


class Switches(OneStep):
    """Each switch that is set as `WANTED` earns a quarter. The best return is 1."""

    WANTED = np.array([[1, 0], [0, 1]])

    def __init__(self, num_envs):
        super().__init__(num_envs, MultiBinary((2, 2)))

    def reward(self, actions):
        return (actions == self.WANTED).mean(axis=(1, 2))


class Jackpot(OneStep):
    def __init__(self, num_envs, size):
        super().__init__(num_envs, Discrete(2))
        self.size = size

    def reward(self, actions):
        return self.size * actions.astype(float)


class Noisy(VectorEnv):
    """Each agent has a random place, and sees it with noise. With `ignores_mask`, `reset` restarts every copy."""

    metadata = {"autoreset_mode": AutoresetMode.DISABLED}
    single_observation_space, single_action_space = Tuple([Box(-9, 9, (1,))] * 2), Tuple([Discrete(2)] * 2)

    def __init__(self, num_envs, ignores_mask=False):
        self.num_envs, self.ignores_mask, self.rng = num_envs, ignores_mask, np.random.default_rng(0)
        self.places, self.times = np.zeros((2, num_envs, 1)), np.zeros(num_envs, int)

    def look(self):
        return tuple(self.places + self.rng.normal(0, 0.02, self.places.shape))

    def reset(self, *, seed=None, options=None):
        which = options["reset_mask"] if options and not self.ignores_mask else slice(None)
        self.places[:, which], self.times[which] = self.rng.uniform(-1, 1, self.places.shape)[:, which], 0
        return self.look(), {}

    def step(self, actions):
        self.times += 1
        return self.look(), np.zeros(self.num_envs), self.times < 0, self.times >= 5, {}


class Lives(ParallelEnv):
    """Agents come and go. `lives` has, for each, a text with an x at every step at which it acts.

    What an agent sees follows from the time alone. Its reward depends on its action and the time, so that two ways
    to act have the same return only if they take the same actions.
    """

    metadata = {}

    def __init__(self, lives, reward=None):
        self.lives, self.reward = {f"a{number}": life for number, life in enumerate(lives)}, reward
        self.possible_agents = list(self.lives)

    def observation_space(self, agent):
        return Box(-1, 1, (2,))

    def action_space(self, agent):
        return Discrete(5)

    def look(self, agents):
        self.agents = [agent for agent, life in self.lives.items() if life[self.time : self.time + 1] == "x"]
        seen = np.float32([np.sin(3 * self.time), np.cos(7 * self.time)])
        return dict.fromkeys([*agents, *self.agents], seen)

    def reset(self, seed=None, options=None):
        self.time = 0
        return self.look([]), {}

    def step(self, actions):
        assert set(actions) == set(self.agents), "an action for one that has left"
        rewards = {
            agent: self.reward or random.Random(f"{agent} {self.time} {own}").random()
            for agent, own in actions.items()
        }
        self.time += 1
        seen = self.look(actions)
        return seen, rewards, {agent: agent not in self.agents for agent in seen}, dict.fromkeys(seen, False), {}
