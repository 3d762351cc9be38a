"""Find out which novelty bonus makes a team of independent learners coordinate."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from novelty_envs import InputError, env_names
    from rllib_novelty.analysis.run import Run, read_run
    from rllib_novelty.config.presets import presets
    from rllib_novelty.experiments.registration import register_envs
    from rllib_novelty.experiments.study import Study, TrainingError, dry_run, train
    from rllib_novelty.experiments.trainable import NoveltyTrainable, build_algorithm

__all__ = [
    "InputError",
    "NoveltyTrainable",
    "Run",
    "Study",
    "TrainingError",
    "build_algorithm",
    "dry_run",
    "env_names",
    "presets",
    "read_run",
    "register_envs",
    "train",
]

_HOMES = {
    "novelty_envs": ("InputError", "env_names"),
    "rllib_novelty.analysis.run": ("Run", "read_run"),
    "rllib_novelty.config.presets": ("presets",),
    "rllib_novelty.experiments.registration": ("register_envs",),
    "rllib_novelty.experiments.study": ("Study", "TrainingError", "dry_run", "train"),
    "rllib_novelty.experiments.trainable": ("NoveltyTrainable", "build_algorithm"),
}


def __getattr__(name: str) -> Any:
    """Names load on first use, so that importing the package imports no Ray."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
