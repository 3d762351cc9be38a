"""Multi-agent MuJoCo (Peng et al., 2021), from gymnasium-robotics: the agents share one robot's joints."""

import logging
from typing import Any, Literal

from pettingzoo.utils import BaseParallelWrapper

from novelty_envs.documents import InputError
from novelty_envs.extras.package import imported
from novelty_envs.family import Family, Request, malformed_id
from novelty_envs.outside.adapter import Adapter
from novelty_envs.outside.family import OUTSIDE
from novelty_envs.outside.task import Outside

STANDARD = [
    f"mamujoco/{task}"
    for task in (
        "Ant-2x4",
        "Ant-4x2",
        "HalfCheetah-2x3",
        "HalfCheetah-6x1",
        "Hopper-3x1",
        "Swimmer-2x1",
        "Walker2d-2x3",
    )
]

log = logging.getLogger(__name__)


class WholeState(BaseParallelWrapper):
    """Every agent observes the robot's state, as in HARL. The package's own option for that joins the agents."""

    def observation_space(self, agent: str) -> Any:
        return self.env.single_agent_env.observation_space

    def reset(self, seed: int | None = None, options: dict | None = None) -> Any:
        observations, infos = self.env.reset(seed=seed, options=options)
        return dict.fromkeys(observations, self.env.state()), infos

    def step(self, actions: dict) -> Any:
        observations, *others = self.env.step(actions)
        return dict.fromkeys(observations, self.env.state()), *others


def make(scenario: str, agent_conf: str, **options: Any) -> Any:
    package = imported("gymnasium_robotics.envs.multiagent_mujoco.mamujoco_v1", extra="mamujoco")
    # MuJoCo would print its notes on the robots' files for each copy, and write them to a file in this folder.
    imported("mujoco", extra="mamujoco").set_mju_user_warning(log.debug)
    try:
        env = package.parallel_env(scenario, agent_conf, **{"render_mode": "rgb_array"} | options)
    except NotImplementedError:
        raise InputError(f"MaMuJoCo has no robot called {scenario}") from None
    return env if "agent_obsk" in options else WholeState(env)


class MaMuJoCo(Outside):
    family: Literal["mamujoco"] = "mamujoco"  # type: ignore[assignment]


def _load(request: Request) -> Outside | None:
    if not MAMUJOCO.has_name(request.name):
        return None
    scenario, _, agent_conf = request.name.partition("/")[2].partition("-")
    if not agent_conf:
        raise malformed_id(request.name, "mamujoco/ROBOT-2x3", STANDARD)
    keys = {"scenario": scenario, "agent_conf": agent_conf} | dict(request.env_config)
    return MaMuJoCo.probe(f"{__name__}:make", keys, request.adapter or Adapter())


MAMUJOCO = Family(
    "mamujoco",
    MaMuJoCo,
    _load,
    names=lambda: STANDARD,
    defaults=OUTSIDE.defaults,
    # A step costs far more than learning from it does.
    robust_defaults={"ppo.num_envs": 16, "ppo.rollout_length": 256, "ppo.epochs": 3},
    idle_keys=OUTSIDE.idle_keys,
    runs_user_code=True,
)
