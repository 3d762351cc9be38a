"""JaxMARL's tasks (Rutherford et al., 2024), batched by JAX."""

import contextlib
import functools
import json
import math
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import create_empty_array

from novelty_envs.documents import InputError, hint
from novelty_envs.extras.package import imported
from novelty_envs.family import MANY_SHORT_ROLLOUTS, Family, Request
from novelty_envs.outside.adapter import Adapter
from novelty_envs.outside.agents import MASK
from novelty_envs.outside.family import OUTSIDE
from novelty_envs.outside.task import Outside

STATE = "world_state"  # among a task's observations, if it has one


def _make(name: str, options: dict[str, Any]) -> Any:
    """Two keywords take objects, for which a config gives the name."""
    jaxmarl = imported("jaxmarl", extra="jaxmarl")
    known = {own.lower(): own for own in jaxmarl.registered_envs}
    if name not in known:
        raise InputError(f"JaxMARL has no such task.{hint(name, known.values(), 'jaxmarl/')}")
    named = {"scenario": jaxmarl.environments.smax.smax_env.MAP_NAME_TO_SCENARIO} if "smax" in name else {}
    named |= {"layout": jaxmarl.environments.overcooked_layouts} if name == "overcooked" else {}
    for key in named.keys() & options.keys():
        if options[key] not in named[key]:
            raise InputError(f"{key}: JaxMARL has no such {key}.{hint(options[key], named[key])}")
        options[key] = named[key][options[key]]
    return jaxmarl.make(known[name], **options)


def _in_gymnasiums_terms(space: Any) -> spaces.Space:
    if hasattr(space, "n"):
        return spaces.Discrete(int(space.n))
    if hasattr(space, "num_categories"):
        return spaces.MultiDiscrete(np.asarray(space.num_categories))
    return spaces.Box(np.full(space.shape, space.low, np.float32), np.full(space.shape, space.high, np.float32))


def _time_limit(env: Any) -> float:
    """Most tasks call it `max_steps`. STORM and the coin game play rounds, and MABrax has `episode_length`."""
    if hasattr(env, "num_outer_steps"):
        return env.num_inner_steps * env.num_outer_steps
    return getattr(env, "max_steps", getattr(env, "episode_length", math.inf))


class _Compiled:
    """A task's functions for many copies at once. Whatever is by agent is a tuple."""

    def __init__(self, name: str, options: str) -> None:
        self.jax = jax = imported("jax", extra="jaxmarl")
        self.name = name
        self._env = env = _make(name, json.loads(options))
        self.longest = _time_limit(env)
        self.actions = spaces.Tuple(_in_gymnasiums_terms(env.action_space(agent)) for agent in env.agents)
        self.start, self.restart, self.step = (
            jax.jit(jax.vmap(function)) for function in (self._start, self._restart, self._step)
        )
        # The spaces that the tasks declare do not all hold what they return.
        self.observations = spaces.Tuple(map(self._space_of, jax.eval_shape(self._start, jax.random.key(0))[2][0]))

    def _space_of(self, seen: Any) -> spaces.Space:
        if isinstance(seen, dict):
            return spaces.Dict({key: self._space_of(part) for key, part in seen.items()})
        return spaces.Box(-np.inf, np.inf, seen.shape, np.float32)

    def _by_agent(self, values: Any) -> tuple:
        """Most tasks have dicts, and STORM has arrays or tuples."""
        if isinstance(values, dict) and self._env.agents[0] in values:
            return tuple(values[agent] for agent in self._env.agents)
        is_split = isinstance(values, tuple | list)
        return tuple(
            values[number] if is_split else self.jax.tree.map(lambda array, number=number: array[number], values)
            for number in range(len(self._env.agents))
        )

    def _shown(self, observations: Any, state: Any) -> tuple[tuple, dict]:
        """The agents' observations, and their masks and the global state if there are such."""
        more = {STATE: observations[STATE]} if isinstance(observations, dict) and STATE in observations else {}
        if isinstance(self.actions[0], spaces.Discrete):
            with contextlib.suppress(NotImplementedError):
                masks = getattr(self._env, "get_legal_moves", self._env.get_avail_actions)(state)
                more[MASK] = self._by_agent(masks)
        return self._by_agent(observations), more

    def _start(self, key: Any) -> tuple:
        key, own = self.jax.random.split(key)
        observations, state = self._env.reset(own)
        return key, state, self._shown(observations, state)

    def _restart(self, is_due: Any, old: tuple) -> tuple:
        return self.jax.tree.map(lambda *both: self.jax.numpy.where(is_due, *both), self._start(old[0]), old)

    def _step(self, key: Any, state: Any, actions: tuple) -> tuple:
        key, own = self.jax.random.split(key)
        given = dict(zip(self._env.agents, actions, strict=True)) if "storm" not in self.name else actions
        observations, state, rewards, dones, infos = self._env.step_env(own, state, given)
        is_over = dones["__all__"]
        is_done = tuple(dones.get(agent, is_over) for agent in self._env.agents)
        return (key, state, self._shown(observations, state)), (self._by_agent(rewards), is_done, is_over, infos)


