"""The callback with which a run on stock PPO leaves a run folder."""

import dataclasses
import json
import math
import secrets
from pathlib import Path
from typing import Any, ClassVar

from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS, NUM_ENV_STEPS_SAMPLED_LIFETIME

from novelty_envs.documents import validate
from rllib_novelty.config.schema import STOCK, TrialConfig
from rllib_novelty.runs.record import Record
from rllib_novelty.runs.writer import RunWriter, new_folder
from rllib_novelty.stock.callbacks import NoveltyMetrics
from rllib_novelty.stock.connectors import NOVELTY

SUMS = "episode_sums"  # RLlib's own means are over a window of episodes, and a row is over those of one iteration
# RLlib's settings that a run folder has under keys of its own, or that change nothing of what is learned.
NOT_OF_THE_TRIAL = (
    *("seed", "env", "env_config", "lr", "num_epochs", "gamma", "lambda_", "clip_param", "entropy_coeff"),
    *("num_env_runners", "num_gpus_per_learner", "num_learners", "log_level", "callbacks_class", "policies"),
)


def seed_of(config: PPOConfig) -> int:
    """With RLlib's default of None, every run is another one, and so gets a seed of its own."""
    return secrets.randbits(31) if config.seed is None else config.seed


def _plain_settings(config: PPOConfig) -> dict[str, Any]:
    """Those that are numbers, names, or lists and dicts of them. Of a function or a class only its name is kept."""
    settings = {name: value for name, value in vars(config).items() if name not in NOT_OF_THE_TRIAL}
    if dataclasses.is_dataclass(model := settings["_model_config"]):
        settings["_model_config"] = vars(model)
    text = json.dumps(settings, skipkeys=True, default=lambda value: getattr(value, "__name__", None))
    return json.loads(text, parse_constant=str)


def _as_trial(config: PPOConfig, known: dict[str, Any]) -> TrialConfig:
    """What a run folder says of a run on stock PPO. Its batch counts as one rollout. Its `steps` are unknown."""
    ppo = {"lr": config.lr, "epochs": config.num_epochs, "gamma": config.gamma, "gae_lambda": config.lambda_}
    ppo |= {"clip": config.clip_param, "entropy_coef": config.entropy_coeff}
    ppo |= {"num_envs": 1, "rollout_length": config.total_train_batch_size}
    defaults = _plain_settings(PPOConfig())
    changed = {name: value for name, value in _plain_settings(config).items() if defaults.get(name, value) != value}
    env_config = json.loads(json.dumps(dict(config.env_config), default=repr))
    settings = {"seed": seed_of(config), "env_config": env_config, "ppo": ppo, "steps": 1}
    return validate(TrialConfig, known | settings | {"learner": STOCK, "rllib_settings": changed})


class WriteRunFolder(NoveltyMetrics):
    """`add_novelty` makes a subclass that sets these three."""

    out: ClassVar[Path]
    known: ClassVar[dict[str, Any]]  # of the run's `TrialConfig`: its task and its bonus
    agents: ClassVar[list[str]]

    def __init__(self) -> None:
        super().__init__()
        self._writer: RunWriter | None = None
        self._has_had_a_verdict = False

    def on_episode_end(self, *, episode: Any, env_index: int, metrics_logger: Any, **kwargs: Any) -> None:
        super().on_episode_end(episode=episode, env_index=env_index, metrics_logger=metrics_logger)
        verdict = self.verdict(env_index)
        sums = {
            "episodes": 1,
            "verdicts": verdict is not None,
            "success_rate": bool(verdict),
            "return_mean": episode.get_return() / len(episode.agent_episodes),
            "episode_length": episode.env_t,
        }
        for name, value in sums.items():
            metrics_logger.log_value((SUMS, name), float(value), reduce="sum")

    def on_train_result(self, *, algorithm: Any, result: dict[str, Any], **kwargs: Any) -> None:
        super().on_train_result(algorithm=algorithm, result=result)
        sampled = result[ENV_RUNNER_RESULTS]
        sums = {name: 0.0 if math.isnan(total) else total for name, total in sampled.pop(SUMS, {}).items()}
        episodes = int(sums.get("episodes", 0))
        self._has_had_a_verdict = self._has_had_a_verdict or bool(sums.get("verdicts"))

        def mean(name: str) -> float:
            return sums[name] / episodes if episodes else math.nan

        row = {
            "env_steps": int(sampled[NUM_ENV_STEPS_SAMPLED_LIFETIME]),
            "episodes": episodes,
            "success_rate": mean("success_rate") if self._has_had_a_verdict else math.nan,
            "return_mean": mean("return_mean"),
            "seconds": result["time_total_s"],
            "episode_length": mean("episode_length"),
        }
        for number, name in enumerate(self.agents):
            row |= {
                f"agent_{number}/{metric}": float(value) for metric, value in result[NOVELTY].get(name, {}).items()
            }
        # The folder is made only now, since a Tuner may change the config, and EnvRunners have this callback too.
        if self._writer is None:
            trial = _as_trial(algorithm.config, self.known)
            self._writer = RunWriter(new_folder(self.out, f"stock,seed={trial.seed}"), Record.of(trial))
        self._writer.append([row], {})
        # RLlib does not say when training ends, so the folder is whole after every iteration.
        self._writer.mark("finished")
