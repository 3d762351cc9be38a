import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv


class Market(ParallelEnv):
    """Each action has a number with one bound, one with wide bounds, one with narrow bounds and one with none."""

    metadata, possible_agents = {}, ["a", "b"]

    def observation_space(self, agent):
        return Discrete(2)

    def action_space(self, agent):
        return Box(np.float32([5, 1e4, 0, -np.inf]), np.float32([np.inf, 9e4, 2, np.inf]))

    def reset(self, seed=None, options=None):
        self.agents = ["a", "b"]
        return {"a": 0, "b": 1}, {}

    def step(self, actions):
        self.agents, reward = [], float(np.log1p(np.abs(actions["a"] + actions["b"])).sum())
        flags = dict.fromkeys(actions, True)
        return {"a": 0, "b": 1}, dict.fromkeys(actions, reward), flags, {}, {}
