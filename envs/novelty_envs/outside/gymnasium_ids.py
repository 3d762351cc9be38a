"""Gymnasium environments whose spaces are tuples with an entry for each agent, named as EPyMARL names them."""

import dataclasses
import importlib
import re
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Tuple
from pettingzoo import ParallelEnv

from novelty_envs.documents import InputError, nearest

_ID = re.compile(r"(?:(?P<module>[^\W\d][\w.]*):)?(?P<id>[\w./-]+-v\d+)")
REWARDS = "team", "individual"
PACKAGES = {"Foraging-": "lbforaging", "rware-": "rware"}  # by how their ids begin


def is_gymnasium_id(value: Any) -> bool:
    """With the module that registers it in front, or else with no folder that would make it a file's name."""
    match = _ID.fullmatch(value) if isinstance(value, str) else None
    return bool(match and (match["module"] or "/" not in value))


def _spec(name: str) -> Any:
    match = _ID.fullmatch(name)
    assert match, "the config has checked this"
    module = match["module"] or next(
        (own for start, own in PACKAGES.items() if name.startswith(start)), "gymnasium"
    )
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        raise InputError(f"the package {package} is missing. Run: pip install {package}") from None
    if match["id"] not in gymnasium.registry:
        raise InputError(f"{module} has no such id. Did you mean '{nearest(match['id'], gymnasium.registry)}'?")
    return gymnasium.spec(match["id"])


class TupleEnv(ParallelEnv):
    """Each agent gets the sum of all rewards, as in EPyMARL, or with `reward="individual"` its own."""

    metadata: dict[str, Any] = {}

    def __init__(self, name: str, env_config: Mapping[str, Any]) -> None:
        arguments, spec = dict(env_config), _spec(name)
        if (reward := arguments.pop("reward", "team")) not in REWARDS:
            raise InputError(f"env_config.reward should be 'team' or 'individual', got {reward!r}")
        # `make` would keep `max_episode_steps` for a wrapper of its own, though foraging has such an argument.
        own = {key: arguments.pop(key) for key in list(arguments) if key in spec.kwargs}
        self.env: Any = gymnasium.make(
            dataclasses.replace(spec, kwargs=spec.kwargs | own), disable_env_checker=True, **arguments
        )
        observed, actions = self.env.observation_space, self.env.action_space
        if not (isinstance(observed, Tuple) and isinstance(actions, Tuple) and len(observed) == len(actions)):
            raise InputError("its observation and action spaces should be tuples, with an entry for each agent")
        self._observation_spaces, self._action_spaces = observed, actions
        self.possible_agents = [f"agent_{index}" for index in range(len(self._action_spaces))]
        self._is_shared = reward == "team"
        self._inner: Any = self.env.unwrapped
        self._package = type(self._inner).__module__.partition(".")[0]

    @property
    def success(self) -> str | None:
        """The condition that holds when a foraging team has collected all the food."""
        return "info.success" if self._package == "lbforaging" else None

    @property
    def prize(self) -> float | None:
        """All the food of an episode, or one delivery."""
        is_normalised = self._package == "lbforaging" and getattr(self._inner, "_normalize_reward", False)
        return 1.0 if is_normalised or self._package == "rware" else None

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self._observation_spaces[self.possible_agents.index(agent)]

    def action_space(self, agent: str) -> gymnasium.Space:
        return self._action_spaces[self.possible_agents.index(agent)]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        self.agents = self.possible_agents
        observations, info = self.env.reset(seed=seed)
        return dict(zip(self.agents, observations, strict=True)), {"__common__": info}

    def step(self, actions: dict) -> tuple[dict, dict, dict, dict, dict]:
        names = self.possible_agents
        observations, rewards, terminated, truncated, info = self.env.step([actions[name] for name in names])
        terminated, truncated = (
            flag if type(flag) is bool else bool(np.all(flag)) for flag in (terminated, truncated)
        )
        # Both packages report their time limit as a termination.
        if terminated and self._package == "lbforaging":
            terminated = not self._inner.field.any()
            truncated, info = not terminated, info | {"success": terminated}
        elif terminated and self._package == "rware":
            terminated, truncated = False, True
        if self._package == "lbforaging" and truncated:
            info = {"success": False} | info
        if terminated or truncated:
            self.agents = []
        if not hasattr(rewards, "__len__"):  # one reward for the team
            rewards = [rewards] * len(names)
        elif self._is_shared:
            rewards = [sum(rewards)] * len(names)
        return (
            dict(zip(names, observations, strict=True)),
            dict(zip(names, rewards, strict=True)),
            dict.fromkeys(names, terminated),
            dict.fromkeys(names, truncated),
            {"__common__": info},
        )

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()
