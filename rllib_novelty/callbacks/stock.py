"""The callback that `add_novelty` gives stock PPO."""

from typing import Any

from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.core import ALL_MODULES
from ray.rllib.utils.metrics import LEARNER_RESULTS

from novelty_envs.documents import InputError
from rllib_novelty.connectors.stock import NOVELTY


class NoveltyMetrics(RLlibCallback):
    def on_algorithm_init(self, *, algorithm: Any, **kwargs: Any) -> None:
        if not hasattr(algorithm.config.learner_class, "bonus"):
            raise InputError(
                "add_novelty: learner_class was set afterwards, which dropped the bonuses. Call it last"
            )

    def on_episode_end(self, *, episode: Any, metrics_logger: Any, **kwargs: Any) -> None:
        """Logs `env_runners/success_rate`, where the last infos have `success`."""
        infos = [own.get_infos(-1) or {} for own in episode.agent_episodes.values()]
        if verdicts := [info["success"] for info in infos if "success" in info]:
            metrics_logger.log_value("success_rate", float(any(verdicts)), reduce="mean", window=100)

    def on_train_result(self, *, result: dict[str, Any], **kwargs: Any) -> None:
        result[NOVELTY] = result.get(LEARNER_RESULTS, {}).get(ALL_MODULES, {}).pop(NOVELTY, {})
