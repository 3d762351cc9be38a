"""The metrics of one iteration, which become a row of metrics.csv."""

import math
from typing import Any

import numpy as np
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS

from novelty_envs.batched import ABORTED, RUNNING, SUCCESS
from rllib_novelty.data.batch import Batch, bonus_metrics
from rllib_novelty.runs.solving import OLDEST_EPISODE

ROW = "figures"


def mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else math.nan


def ended_episodes(batch: Batch) -> np.ndarray:
    """Their last steps, as flat indices into [time, env].

    Those of exploration workers say nothing about the policy.
    """
    return np.flatnonzero((batch["outcomes"] != RUNNING) & (batch["outcomes"] != ABORTED) & ~batch["scouting"])


def in_rllibs_words(metrics: dict[str, float], team_return: float) -> dict[str, float]:
    """RLlib's return of an episode is the `team_return`, the sum over its agents, where ours is their mean."""
    return {
        "episode_return_mean": team_return,
        "episode_len_mean": metrics["episode_length"],
        "num_episodes": metrics["episodes"],
        "success_rate": metrics["success_rate"],
    }


class TeamMetrics(RLlibCallback):
    """Puts the row under `figures` in each result. A mean over no episodes is NaN."""

    def on_train_result(self, *, algorithm: Any, result: dict[str, Any], **kwargs: Any) -> None:
        batch, env = algorithm.last_batch, algorithm.description
        ended, outcomes, lengths = ended_episodes(batch), batch["outcomes"], batch["episode_length"]
        metrics = {
            "env_steps": batch["env_steps"] + outcomes.size,
            "episodes": len(ended),
            "success_rate": mean(outcomes.take(ended) == SUCCESS) if batch["judged"].any() else math.nan,
            "return_mean": mean(batch["episode_return"].take(ended)),
            "seconds": algorithm.seconds,
            "episode_length": mean(lengths.take(ended)),
            OLDEST_EPISODE: int(lengths[-1].max(where=outcomes[-1] == RUNNING, initial=0)),
        }
        for name, so_far in zip(env.metrics, batch["episode_metrics"], strict=True):
            at_the_end = so_far.take(ended)
            metrics[name] = mean(at_the_end[~np.isnan(at_the_end)])
        for index, agent in enumerate(env.agents):
            own = bonus_metrics(batch, index) | algorithm.last_losses[index]
            own["distinct_observations"] = len(batch["steps"][index].observations)
            for name, value in own.items():
                if value is not None and not math.isfinite(value):
                    raise FloatingPointError(
                        f"{agent}'s {name} is not finite in iteration {algorithm.batches}. "
                        f"Try a lower {algorithm.trial.section}.lr or novelty.coef"
                    )
                metrics[f"{agent}/{name}"] = math.nan if value is None else value
        result[ROW] = metrics
        result["timesteps_total"] = result["num_env_steps_sampled_lifetime"] = metrics["env_steps"]
        sampled = result.setdefault(ENV_RUNNER_RESULTS, {})
        team_return = mean(batch["episode_return"].take(ended) * batch["team_size"].take(ended))
        sampled |= in_rllibs_words(metrics, team_return) | {"num_env_steps_sampled_lifetime": metrics["env_steps"]}
