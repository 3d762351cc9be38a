"""Two climbers, each on a ladder, are rewarded only when both stand at the top. own_env.yaml trains on this."""

import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv


class Ladders(ParallelEnv):
    metadata = {"name": "ladders"}
    possible_agents = ["left", "right"]

    def __init__(self, rungs=12, max_steps=25):
        self.rungs, self.max_steps = rungs, max_steps

    def observation_space(self, agent):
        return Discrete(self.rungs)

    def action_space(self, agent):
        return Discrete(3)  # down, stay, up

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        self.heights = dict.fromkeys(self.agents, 0)
        return dict(self.heights), {agent: {} for agent in self.agents}

    def step(self, actions):
        self.time += 1
        for agent, action in actions.items():
            self.heights[agent] = int(np.clip(self.heights[agent] + action - 1, 0, self.rungs - 1))
        won, late = min(self.heights.values()) == self.rungs - 1, self.time >= self.max_steps
        each = [dict.fromkeys(self.agents, value) for value in (10.0 * won, won, late and not won)]
        infos = {agent: {"success": won} for agent in self.agents}
        self.agents = [] if won or late else self.agents
        return dict(self.heights), *each, infos


def one_is_up(step):
    return max(step.observations.values()) == step.env.rungs - 1
