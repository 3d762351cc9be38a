"""Find out which novelty bonus makes a team of independent learners coordinate."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from novelty_envs import InputError, env_names
    from rllib_novelty.analysis.bounds import (
        episodic_bound,
        fit_beta,
        hitting_time_bound,
        hybrid_bound,
        lifelong_bound,
    )
    from rllib_novelty.analysis.folders import read_curves
    from rllib_novelty.analysis.policy import load_policy
    from rllib_novelty.analysis.replay import play
    from rllib_novelty.analysis.report import report
    from rllib_novelty.analysis.run import Run, read_run
    from rllib_novelty.bonuses.setup import EstimatorSetup
    from rllib_novelty.bonuses.steps import Steps
    from rllib_novelty.checks.findings import check
    from rllib_novelty.config.presets import presets
    from rllib_novelty.experiments.registration import register_envs
    from rllib_novelty.experiments.stock import add_novelty
    from rllib_novelty.experiments.study import Study, TrainingError, dry_run, train
    from rllib_novelty.experiments.trainable import NoveltyTrainable, build_algorithm, build_config

__all__ = [
    "EstimatorSetup",
    "InputError",
    "NoveltyTrainable",
    "Run",
    "Steps",
    "Study",
    "TrainingError",
    "add_novelty",
    "build_algorithm",
    "build_config",
    "check",
    "dry_run",
    "env_names",
    "episodic_bound",
    "fit_beta",
    "hitting_time_bound",
    "hybrid_bound",
    "lifelong_bound",
    "load_policy",
    "play",
    "presets",
    "read_curves",
    "read_run",
    "register_envs",
    "report",
    "train",
]

_HOMES = {
    "novelty_envs": ("InputError", "env_names"),
    "rllib_novelty.analysis.bounds": (
        "episodic_bound",
        "fit_beta",
        "hitting_time_bound",
        "hybrid_bound",
        "lifelong_bound",
    ),
    "rllib_novelty.analysis.folders": ("read_curves",),
    "rllib_novelty.analysis.policy": ("load_policy",),
    "rllib_novelty.analysis.replay": ("play",),
    "rllib_novelty.analysis.report": ("report",),
    "rllib_novelty.analysis.run": ("Run", "read_run"),
    "rllib_novelty.bonuses.setup": ("EstimatorSetup",),
    "rllib_novelty.bonuses.steps": ("Steps",),
    "rllib_novelty.checks.findings": ("check",),
    "rllib_novelty.config.presets": ("presets",),
    "rllib_novelty.experiments.registration": ("register_envs",),
    "rllib_novelty.experiments.stock": ("add_novelty",),
    "rllib_novelty.experiments.study": ("Study", "TrainingError", "dry_run", "train"),
    "rllib_novelty.experiments.trainable": ("NoveltyTrainable", "build_algorithm", "build_config"),
}


def __getattr__(name: str) -> Any:
    """Names load on first use, so that importing the package imports no Ray."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
