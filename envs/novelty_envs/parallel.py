"""PettingZoo's view of a batched environment that has one copy."""

import secrets
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, flatdim
from pettingzoo import ParallelEnv

from novelty_envs.batched import ABORTED, RUNNING, SUCCESS, BatchedEnv, Description, Task, terminates
from novelty_envs.catalog import FAMILIES, is_name, load_task
from novelty_envs.documents import InputError
from novelty_envs.outside.one_copy import OneCopy
from novelty_envs.outside.task import Outside, make

PerAgent = dict[str, Any]


def _action_space(description: Description, size: int) -> Box | Discrete:
    return Box(*description.action_bounds, (size,), np.float32) if description.continuous else Discrete(size)


def spaces_of(description: Description) -> tuple[Box, Box | Discrete]:
    """Of whole rows, masks included, and of actions."""
    low, high = np.full((2, description.row_size), [[-np.inf], [np.inf]], np.float32)
    low[: len(description.low)], high[: len(description.high)] = description.low, description.high
    low[description.mask_columns], high[description.mask_columns] = 0, 1
    return Box(low, high, dtype=np.float32), _action_space(description, description.num_actions)


class ParallelView(ParallelEnv):
    """Masks are in the infos. A dead agent stays, with action 0 alone, since the team's reward is still its own."""

    def __init__(self, task: Task, render_mode: str | None = "rgb_array") -> None:
        if FAMILIES[task.family].runs_user_code:
            raise InputError(
                "expected a built-in environment, a map or a layout. Call a factory or a package directly"
            )
        self.description = facts = task.describe()
        self.metadata = {"name": task.family, "render_modes": ["rgb_array"]}
        self.render_mode = render_mode
        self.possible_agents = facts.agents
        self.agents: list[str] = []
        sizes = facts.agent_sizes or [(len(facts.low), facts.num_actions)] * facts.num_agents
        self.observation_spaces: PerAgent = {}
        self.action_spaces: PerAgent = {}
        for agent, (size, num_actions) in zip(facts.agents, sizes, strict=True):
            low, high = (bounds[:size].reshape(facts.shape or size) for bounds in (facts.low, facts.high))
            self.observation_spaces[agent] = Box(low, high, dtype=np.float32)
            self.action_spaces[agent] = _action_space(facts, num_actions)
        if facts.state_size:
            self.state_space = Box(-np.inf, np.inf, (facts.state_size,), np.float32)
        self._task, self._infos = task, dict[str, Any]()
        self._env: BatchedEnv | None = None  # until the first reset, so that asking for spaces starts no game

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box | Discrete:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[PerAgent, PerAgent]:
        """Start an episode. StarCraft II takes its seed once, from the first reset."""
        self.agents = list(self.possible_agents)
        if self._env is None or (seed is not None and not FAMILIES[self._task.family].process_needs):
            self._env = self._task.batched([secrets.randbits(31) if seed is None else seed])
        else:
            self._env.reset(np.ones(1, np.int8))
        return self._look(self._env), self._infos

    def step(self, actions: PerAgent) -> tuple[PerAgent, PerAgent, PerAgent, PerAgent, PerAgent]:
        if self._env is None or not self.agents:
            raise RuntimeError("no episode is running: call reset() first")
        self._env.step(
            np.array(
                [[self._checked(agent, actions.get(agent))] for agent in self.agents], self.description.action_type
            )
        )
        ended, terminated = int(self._env.outcomes[0]) != RUNNING, bool(terminates(self._env.endings)[0, 0])
        result = (
            self._look(self._env),
            dict(zip(self.agents, self._env.rewards[:, 0].tolist(), strict=True)),
            dict.fromkeys(self.agents, terminated),
            dict.fromkeys(self.agents, ended and not terminated),
            self._infos,
        )
        if ended:
            self.agents = []
        return result

    def _checked(self, agent: str, action: Any) -> Any:
        """As the batched environment takes it. The compiled step checks no bounds."""
        if self.description.continuous:
            reals, (size,) = np.asarray(action, float), self.action_spaces[agent].shape
            if reals.shape not in ((size,), (self.description.num_actions,)) or not np.isfinite(reals).all():
                raise ValueError(f"{agent} needs an action of {size} numbers, got {action!r}")
            scaled = np.interp(reals, self.description.action_bounds, (-1, 1))
            return np.pad(scaled, (0, self.description.num_actions - len(scaled)))
        mask = self._infos[agent].get("action_mask")
        allowed = range(self.description.num_actions) if mask is None else np.flatnonzero(mask).tolist()
        if action not in allowed:
            raise ValueError(f"{agent} needs an action in {allowed}, got {action!r}")
        return action

    def state(self) -> np.ndarray:
        if self._env is None:
            raise RuntimeError("there is no state yet: call reset() first")
        return self._env.global_state()[0]

    def render(self) -> np.ndarray:
        if self._env is None:
            raise RuntimeError("there is nothing to draw: call reset() first")
        return self._env.render(0)

    def close(self) -> None:
        if self._env is not None:
            self._env.close()
        self._env = None

    def _look(self, env: BatchedEnv) -> PerAgent:
        """Returns the observations, and leaves the infos."""
        rows, outcome = env.observations[:, 0], int(env.outcomes[0])
        shared: PerAgent = {"success": outcome == SUCCESS} if env.judged else {}
        shared |= {"milestones_reached": int(env.milestones_reached[0])}
        self._infos = {agent: shared | ({"aborted": True} if outcome == ABORTED else {}) for agent in self.agents}
        if env.shaping is not None:
            for info, shaped in zip(self._infos.values(), env.shaping[:, 0].tolist(), strict=True):
                info["shaped_reward"] = shaped
        observations = {}
        for agent, row in zip(self.agents, rows, strict=True):
            shape = self.observation_spaces[agent].shape
            observations[agent] = row[: np.prod(shape)].reshape(shape).copy()
            if self.description.masked:
                mask = row[self.description.mask_columns][: flatdim(self.action_spaces[agent])].astype(np.int8)
                self._infos[agent] |= {"alive": bool(mask.any()), "action_mask": mask}
                mask[0] |= not mask.any()
        return observations


def parallel_env(
    name_or_map_file: str | Path, render_mode: str | None = "rgb_array", **env_config: Any
) -> ParallelEnv:
    """Make a PettingZoo environment from a built-in task's name, a map or a layout."""
    task = load_task(name_or_map_file, env_config)
    if not isinstance(task, Outside) or (task.family == "outside" and not is_name(str(name_or_map_file))):
        return ParallelView(task, render_mode)
    if task.is_vector:
        return OneCopy(make(task.factory, task.sources, task.env_config, 1, task.load), task.family)
    return task.make()
