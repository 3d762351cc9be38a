"""Gymnasium's environments, named as EPyMARL names them: `module:id`."""

import dataclasses
import importlib
import re
from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from novelty_envs.documents import InputError, hint
from novelty_envs.foraging import ids as foraging_ids
from novelty_envs.outside.tuple_env import TupleEnv, package_of
from novelty_envs.warehouse import ids as warehouse_ids

_ID = re.compile(r"(?:(?P<module>[^\W\d][\w.]*):)?(?P<id>[\w./-]+-v\d+)")
PACKAGES = {"Foraging-": "lbforaging", "rware-": "rware"}  # by how their ids begin


def is_gymnasium_id(value: Any) -> bool:
    """With the module that registers it in front, or else with no folder that would make it a file's name."""
    match = _ID.fullmatch(value) if isinstance(value, str) else None
    return bool(match and (match["module"] or "/" not in value))


def _spec(name: str) -> Any:
    match = _ID.fullmatch(name)
    assert match, "the config has checked this"
    module = match["module"] or next(
        (package for start, package in PACKAGES.items() if name.startswith(start)), "gymnasium"
    )
    try:
        importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        raise InputError(f"the package {package} is missing. Run: pip install {package}") from None
    for ids in (foraging_ids, warehouse_ids):  # the packages register only some of the ids that can be spelled
        if keywords := ids.keywords(name):
            return EnvSpec(match["id"], ids.ENTRY_POINT, kwargs=keywords)
    if match["id"] not in gymnasium.registry:
        raise InputError(f"{module} has no such id.{hint(match['id'], gymnasium.registry)}")
    return gymnasium.spec(match["id"])


def _as_rwares_enums(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A config has them by name. rware would take a name for none of its members, and say nothing."""
    rware = importlib.import_module("rware.warehouse")

    def member(key: str, kind: Any, value: Any) -> Any:
        by_name = {known.name.replace("_", ""): known for known in kind}
        by_name |= {str(known.value): known for known in kind}
        if (found := by_name.get(str(getattr(value, "name", value)).upper().replace("_", ""))) is None:
            names = ", ".join(known.name.lower() for known in kind)
            raise InputError(f"env_config.{key}: expected one of {names}, got {value!r}")
        return found

    kinds = {"reward_type": rware.RewardType, "observation_type": rware.ObservationType}
    members = {key: member(key, kind, keywords[key]) for key, kind in kinds.items() if key in keywords}
    if (key := "image_observation_layers") in keywords:
        members[key] = [member(key, rware.ImageLayer, layer) for layer in keywords[key]]
    return members


def make(name: str, env_config: Mapping[str, Any]) -> TupleEnv:
    arguments, spec = dict(env_config), _spec(name)
    reward = arguments.pop("reward", "team")
    if spec.entry_point in (foraging_ids.ENTRY_POINT, warehouse_ids.ENTRY_POINT):
        arguments.pop("backend", None)
    # `gymnasium.make` takes `max_episode_steps` for a wrapper, which cannot lift a limit of the environment's own.
    replaced = {key: arguments.pop(key) for key in list(arguments) if key in spec.kwargs}
    if spec.entry_point == warehouse_ids.ENTRY_POINT:
        replaced |= _as_rwares_enums(spec.kwargs | replaced | arguments)
        arguments = {key: value for key, value in arguments.items() if key not in replaced}
    limit = arguments.get("max_episode_steps")
    env = gymnasium.make(
        dataclasses.replace(spec, kwargs=spec.kwargs | replaced), disable_env_checker=True, **arguments
    )
    if limit and "max_steps" not in env_config and package_of(env) == "rware":
        env.unwrapped.max_steps = limit  # type: ignore[attr-defined]
    if limit and package_of(env) == "lbforaging":
        env.unwrapped._max_episode_steps = limit  # type: ignore[attr-defined]
    return TupleEnv(env, reward)
