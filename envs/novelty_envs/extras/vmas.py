"""VMAS's scenarios (Bettini et al., 2022), batched by the package itself."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import tree
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv

from novelty_envs import user_code
from novelty_envs.documents import InputError, hint
from novelty_envs.extras.package import imported
from novelty_envs.family import Family, Request
from novelty_envs.outside.adapter import Adapter
from novelty_envs.outside.family import OUTSIDE
from novelty_envs.outside.task import Outside

# BenchMARL's settings (benchmarl/conf/task/vmas/), where they are not the scenario's own and 100 steps.
BENCHMARL: dict[str, dict[str, Any]] = {
    "balance": {"n_agents": 4},
    "ball_passage": {"max_steps": 500},
    "discovery": {"shared_reward": True},
    "dispersion": {"share_reward": True, "food_radius": 0.02},
    "football": {"max_steps": 500},
    "joint_passage": {"max_steps": 500},
    "joint_passage_size": {"max_steps": 500},
    "multi_give_way": {"max_steps": 200},
    "navigation": {"n_agents": 3, "shared_rew": False},
    "passage": {"max_steps": 500, "shared_reward": True},
    "sampling": {"shared_rew": False},
    "wheel": {"line_length": 1},
    "wind_flocking": {"horizon": 100, "wind": 0, "desired_vel": 0.4}
    | {"observe_pos": False, "observe_rel_pos": True, "observe_rel_vel": True},
}


class Scenario(VectorEnv):
    """Each agent gets its own reward, as in BenchMARL."""

    metadata = {"autoreset_mode": AutoresetMode.DISABLED, "reward": "individual"}

    def __init__(self, num_envs: int, scenario: Any, max_steps: int = 100, **options: Any) -> None:
        vmas, self.num_envs = imported("vmas", extra="vmas"), num_envs
        if isinstance(scenario, type):
            scenario = scenario()
        elif scenario not in (known := [*vmas.scenarios, *vmas.mpe_scenarios, *vmas.debug_scenarios]):
            raise InputError(f"VMAS has no such scenario.{hint(scenario, known, 'vmas/')}")
        self._shared_generators = vmas.simulator.environment.Environment.vmas_random_state
        self._generators = list(self._shared_generators)
        with self._drawing_alone():
            self._env = vmas.make_env(
                scenario, num_envs, max_steps=max_steps, seed=0, terminated_truncated=True, **options
            )
        self.single_observation_space = spaces.Tuple(map(_in_gymnasiums_terms, self._env.observation_space))
        self.single_action_space = spaces.Tuple(map(_in_gymnasiums_terms, self._env.action_space))

    @contextlib.contextmanager
    def _drawing_alone(self) -> Iterator[None]:
        """VMAS has one set of random generators for all environments, so an evaluation would move training's."""
        self._shared_generators[:] = self._generators
        yield
        self._generators = list(self._shared_generators)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[tuple, dict]:
        with self._drawing_alone():
            if options is None or options["reset_mask"].all():
                self._seen = _as_arrays(self._env.reset(seed=seed))
                return self._seen, {}
            *others, last = np.flatnonzero(which := options["reset_mask"]).tolist()
            for index in others:
                self._env.reset_at(index, return_observations=False)
            fresh = _as_arrays(self._env.reset_at(last))
        # VMAS draws the noise in the other copies' observations anew.
        self._seen = tree.map_structure(lambda new, old: np.where(which, new.T, old.T).T, fresh, self._seen)
        return self._seen, {}

    def step(self, actions: Any) -> Any:
        with self._drawing_alone():
            observations, rewards, *flags, infos = self._env.step(list(actions))
        rewards = [own.reshape(self.num_envs) for own in rewards]  # some scenarios give a column
        by_key = {key: _as_arrays([own[key] for own in infos if key in own]) for own in infos for key in own}
        self._seen = _as_arrays(observations)
        return self._seen, *map(_as_arrays, (rewards, *flags)), by_key

    def render(self) -> Any:
        return [self._env.render(mode="rgb_array")]


def _as_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_arrays(inner) for key, inner in value.items()}
    return tuple(map(_as_arrays, value)) if isinstance(value, list) else value.numpy()


def _in_gymnasiums_terms(space: Any) -> spaces.Space:
    """VMAS has the spaces of the older `gym`."""
    if hasattr(space, "spaces"):
        return spaces.Dict({key: _in_gymnasiums_terms(inner) for key, inner in space.spaces.items()})
    if hasattr(space, "nvec"):
        return spaces.MultiDiscrete(space.nvec)
    return spaces.Discrete(space.n) if hasattr(space, "n") else spaces.Box(space.low, space.high, dtype=np.float32)


class Vmas(Outside):
    family: Literal["vmas"] = "vmas"  # type: ignore[assignment]

    @staticmethod
    def load(reference: str, sources: user_code.Sources) -> Any:
        found = user_code.load(reference, sources)
        return functools.partial(Scenario, scenario=found) if _is_a_scenario(found) else found


def _is_a_scenario(found: Any) -> bool:
    """Whether it is a subclass of VMAS's `BaseScenario`, which need not be installed."""
    return any(kind.__module__ == "vmas.simulator.scenario" for kind in getattr(found, "__mro__", ()))


def _load(request: Request) -> Outside | None:
    name = request.name
    if user_code.is_reference(name) and _is_a_scenario(user_code.load(name, user_code.read_sources([name]))):
        return Vmas.probe(name, request.env_config, request.adapter or Adapter())
    if not VMAS.has_name(request.name):
        return None
    scenario = request.name.partition("/")[2].lower()
    published = BENCHMARL.get(scenario, {}) if request.env_config.get("benchmarl", True) else {}
    keys = {"scenario": scenario} | published | dict(request.without("benchmarl").env_config)
    return Vmas.probe(f"{__name__}:Scenario", keys, request.adapter or Adapter())


VMAS = Family(
    "vmas",
    Vmas,
    _load,
    names=lambda: [f"vmas/{scenario}" for scenario in BENCHMARL],
    defaults=OUTSIDE.defaults,
    # A call of its `step` costs much the same for any number of environments.
    robust_defaults={"ppo.num_envs": 256, "ppo.rollout_length": 32, "ppo.epochs": 3},
    idle_keys=OUTSIDE.idle_keys,
    runs_user_code=True,
)
