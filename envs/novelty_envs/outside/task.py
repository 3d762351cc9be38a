"""A user's environment as a task."""

import contextlib
import copy
import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from gymnasium import Env, spaces
from gymnasium.vector import VectorEnv
from pettingzoo import AECEnv

from novelty_envs import user_code
from novelty_envs.batched import BatchedEnv, Description
from novelty_envs.documents import Document, InputError
from novelty_envs.global_seeds import seeded_globals
from novelty_envs.outside import gymnasium_ids, restarts
from novelty_envs.outside.adapter import Adapter
from novelty_envs.outside.agents import MASK, Agent
from novelty_envs.outside.copies import Copies, first_observations
from novelty_envs.outside.infos import metric_names
from novelty_envs.outside.reader import Reader
from novelty_envs.outside.rows import Rows, view_size
from novelty_envs.outside.source import Source
from novelty_envs.outside.tuple_env import TupleEnv
from novelty_envs.outside.vector import is_gymnasiums_own, source_for


def make(
    reference: str,
    sources: user_code.Sources,
    env_config: Mapping[str, Any],
    num_envs: int | None = None,
    load: Callable[[str, user_code.Sources], Any] = user_code.load,
) -> Any:
    """RLlib's environments take one dict, and PettingZoo's take keywords. A vector one is also given `num_envs`."""
    if gymnasium_ids.is_gymnasium_id(reference):
        with user_code.blamed(reference):
            return gymnasium_ids.make(reference, env_config)
    factory, env_config = load(reference, sources), copy.deepcopy(dict(env_config))
    with user_code.blamed(reference):
        parameters = inspect.signature(factory).parameters
        takes_dict = next(iter(parameters), "") in ("config", "env_config")
        if num_envs or "num_envs" in parameters:
            env_config["num_envs"] = num_envs or env_config.get("num_envs", restarts.COPIES)
        env = factory(env_config) if takes_dict else factory(**env_config)
        if isinstance(env, VectorEnv):
            return env
        if isinstance(env, AECEnv):
            raise InputError("this is an AECEnv, whose agents take turns. Name its `parallel_env` instead")
        if isinstance(env, Env) and not hasattr(env, "possible_agents"):
            return TupleEnv(env, "team")
        if not getattr(env, "possible_agents", None):
            raise InputError(
                f"expected a ParallelEnv or a MultiAgentEnv with `possible_agents`, got {type(env).__name__}"
            )
    return env


def space_of(env: Any, kind: str, name: Any) -> spaces.Space:
    """`kind` is `observation` or `action`."""
    lookup = getattr(env, f"get_{kind}_space", None) or getattr(env, f"{kind}_space", None)
    try:
        space = lookup(name) if callable(lookup) else None
    except AttributeError, NotImplementedError:  # the base classes look in attributes that nobody has set
        space = None
    if not isinstance(space, spaces.Space):
        raise InputError(f"{name} has no {kind} space of gymnasium's, got {space!r}")
    return space


def agent_names(env: Any) -> list:
    """The agents' names, in an order that is the same in every process.

    RLlib lists the agents of its PettingZoo wrapper, and of any environment that has `_agent_ids`, from a set.
    """
    wrapped = list(getattr(getattr(env, "par_env", None), "possible_agents", ()))
    if set(wrapped) == set(env.possible_agents):
        return wrapped
    if getattr(env, "_agent_ids", None):
        return sorted(env.possible_agents, key=lambda name: (len(str(name)), str(name)))
    return list(env.possible_agents)


def _array_shape(space: Any) -> tuple[int, ...]:
    """Of a Box, or of the one Box that a Dict holds beside its action mask."""
    if isinstance(space, spaces.Dict) and len(parts := [part for key, part in space.items() if key != MASK]) == 1:
        space = parts[0]
    return space.shape if isinstance(space, spaces.Box | spaces.MultiBinary) else ()


def _name_of_kind(name: Any) -> str:
    """PettingZoo calls agents `archer_0`, `archer_1`, `knight_0`. Names without a number say nothing of a kind."""
    match = re.fullmatch(r"(.*?)\d+", str(name))
    return match[1] if match else ""


def spaces_by_agent(env: Any) -> dict[Any, tuple[spaces.Space, spaces.Space]]:
    """Of each agent's observations and actions, by its name."""
    if not isinstance(env, VectorEnv):
        return {
            name: (space_of(env, "observation", name), space_of(env, "action", name)) for name in agent_names(env)
        }
    observed, actions = (getattr(env, f"single_{kind}_space", None) for kind in ("observation", "action"))
    if not (
        isinstance(observed, spaces.Tuple) and isinstance(actions, spaces.Tuple) and len(observed) == len(actions)
    ):
        raise InputError("its single observation and action spaces should be tuples, with an entry for each agent")
    return {f"agent_{index}": pair for index, pair in enumerate(zip(observed, actions, strict=True))}


