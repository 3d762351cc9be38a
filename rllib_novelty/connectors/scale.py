"""The connector that says when the bonus is out of scale with the task."""

from typing import Any

import numpy as np
from ray.rllib.connectors.connector_v2 import ConnectorV2

from novelty_envs.batched import RUNNING, Description
from rllib_novelty.bonuses.scale import scale_remark
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors import columns
from rllib_novelty.connectors.columns import Batch

WATCHED_BATCHES = 10


class WatchScale(ConnectorV2):
    """It judges the first batch, or where the task's reward is not known, the first of ten that has one."""

    def __init__(self, config: TrialConfig, env: Description) -> None:
        super().__init__()
        self._config, self._env, self._has_judged = config, env, False

    def __call__(self, *, batch: Batch, **kwargs: Any) -> Batch:
        if self._has_judged or batch[columns.ENV_STEPS] >= WATCHED_BATCHES * self._config.batch_steps:
            return batch
        largest_return = float(np.abs(batch[columns.EPISODE_RETURN]).max())
        if largest_return or self._env.prize:
            self._has_judged = True
            per_step = float(batch[columns.BONUS].sum() / max(batch[columns.ACTED].sum(), 1))
            ended = batch[columns.OUTCOMES] != RUNNING
            length = batch[columns.EPISODE_LENGTH][ended].mean() if ended.any() else self._env.max_steps
            if remark := scale_remark(self._config, self._env, per_step, length, largest_return):
                batch[columns.REMARKS].append(remark)
        return batch
