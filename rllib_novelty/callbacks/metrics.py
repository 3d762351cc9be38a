"""The figures of one iteration, which become a row of metrics.csv."""

import math
from typing import Any

import numpy as np
from ray.rllib.callbacks.callbacks import RLlibCallback

from novelty_envs.batched import ABORTED, RUNNING, SUCCESS
from rllib_novelty.connectors import columns

FIGURES = "figures"
BONUS_COLUMNS = (columns.LIFELONG, columns.EPISODIC, columns.NOVELTY, columns.BONUS, columns.INFLUENCE)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else math.nan


class TeamMetrics(RLlibCallback):
    """Puts the row under `figures` in each result. A mean over no episodes is NaN."""

    def on_train_result(self, *, algorithm: Any, result: dict[str, Any], **kwargs: Any) -> None:
        batch, env = algorithm.last_batch, algorithm.description
        ended = (batch[columns.OUTCOMES] != RUNNING) & (batch[columns.OUTCOMES] != ABORTED)
        figures = {
            "env_steps": algorithm.batches * algorithm.trial.batch_steps,
            "episodes": int(ended.sum()),
            "success_rate": _mean(batch[columns.OUTCOMES][ended] == SUCCESS),
            "return_mean": _mean(batch[columns.EPISODE_RETURN][ended]),
            "seconds": algorithm.seconds,
        }
        reached = batch[columns.MILESTONES_REACHED][ended]
        for number in range(1, len(env.milestones) + 1):
            figures[f"milestone_{number}/hit_rate"] = _mean(reached >= number)
        for index, agent in enumerate(env.agents):
            steps = max(np.count_nonzero(batch[columns.ACTED][index]), 1)
            own = {name: float(batch[name][index].sum() / steps) for name in BONUS_COLUMNS if name in batch}
            own |= batch[columns.LOSSES][index]
            own["distinct_observations"] = len(batch[columns.STEPS][index].observations)
            figures |= {f"{agent}/{name}": math.nan if value is None else value for name, value in own.items()}
        result[FIGURES] = figures
        result["timesteps_total"] = result["num_env_steps_sampled_lifetime"] = figures["env_steps"]
