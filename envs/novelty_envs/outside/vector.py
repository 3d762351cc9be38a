"""A user's `gymnasium.vector.VectorEnv`, whose spaces are tuples with an entry for each agent, as a source."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from novelty_envs.documents import InputError
from novelty_envs.outside.agents import MASK
from novelty_envs.outside.copies import Copies
from novelty_envs.outside.rows import Rows
from novelty_envs.outside.source import Results, Returned, Source
from novelty_envs.outside.tuple_env import AVAILABLE_ACTIONS, STATES, TupleEnv

ASYNC_SETTINGS = "shared_memory", "copy", "context", "daemon", "worker", "observation_mode"


def declared_mode(env: Any) -> AutoresetMode | None:
    mode = env.metadata.get("autoreset_mode")
    return None if mode is None else AutoresetMode(mode)


def is_gymnasiums_own(env: Any) -> bool:
    """Whether it only holds copies, so that their episodes can be started one by one, whatever its mode."""
    return type(env) in (SyncVectorEnv, AsyncVectorEnv)


def source_for(env: Any, rows: Rows) -> Source:
    if type(env) is SyncVectorEnv:
        env.closed = True  # or it would close its copies as it is collected
        return Copies([TupleEnv(copy, "team") for copy in env.envs], rows)
    if type(env) is AsyncVectorEnv:
        env.close()
        settings = {name: getattr(env, name) for name in ASYNC_SETTINGS}
        env = AsyncVectorEnv(env.env_fns, autoreset_mode=AutoresetMode.DISABLED, **settings)
    return Vector(env, rows)


def method_of(env: Any, *names: str) -> Callable[[], Any] | None:
    """The first of these methods that it has, or that its copies have. Their results come as a list."""
    inner = env.unwrapped
    for name in names:
        if callable(method := getattr(env, name, None) or getattr(inner, name, None)):
            return method
        if isinstance(inner, SyncVectorEnv | AsyncVectorEnv) and all(inner.call("has_wrapper_attr", name)):
            return lambda: list(inner.call(name))
    return None


def _of_copy(batched: Any, index: int, count: int) -> Any:
    """One of `count` copies' part of the observations or infos. What has no entry for each copy is everyone's."""
    if isinstance(batched, Mapping):
        return {
            key: _of_copy(value, index, count)
            for key, value in batched.items()
            if str(key)[:1] != "_" and (f"_{key}" not in batched or batched[f"_{key}"][index])
        }
    if isinstance(batched, tuple):
        return tuple(_of_copy(part, index, count) for part in batched)
    is_by_copy = len(batched) == count if isinstance(batched, list) else np.shape(batched)[:1] == (count,)
    return batched[index] if is_by_copy else batched


class Vector(Source):
    def __init__(self, env: Any, rows: Rows) -> None:
        self._env, self._rows, self._count = env, rows, env.num_envs
        self.results, self._mode = Results(rows, env.num_envs), declared_mode(env) or AutoresetMode.NEXT_STEP
        self._sums_rewards = env.metadata.get("reward") != "individual"
        self.can_be_cut = self._mode == AutoresetMode.DISABLED
        self._available_actions, self._state = method_of(env, AVAILABLE_ACTIONS), method_of(env, *reversed(STATES))
        self._written = np.zeros_like(self.results.rows)
        # What the environment last returned. Under SAME_STEP, `_seen` has the last observations of what has ended.
        self._newest: tuple[Any, Mapping] = (), {}
        self._seen: Any = ()
        self._has_restarted = np.zeros(env.num_envs, bool)

    def start(self, which: np.ndarray, seed_of: Callable[[int], int], afresh: bool) -> None:
        is_restarting = self.results.is_restarting
        if afresh or self._mode == AutoresetMode.DISABLED:
            options: dict[str, Any] = {} if afresh else {"options": {"reset_mask": which.copy()}}
            if is_gymnasiums_own(self._env):
                self._newest = self._env.reset(seed=list(map(seed_of, range(self._count))), **options)
            else:
                self._newest = self._env.reset(**options or {"seed": seed_of(0)})
            is_restarting[:] = False
        elif self._mode == AutoresetMode.NEXT_STEP:
            is_restarting[:] = which & ~is_restarting  # the others of `which` have just taken that step
            if is_restarting.all():
                masks, team = self.results.rows[..., self._rows.description.mask_columns], self._rows.actions
                ignored = tuple(team.in_their_spaces(team.first_allowed(masks)))
                observations, *_, infos = self._env.step(ignored)
                self._newest, is_restarting[:] = (observations, infos), False
        self._seen = self._newest[0]
        self._write(self._written)
        np.copyto(self.results.rows, self._written, where=which[:, None])

    def step(self, actions: Sequence[np.ndarray]) -> None:
        self._seen, rewards, terminated, truncated, infos = self._env.step(tuple(actions))
        results, self._newest = self.results, (self._seen, infos)
        results.terminated[:], results.truncated[:] = (self._by_agent(flags) for flags in (terminated, truncated))
        earned = self._by_agent(rewards, "rewards")
        results.rewards[:] = earned.sum(axis=0, dtype=float) if earned.ndim == 2 and self._sums_rewards else earned
        results.precision[:] = np.finfo(earned.dtype).eps if earned.dtype.kind == "f" else 0
        self._write(results.rows)

    def _by_agent(self, values: Any, what: str = "flags") -> np.ndarray:
        """[env] for the team, or [agent, env] from [env, agent] or from a tuple with [env] for each agent."""
        array = np.asarray(values) if isinstance(values, tuple) else np.asarray(values).T
        if array.shape not in (self.results.rewards.shape, (self._count,)):
            raise InputError(f"its {what} should be [env] or [env, agent], got shape {np.shape(values)}")
        return array

    def look_back(self, is_over: np.ndarray) -> None:
        """A copy that restarts within a step returns its next episode's start, and the rest in the infos."""
        self._has_restarted, infos = is_over & (self._mode == AutoresetMode.SAME_STEP), self._newest[1]
        if self._has_restarted.any():
            if "final_obs" not in infos:
                raise InputError("with AutoresetMode.SAME_STEP, the infos must have `final_obs`")
            space = self._env.single_observation_space
            each = [
                _of_copy(infos["final_obs"] if has_restarted else self._seen, index, self._count)
                for index, has_restarted in enumerate(self._has_restarted)
            ]
            self._seen = concatenate(space, each, create_empty_array(space, self._count))
            self._write(self.results.rows)

    def _masks(self) -> Sequence[Any] | None:
        """For each agent, [env, action], unless they are in the observations. A copy with none allows all."""
        infos = self._newest[1]
        masks = infos[MASK] if MASK in infos else self._available_actions() if self._available_actions else None
        if masks is None or isinstance(masks, tuple):
            return masks
        is_there = infos.get(f"_{MASK}", [True] * self._count)
        if isinstance(masks, np.ndarray) and masks.ndim == 3 and all(is_there):
            return list(masks.swapaxes(0, 1))
        everything = [np.ones(agent.num_actions) for agent in self._rows.agents]
        by_copy = [own if has and own is not None else everything for own, has in zip(masks, is_there, strict=True)]
        return list(zip(*by_copy, strict=True))

    def _write(self, rows: np.ndarray) -> None:
        masks = self._masks() or [None] * len(rows)
        for what, parts in (("observation", self._seen), ("action mask", masks)):
            if len(parts) != len(rows):
                raise InputError(f"expected one {what} for each of {len(rows)} agents, got {len(parts)}")
        for number, (seen, mask) in enumerate(zip(self._seen, masks, strict=True)):
            self._rows.write_batch(number, seen, {MASK: mask}, rows[number])

    def infos(self, index: int) -> Mapping:
        info = _of_copy(self._newest[1], index, self._count)
        return {"__common__": info.get("final_info", info) if self._has_restarted[index] else info}

    def returned(self, index: int) -> Returned:
        results = self.results
        by_agent = (array[:, index].tolist() for array in (results.rewards, results.terminated, results.truncated))
        observations, rewards, terminated, truncated = (
            dict(zip(self._rows.numbers, part, strict=True))
            for part in (_of_copy(tuple(self._seen), index, self._count), *by_agent)
        )
        return Returned(observations, rewards, terminated, truncated, self.infos(index))

    def env(self, index: int) -> Any:
        return self._env

    def states(self) -> Any:
        """One that restarts within a step has lost an episode's last state, and so offers none."""
        if self._state is None or self._mode == AutoresetMode.SAME_STEP:
            raise InputError("it has no global state")
        return np.reshape(self._state(), (self._count, -1))

    def render(self, index: int) -> Any:
        images = self._env.render()
        return None if images is None else images[index]

    def close(self) -> None:
        self._env.close()
