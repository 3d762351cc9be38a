"""What RLlib's `save_to_path` has pickled. A pickle names each class by its module, and some have moved since."""

import importlib
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from rllib_novelty.upgrade import FORMAT

MOVED_MODULES = {
    "rllib_novelty.callbacks.stock": "rllib_novelty.stock.callbacks",
    "rllib_novelty.callbacks.stock_folder": "rllib_novelty.stock.run_folder",
    "rllib_novelty.experiments.stock": "rllib_novelty.stock.add_novelty",
    "rllib_novelty.algorithm": "rllib_novelty.rllib",
    "rllib_novelty.algorithm.ippo": "rllib_novelty.rllib.algorithm",
    "rllib_novelty.algorithm.config": "rllib_novelty.rllib.config",
    "rllib_novelty.algorithm.env_runner": "rllib_novelty.rllib.env_runner",
    "rllib_novelty.algorithm.module": "rllib_novelty.rllib.module",
}
RENAMED_CLASSES = {"IPPO": "NoveltyAlgorithm", "IPPOConfig": "NoveltyConfig"}


class MovedModules:
    """Python's protocol for finders and loaders."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in MOVED_MODULES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's own kind of module will do."""

    def exec_module(self, module: ModuleType) -> None:
        today = vars(importlib.import_module(MOVED_MODULES[module.__name__]))
        vars(module).update({name: value for name, value in today.items() if not name.startswith("__")})
        vars(module).update({old: today[new] for old, new in RENAMED_CLASSES.items() if new in today})


def upgrade_trial_config(config: Any, state: dict[str, Any]) -> None:
    """In place, for a `TrialConfig` that was unpickled from `state`."""
    from rllib_novelty.upgrade.configs import upgraded_config  # importing the package must stay quick

    if (format_ := state.get("format", 2)) < FORMAT:
        stored = {name: getattr(value, "__dict__", value) for name, value in vars(config).items()}
        vars(config).update(vars(config.model_validate(upgraded_config(stored, format_))))


def upgraded_rllib_config(state: dict[str, Any], kind: Any, honoured: tuple[str, ...]) -> Any:
    """The `NoveltyConfig` of a state of format 2, when that class had many more settings. Otherwise None."""
    if "module_options" not in state:
        return None
    config = kind().for_trial(state["trial"])
    vars(config).update({name: state[name] for name in honoured})
    return config
