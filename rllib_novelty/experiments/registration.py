"""The environments as RLlib's own multi-agent environments, for any RLlib config."""

from pathlib import Path
from typing import Any

import numpy as np
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.tune.registry import register_env

from novelty_envs.batched import Task
from novelty_envs.catalog import env_names, load_task, task_from
from novelty_envs.parallel import ParallelView


class MultiAgentView(MultiAgentEnv):
    """Stands in for RLlib's `ParallelPettingZooEnv`, whose `render` is broken."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self._env = ParallelView(task)
        self.agents = self.possible_agents = list(self._env.possible_agents)
        self.observation_spaces, self.action_spaces = self._env.observation_spaces, self._env.action_spaces

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        return self._env.reset(seed=seed, options=options)

    def step(self, action_dict: dict[str, Any]) -> tuple[dict, dict, dict, dict, dict]:
        observations, rewards, terminated, truncated, infos = self._env.step(action_dict)
        terminated["__all__"], truncated["__all__"] = all(terminated.values()), all(truncated.values())
        return observations, rewards, terminated, truncated, infos

    def render(self) -> np.ndarray:
        return self._env.render()


def register_envs(*files: str | Path) -> None:
    """Make the built-in names work as `config.environment(name)`, and each of `files` under its path as given."""
    for name in env_names():
        register_env(name, lambda env_config, name=name: MultiAgentView(load_task(name, env_config)))
    for file in files:
        keys = load_task(file).model_dump(mode="json")  # read here, so that workers need no copy of the file
        register_env(str(file), lambda env_config, keys=keys: MultiAgentView(task_from(keys | env_config)))
