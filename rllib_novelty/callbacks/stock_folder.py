"""The callback with which a run on stock PPO leaves a run folder."""

import math
from pathlib import Path
from typing import Any, ClassVar

from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS, NUM_ENV_STEPS_SAMPLED_LIFETIME

from rllib_novelty.callbacks.stock import NoveltyMetrics
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.stock import NOVELTY
from rllib_novelty.runs.writer import RunWriter, new_folder

SUMS = "episode_sums"  # RLlib's own means are over a window of episodes, and a row is over those of one iteration


class WriteRunFolder(NoveltyMetrics):
    """`add_novelty` makes a subclass that sets these three."""

    out: ClassVar[Path]
    trial: ClassVar[TrialConfig]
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
            "return_mean": episode.get_return() / len(self.agents),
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
                f"agent_{number}/{figure}": float(value) for figure, value in result[NOVELTY].get(name, {}).items()
            }
        # The folder is made only now, since a Tuner may change the seed, and EnvRunners have this callback too.
        if self._writer is None:
            trial = self.trial.model_copy(update={"seed": algorithm.config.seed or 0})
            self._writer = RunWriter(new_folder(self.out, f"stock,seed={trial.seed}"), trial)
        self._writer.append([row])
        # RLlib does not say when training ends, so the folder is whole after every iteration.
        self._writer.mark("finished", judged=self._has_had_a_verdict)
