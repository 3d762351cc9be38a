"""From an environment's name or file to its task."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from novelty_envs.batched import Task
from novelty_envs.documents import InputError, nearest, read_mapping, validate
from novelty_envs.gridworld.map import GridMap
from novelty_envs.overcooked.layout import Layout, read_layout

_HERE = Path(__file__).parent
_BUILT_IN = {
    f"{family}/{path.stem}": path
    for family, files in (("grid", "gridworld/maps/*.yaml"), ("overcooked", "overcooked/layouts/*.layout"))
    for path in _HERE.glob(files)
}


def env_names() -> list[str]:
    """The names of the built-in environments."""
    return sorted(_BUILT_IN)


def task_from(definition: dict[str, Any]) -> Task:
    return (
        validate(Layout, definition) if definition.get("family") == "overcooked" else validate(GridMap, definition)
    )


def load_task(name_or_file: str | Path, env_config: Mapping[str, Any] | None = None) -> Task:
    """The keys of `env_config` take the place of those in the environment's file."""
    name = str(name_or_file)
    path = _BUILT_IN.get(name.lower(), Path(name))
    if not path.suffix and not path.is_file():
        raise InputError(f"unknown environment '{name}'. Did you mean '{nearest(name, _BUILT_IN)}'?")
    definition = read_layout(path) if path.suffix.lower() == ".layout" else read_mapping(path)
    try:
        return task_from(definition | dict(env_config or {}))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
