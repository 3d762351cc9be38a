"""The callback that tells the user what they should know of the environment or the bonus."""

import logging
from typing import Any

import numpy as np
from ray.rllib.callbacks.callbacks import RLlibCallback

from novelty_envs.batched import RUNNING
from rllib_novelty.bonuses.scale import scale_warning

WATCHED_BATCHES = 10

log = logging.getLogger(__name__)


class Warnings(RLlibCallback):
    def __init__(self, first: list[str]) -> None:
        """`first` are those that were known before training."""
        super().__init__()
        self._first, self.given = first, set[str]()
        self._has_judged_scale = False

    def on_train_result(self, *, algorithm: Any, **kwargs: Any) -> None:
        for warning in filter(
            None, [*self._first, *sorted(algorithm.last_batch["warnings"]), self._about_scale(algorithm)]
        ):
            if warning not in self.given:
                self.given.add(warning)
                log.warning("%s.", warning)

    def _about_scale(self, algorithm: Any) -> str | None:
        """It judges the first batch, or where the task's reward is not known, the first of ten that has one."""
        batch, env = algorithm.last_batch, algorithm.description
        if self._has_judged_scale or algorithm.batches > WATCHED_BATCHES:
            return None
        largest_return = float(np.abs(batch["episode_return"]).max())
        self._has_judged_scale = bool(largest_return or env.goal_reward)
        if not self._has_judged_scale:
            return None
        per_step, ended = float(batch["bonus"].sum() / max(batch["alive"].sum(), 1)), batch["outcomes"] != RUNNING
        length = batch["episode_length"][ended].mean() if ended.any() else env.max_steps
        return scale_warning(algorithm.trial, env, per_step, length, largest_return)