def _state_size(source: Source) -> int:
    """0 if it offers no global state."""
    try:
        state = np.asarray(source.states()[0], np.float32)
    except Exception:  # PettingZoo's base class, its wrappers and RLlib's each have their own way of saying no
        return 0
    return state.size if np.isfinite(state).any() else 0


class Outside(Document):
    """It holds the spaces, so only `batched` runs the user's code."""

    family: Literal["outside"] = "outside"
    factory: str
    env_config: dict[str, Any]
    adapter: Adapter
    sources: user_code.Sources
    agents: list[Agent]
    view_size: int
    shape: list[int] = []  # of the observation, where that is one array of the same shape for every agent
    goal_reward: float | None = None
    state_size: int = 0
    is_vector: bool = False

    @staticmethod
    def load(reference: str, sources: user_code.Sources) -> Any:
        """The function that makes the environment."""
        return user_code.load(reference, sources)

    @classmethod
    def probe(cls, factory: str, env_config: Mapping[str, Any], adapter: Adapter) -> Outside:
        return cls._probe(factory, env_config, adapter, user_code.read_sources([factory, *adapter.references]))

    def changed(self, env_config: Mapping[str, Any], adapter: Adapter) -> Outside:
        """It runs the code that it holds, and reads only the files that are newly named."""
        named = [reference for reference in adapter.references if reference not in self.adapter.references]
        return self._probe(self.factory, env_config, adapter, self.sources | user_code.read_sources(named))

    @classmethod
    def _probe(
        cls, factory: str, env_config: Mapping[str, Any], adapter: Adapter, sources: user_code.Sources
    ) -> Outside:
        for reference in adapter.references:
            user_code.load(reference, sources)
        with user_code.blamed(factory), seeded_globals(0), contextlib.ExitStack() as stack:
            env = stack.enter_context(contextlib.closing(make(factory, sources, env_config, load=cls.load)))
            is_vector, by_name = isinstance(env, VectorEnv), spaces_by_agent(env)
            if is_vector and (adapter.view_function or "num_envs" in env_config):
                raise InputError(
                    "a VectorEnv gets `num_envs` from ppo.num_envs, and no function as its novelty_view"
                )
            agents = [Agent.of(name, *pair) for name, pair in by_name.items()]
            observations, _ = env.reset(seed=0) if is_vector else first_observations(env, 0)
            seen = view_size(agents, adapter, sources, observations)
            rows = Rows(agents, Adapter(max_steps=adapter.max_steps), {}, 0)
            if is_vector and not is_gymnasiums_own(env):
                restarts.refuse_unclear_restarts(factory, env, rows)
            source = stack.enter_context(contextlib.closing(source_for(env, rows))) if is_vector else None
            if source:
                source.start(np.ones(env.num_envs, bool), lambda index: index, afresh=True)
            state_size = _state_size(source or Copies([env], rows))
            shapes = {_array_shape(observed) for observed, _ in by_name.values()}
            success, goal_reward = (env.success, env.goal_reward) if isinstance(env, TupleEnv) else (None, None)
        return cls(
            factory=factory,
            env_config=dict(env_config),
            adapter=adapter.model_copy(update={"success": adapter.success or success}),
            sources=sources,
            agents=agents,
            view_size=seen,
            shape=list(shapes.pop() if len(shapes) == 1 else ()),
            goal_reward=goal_reward,
            state_size=state_size,
            is_vector=is_vector,
        )

    def rows(self) -> Rows:
        return Rows(self.agents, self.adapter, self.sources, self.view_size)

    def describe(self) -> Description:
        sizes = tuple((len(agent.scale), agent.num_actions) for agent in self.agents)
        return dataclasses.replace(
            self.rows().description,
            shape=tuple(self.shape),
            goal_reward=self.goal_reward,
            metrics=metric_names(self.adapter.infos),
            state_size=self.state_size,
            is_vector=self.is_vector,
            agent_sizes=sizes if len(set(sizes)) > 1 else (),
            agent_kinds=tuple(
                f"{size} {_name_of_kind(agent.name)}" for size, agent in zip(sizes, self.agents, strict=True)
            ),
        )

    def make(self) -> Any:
        return make(self.factory, self.sources, self.env_config, load=self.load)

    def batched(self, seeds: Sequence[int]) -> BatchedEnv:
        rows = self.rows()
        if not self.is_vector:
            return Reader(self.factory, Copies([self.make() for _ in seeds], rows), rows, seeds, self.state_size)
        env = make(self.factory, self.sources, self.env_config, len(seeds), self.load)
        if env.num_envs != len(seeds):
            raise InputError(
                f"{self.factory} was handed num_envs={len(seeds)}, and made {env.num_envs} environments"
            )
        with user_code.blamed(self.factory):
            return Reader(self.factory, source_for(env, rows), rows, seeds, self.state_size)
