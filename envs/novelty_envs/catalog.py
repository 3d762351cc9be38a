"""From an environment's name or file to its task."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from novelty_envs.batched import Task
from novelty_envs.documents import InputError, nearest, read_mapping, validate
from novelty_envs.gridworld.map import GridMap
from novelty_envs.outside.adapter import Adapter
from novelty_envs.outside.gymnasium_ids import is_gymnasium_id
from novelty_envs.outside.task import Outside
from novelty_envs.overcooked.layout import Layout, read_layout, read_shipped, shipped_layouts
from novelty_envs.overcooked.package import missing_extra
from novelty_envs.smac.battles import BATTLES
from novelty_envs.smac.scenario import Scenario
from novelty_envs.user_code import is_reference

_HERE = Path(__file__).parent
_FAMILIES: dict[str, Any] = {"overcooked": Layout, "smac": Scenario, "smac-sim": Scenario, "outside": Outside}
_FILES = {
    f"{family}/{path.stem}": path
    for family, files in (("grid", "gridworld/maps/*.yaml"), ("overcooked", "overcooked/layouts/*.layout"))
    for path in _HERE.glob(files)
}
_SCENARIOS = {
    f"{family}/{name}": {"family": family, "name": name, "max_steps": battle.max_steps}
    for family in ("smac", "smac-sim")
    for name, battle in BATTLES.items()
}


def env_names() -> list[str]:
    """The names of the built-in environments."""
    return sorted([*_FILES, *_SCENARIOS, *shipped_layouts()])


def is_name(env: str) -> bool:
    """Whether an environment, as a trial stores it, is known by a name that means the same on every machine."""
    return env.startswith(("grid/", "overcooked/", "smac/", "smac-sim/")) or is_gymnasium_id(env)


def task_from(definition: dict[str, Any]) -> Task:
    return validate(_FAMILIES.get(str(definition.get("family")), GridMap), definition)


def _definition(name: str) -> dict[str, Any]:
    if name.lower() in _SCENARIOS:
        return _SCENARIOS[name.lower()]
    if name.lower() in shipped_layouts():
        return read_shipped(name.lower())
    if (
        name.lower().startswith("overcooked/")
        and not shipped_layouts()
        and name.lower() not in _FILES
        and not Path(name).suffix
    ):
        raise missing_extra("overcooked_ai_py")
    path = _FILES.get(name.lower(), Path(name))
    if not path.suffix and not path.is_file():
        raise InputError(f"unknown environment '{name}'. Did you mean '{nearest(name, env_names())}'?")
    return read_layout(path) if path.suffix.lower() == ".layout" else read_mapping(path)


def load_task(
    name_or_file: str | Path, env_config: Mapping[str, Any] | None = None, adapter: Adapter | None = None
) -> Task:
    """The keys of `env_config` take the place of those in the environment's file, or go to a user's factory."""
    if is_reference(str(name_or_file)) or (is_gymnasium_id(name_or_file) and not Path(name_or_file).is_file()):
        return Outside.probe(str(name_or_file), env_config or {}, adapter or Adapter())
    if adapter:
        raise InputError(
            f"adapter: is for an environment given as file.py:factory or module:factory, not {name_or_file}"
        )
    if str(name_or_file).endswith(".py"):
        raise InputError(f"{name_or_file}: name the factory too, as in {Path(name_or_file).name}:make_env")
    definition = _definition(str(name_or_file))
    try:
        task = task_from(definition | dict(env_config or {}))
    except InputError as error:
        raise InputError(f"{name_or_file}: {error}") from None
    if isinstance(task, Layout) and task.reward != "shaped" and (env_config or {}).get("rew_shaping_params"):
        raise InputError("env_config.rew_shaping_params: pays only with `reward: shaped` beside it")
    return task