_compiled = functools.cache(_Compiled)


class Copies(VectorEnv):
    """Each agent gets its own reward.

    JaxMARL has one flag for an end, which at the task's last step is a time limit.
    """

    metadata = {"autoreset_mode": AutoresetMode.DISABLED, "reward": "individual"}

    def __init__(self, num_envs: int, task: str, **options: Any) -> None:
        self.num_envs, self._task = num_envs, _compiled(task, json.dumps(options, sort_keys=True))
        self.single_observation_space, self.single_action_space = self._task.observations, self._task.actions
        self._lengths = np.zeros(num_envs, int)
        # JAX compiles each function at its first call, which would otherwise count as time in training.
        self.reset()
        self.step(create_empty_array(self.single_action_space, num_envs))
        self.reset(options={"reset_mask": np.ones(num_envs, bool)})

    def _looked_at(self) -> tuple[tuple, dict]:
        observations, self._more = self._task.jax.device_get(self._now[2])
        return observations, {MASK: self._more[MASK]} if MASK in self._more else {}

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[tuple, dict]:
        if options is None:
            random = self._task.jax.random
            self._now, self._lengths[:] = self._task.start(random.split(random.key(seed or 0), self.num_envs)), 0
        else:
            self._now, self._lengths[options["reset_mask"]] = (
                self._task.restart(options["reset_mask"], self._now),
                0,
            )
        return self._looked_at()

    def step(self, actions: Any) -> Any:
        self._now, results = self._task.step(*self._now[:2], tuple(actions))
        rewards, is_done, is_over, infos = self._task.jax.device_get(results)
        self._lengths += 1
        truncated, (observations, masks) = is_over & (self._lengths >= self._task.longest), self._looked_at()
        terminated = tuple((own | is_over) & ~truncated for own in is_done)
        return observations, rewards, terminated, truncated, infos | masks

    def state(self) -> np.ndarray:
        return self._more[STATE]

    def render(self) -> None:
        raise InputError("JaxMARL's tasks cannot be drawn here")


class Jaxmarl(Outside):
    family: Literal["jaxmarl"] = "jaxmarl"  # type: ignore[assignment]


def _load(request: Request) -> Outside | None:
    if not JAXMARL.has_name(request.name):
        return None
    keys = {"task": request.name.partition("/")[2].lower()} | dict(request.env_config)
    return Jaxmarl.probe(f"{__name__}:Copies", keys, request.adapter or Adapter())


JAXMARL = Family(
    "jaxmarl",
    Jaxmarl,
    _load,
    names=lambda: ["jaxmarl/hanabi", "jaxmarl/overcooked_v2"],
    defaults=OUTSIDE.defaults,
    robust_defaults=MANY_SHORT_ROLLOUTS,
    idle_keys=OUTSIDE.idle_keys,
    runs_user_code=True,
)
