"""From an environment's name or file to its task."""

from pathlib import Path
from typing import Any

from novelty_envs.batched import Task
from novelty_envs.documents import InputError, nearest, read_mapping, validate
from novelty_envs.gridworld.map import GridMap

_HERE = Path(__file__).parent
_BUILT_IN = {f"grid/{path.stem}": path for path in (_HERE / "gridworld" / "maps").glob("*.yaml")}


def env_names() -> list[str]:
    """The names of the built-in environments."""
    return sorted(_BUILT_IN)


def task_from(definition: dict[str, Any]) -> Task:
    return validate(GridMap, definition)


def load_task(name_or_file: str | Path) -> Task:
    name = str(name_or_file)
    path = _BUILT_IN.get(name.lower(), Path(name))
    if not path.suffix and not path.is_file():
        raise InputError(f"unknown environment '{name}'. Did you mean '{nearest(name, _BUILT_IN)}'?")
    definition = read_mapping(path)
    try:
        return task_from(definition)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
