"""PettingZoo's view of a batched environment that has one copy."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

from novelty_envs.batched import RUNNING, SUCCESS, TIME_LIMIT, Description, Task
from novelty_envs.catalog import load_task

PerAgent = dict[str, Any]


def spaces_of(description: Description) -> tuple[Box, Discrete]:
    return Box(description.low, description.high, dtype=np.float32), Discrete(description.num_actions)


class ParallelView(ParallelEnv):
    def __init__(self, task: Task, render_mode: str | None = "rgb_array") -> None:
        description = task.describe()
        self.metadata = {"name": task.family, "render_modes": ["rgb_array"]}
        self.render_mode = render_mode
        self.possible_agents = description.agents
        self.agents: list[str] = []
        self.observation_spaces = {agent: spaces_of(description)[0] for agent in self.possible_agents}
        self.action_spaces = {agent: spaces_of(description)[1] for agent in self.possible_agents}
        self._actions = range(description.num_actions)
        self._env = task.batched(1)

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[PerAgent, PerAgent]:
        """Start an episode. The rules hold no randomness, so the seed has nothing to act on."""
        self.agents = list(self.possible_agents)
        self._env.reset(np.ones(1, np.int8))
        return self._observations(), self._infos()

    def step(self, actions: PerAgent) -> tuple[PerAgent, PerAgent, PerAgent, PerAgent, PerAgent]:
        if not self.agents:
            raise RuntimeError("no episode is running: call reset() first")
        for agent in self.agents:  # the compiled step checks no bounds
            if actions.get(agent) not in self._actions:
                raise ValueError(f"{agent} needs an action in {self._actions}, got {actions.get(agent)!r}")
        self._env.step(np.array([[actions[agent]] for agent in self.agents], np.int32))
        outcome = int(self._env.outcomes[0])
        result = (
            self._observations(),
            dict(zip(self.agents, self._env.rewards[:, 0].tolist(), strict=True)),
            dict.fromkeys(self.agents, outcome == SUCCESS),
            dict.fromkeys(self.agents, outcome == TIME_LIMIT),
            self._infos(),
        )
        if outcome != RUNNING:
            self.agents = []
        return result

    def render(self) -> np.ndarray:
        return self._env.render(0)

    def _observations(self) -> PerAgent:
        return dict(zip(self.agents, self._env.observations[:, 0].copy(), strict=True))

    def _infos(self) -> PerAgent:
        success, reached = int(self._env.outcomes[0]) == SUCCESS, int(self._env.milestones_reached[0])
        return {agent: {"success": success, "milestones_reached": reached} for agent in self.agents}


def parallel_env(
    name_or_map_file: str | Path, render_mode: str | None = "rgb_array", **env_config: Any
) -> ParallelEnv:
    """A built-in environment or a file of one's own, with agents `agent_0`, `agent_1`, ..."""
    return ParallelView(load_task(name_or_map_file, env_config), render_mode)
