"""The families of environments, and the way from a name or a file to its task."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from novelty_envs.batched import Task
from novelty_envs.documents import InputError, hint, validate
from novelty_envs.extras.jaxmarl import JAXMARL
from novelty_envs.extras.mamujoco import MAMUJOCO
from novelty_envs.extras.vmas import VMAS
from novelty_envs.family import Request
from novelty_envs.foraging.family import FORAGING
from novelty_envs.gridworld.family import GRIDWORLD
from novelty_envs.on_package import ON_PACKAGE
from novelty_envs.outside.adapter import Adapter
from novelty_envs.outside.family import OUTSIDE
from novelty_envs.outside.gymnasium_ids import is_gymnasium_id
from novelty_envs.overcooked.family import OVERCOOKED
from novelty_envs.particles.family import PARTICLES
from novelty_envs.smac.family import SIMULATOR, STARCRAFT
from novelty_envs.smax.family import SMAX
from novelty_envs.warehouse.family import WAREHOUSE

# In the order in which they are asked for a task. GridWorld takes any file that is left.
FAMILIES = {
    family.name: family
    for family in (
        FORAGING,
        WAREHOUSE,
        PARTICLES,
        ON_PACKAGE,
        VMAS,
        MAMUJOCO,
        JAXMARL,
        OUTSIDE,
        OVERCOOKED,
        STARCRAFT,
        SIMULATOR,
        SMAX,
        GRIDWORLD,
    )
}


def env_names() -> list[str]:
    """The names of the built-in environments."""
    return sorted(name for family in FAMILIES.values() for name in family.names())


def is_name(env: str) -> bool:
    """Whether an environment is known by a name that means the same on every machine, and not by a file."""
    return is_gymnasium_id(env) or any(family.has_name(env) for family in FAMILIES.values())


def task_from(definition: dict[str, Any]) -> Task:
    task: Any = validate(FAMILIES[definition.get("family", GRIDWORLD.name)].task, definition)
    return task


def load_task(
    name_or_file: str | Path, env_config: Mapping[str, Any] | None = None, adapter: Adapter | None = None
) -> Task:
    """The keys of `env_config` take the place of those in the environment's file, or go to a user's factory."""
    request = Request(str(name_or_file), env_config or {}, adapter)
    for family in FAMILIES.values():
        if task := family.load(request):
            return task
    raise InputError(
        "env: unknown environment "
        f"'{name_or_file}'.{hint(name_or_file, env_names()) or ' `rllib-novelty list` shows the built-in ones.'}"
    )
