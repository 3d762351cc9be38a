"""PettingZoo's view of a built-in `VectorEnv` that has one copy, such as a scenario of VMAS."""

from typing import Any

import numpy as np
import tree
from gymnasium.vector import VectorEnv
from pettingzoo import ParallelEnv

from novelty_envs.outside.agents import MASK
from novelty_envs.outside.task import spaces_by_agent

PerAgent = dict[str, Any]


class OneCopy(ParallelEnv):
    """The agents' episodes end together. Of the infos, only the action masks are passed on."""

    def __init__(self, env: VectorEnv, name: str) -> None:
        self._env, self._spaces = env, spaces_by_agent(env)
        self.metadata, self.render_mode = {"name": name, "render_modes": ["rgb_array"]}, "rgb_array"
        self.possible_agents = list(self._spaces)
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> Any:
        return self._spaces[agent][0]

    def action_space(self, agent: str) -> Any:
        return self._spaces[agent][1]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[PerAgent, PerAgent]:
        is_later = seed is None and hasattr(self, "_has_begun")  # which keeps the random numbers that it has
        restart: Any = {"options": {"reset_mask": np.ones(1, bool)}} if is_later else {"seed": seed}
        observations, infos = self._env.reset(**restart)
        self.agents, self._has_begun = list(self.possible_agents), True
        return self._by_agent(observations), self._infos(infos)

    def step(self, actions: PerAgent) -> tuple[PerAgent, PerAgent, PerAgent, PerAgent, PerAgent]:
        if not self.agents:
            raise RuntimeError("no episode is running: call reset() first")
        batched = tuple(np.array([actions[agent]], self.action_space(agent).dtype) for agent in self.agents)
        observations, rewards, *flags, infos = self._env.step(batched)
        terminated, truncated = (bool(np.all(flag)) for flag in flags)
        rewards = {agent: float(reward) for agent, reward in self._by_agent(rewards).items()}
        ends = dict.fromkeys(self.agents, terminated), dict.fromkeys(self.agents, truncated and not terminated)
        self.agents = [] if terminated or truncated else self.agents
        return self._by_agent(observations), rewards, *ends, self._infos(infos)

    def _by_agent(self, values: Any) -> PerAgent:
        own = tree.map_structure(lambda array: np.array(array[0], np.float32), tuple(values))
        return dict(zip(self.possible_agents, own, strict=True))

    def _infos(self, infos: dict) -> PerAgent:
        if MASK not in infos:
            return {agent: {} for agent in self.possible_agents}
        return {agent: {MASK: mask.astype(np.int8)} for agent, mask in self._by_agent(infos[MASK]).items()}

    def render(self) -> Any:
        return self._env.render()[0]  # type: ignore[index]

    def close(self) -> None:
        self._env.close()
