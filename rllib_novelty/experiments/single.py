"""One trial from the keys of a config file, as an RLlib config or Algorithm."""

from typing import Any

from rllib_novelty.planning.experiment import trial_config
from rllib_novelty.rllib.algorithm import NoveltyAlgorithm
from rllib_novelty.rllib.config import NoveltyConfig


def build_config(settings: dict[str, Any]) -> NoveltyConfig:
    """The RLlib config for the keys of a config file, to change with RLlib's own methods before `build_algo()`.

    Only EnvRunners need Ray. If there is none, they start one as `train` does, until the process ends.
    """
    return NoveltyAlgorithm.get_default_config().for_trial(trial_config(settings))


def build_algorithm(settings: dict[str, Any]) -> NoveltyAlgorithm:
    """The RLlib Algorithm for the keys of a config file. Each `train()` is one iteration."""
    return build_config(settings).build_algo()
