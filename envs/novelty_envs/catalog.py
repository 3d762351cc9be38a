"""From an environment's name or file to its task."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from novelty_envs.batched import Task
from novelty_envs.documents import InputError, nearest, read_mapping, validate
from novelty_envs.gridworld.map import GridMap
from novelty_envs.overcooked.layout import Layout, read_layout
from novelty_envs.smac.battles import BATTLES
from novelty_envs.smac.scenario import Scenario

_HERE = Path(__file__).parent
_FAMILIES: dict[str, Any] = {"overcooked": Layout, "smac": Scenario, "smac-sim": Scenario}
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
    return sorted([*_FILES, *_SCENARIOS])


def task_from(definition: dict[str, Any]) -> Task:
    return validate(_FAMILIES.get(str(definition.get("family")), GridMap), definition)


def _definition(name: str) -> dict[str, Any]:
    if name.lower() in _SCENARIOS:
        return _SCENARIOS[name.lower()]
    path = _FILES.get(name.lower(), Path(name))
    if not path.suffix and not path.is_file():
        raise InputError(f"unknown environment '{name}'. Did you mean '{nearest(name, env_names())}'?")
    return read_layout(path) if path.suffix.lower() == ".layout" else read_mapping(path)


def load_task(name_or_file: str | Path, env_config: Mapping[str, Any] | None = None) -> Task:
    """The keys of `env_config` take the place of those in the environment's file."""
    definition = _definition(str(name_or_file))
    try:
        return task_from(definition | dict(env_config or {}))
    except InputError as error:
        raise InputError(f"{name_or_file}: {error}") from None
