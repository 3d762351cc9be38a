"""`play --set`: a task that differs from the one that a policy was trained on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from novelty_envs.batched import Description, Task
from novelty_envs.catalog import is_name, load_task
from novelty_envs.documents import InputError, validate
from novelty_envs.family import Request
from novelty_envs.outside.task import Outside
from rllib_novelty.config.keys import dotted, nested
from rllib_novelty.config.schema import Bonus, TrialConfig
from rllib_novelty.planning.paths import anchor


def changed_task(config: TrialConfig, overrides: Mapping[str, Any]) -> Task:
    """With another `env`, the trial's `env_config` and `adapter` stay behind. Stored files are not read again."""
    changes = anchor(dotted(dict(overrides)), Path())
    for key in changes:
        if key.partition(".")[0] not in ("env", "env_config", "adapter"):
            raise InputError(
                f"--set {key}: only `env`, `env_config` and `adapter` can change under a trained policy"
            )
    given, task = nested(changes), config.task()
    if changes.get("env") == config.env:
        del changes["env"]
    kept = {} if "env" in changes else config.model_dump(include={"env_config", "adapter"})
    env_config, adapter_keys = ((kept.get(name) or {}) | given.get(name, {}) for name in ("env_config", "adapter"))
    config.model_copy(update={"env_config": env_config}).refuse_without_secrets("env_config")
    adapter = validate(Bonus, {"adapter": adapter_keys or None}).adapter
    if "env" in changes or is_name(config.env):
        return load_task(changes.get("env", config.env), env_config, adapter)
    if isinstance(task, Outside):
        return task.changed(env_config, adapter or task.adapter)
    return Request(config.env, env_config, adapter).task(config.family.task, config.env_definition)


def refuse_misfit(trained: Description, played: Description) -> None:
    for what, sizes in {
        "agents": (trained.num_agents, played.num_agents),
        "actions": (trained.num_actions, played.num_actions),
        "real numbers in an action": (trained.num_reals, played.num_reals),
        "numbers in an observation": (len(trained.scale), len(played.scale)),
    }.items():
        if sizes[0] != sizes[1]:
            raise InputError(f"--set: the policy was trained for {sizes[0]} {what}, and this task has {sizes[1]}")


def as_trained_on(rows: np.ndarray, trained: Description, played: Description) -> np.ndarray:
    """Rows [agent, size] of the task that is played, in the layout and the scaling that the policy knows."""
    laid_out, size = np.ones((len(rows), trained.row_size), np.float32), len(trained.scale)
    (scale, shift), (known_scale, known_shift) = played.row_scaling, trained.row_scaling
    as_given = (rows[:, :size] - shift) / np.where(scale, scale, 1)  # the padding of a short row has a scale of 0
    laid_out[:, :size] = as_given * known_scale + known_shift
    if trained.masked and played.masked:
        laid_out[:, trained.mask_columns] = rows[:, played.mask_columns]
    return laid_out
