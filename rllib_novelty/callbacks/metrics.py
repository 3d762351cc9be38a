"""The figures of one iteration, which become a row of metrics.csv."""

import math
from typing import Any

import numpy as np
from ray.rllib.callbacks.callbacks import RLlibCallback

from novelty_envs.batched import ABORTED, RUNNING, SUCCESS
from rllib_novelty.connectors import columns
from rllib_novelty.connectors.columns import Batch

FIGURES = "figures"


def mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else math.nan


def ended_episodes(batch: Batch) -> np.ndarray:
    """Their last steps, as flat indices into [time, env]."""
    return np.flatnonzero((batch[columns.OUTCOMES] != RUNNING) & (batch[columns.OUTCOMES] != ABORTED))


class TeamMetrics(RLlibCallback):
    """Puts the row under `figures` in each result. A mean over no episodes is NaN."""

    def on_train_result(self, *, algorithm: Any, result: dict[str, Any], **kwargs: Any) -> None:
        batch, env = algorithm.last_batch, algorithm.description
        ended = ended_episodes(batch)
        figures = {
            "env_steps": algorithm.batches * algorithm.trial.batch_steps,
            "episodes": len(ended),
            "success_rate": mean(batch[columns.OUTCOMES].take(ended) == SUCCESS) if env.judged else math.nan,
            "return_mean": mean(batch[columns.EPISODE_RETURN].take(ended)),
            "seconds": algorithm.seconds,
            "episode_length": mean(batch[columns.EPISODE_LENGTH].take(ended)),
        }
        for index, agent in enumerate(env.agents):
            own = columns.bonus_figures(batch, index)
            own["distinct_observations"] = len(batch[columns.STEPS][index].observations)
            figures |= {f"{agent}/{name}": math.nan if value is None else value for name, value in own.items()}
        result[FIGURES] = figures
        result["timesteps_total"] = result["num_env_steps_sampled_lifetime"] = figures["env_steps"]
