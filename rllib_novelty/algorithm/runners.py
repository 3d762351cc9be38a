"""A trial's EnvRunners, as if they were one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tree

from novelty_envs.documents import InputError
from rllib_novelty.algorithm.env_runner import SAMPLER, ArrayEnvRunner, share_of
from rllib_novelty.algorithm.sampler import join
from rllib_novelty.bonuses.steps import State
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors import columns
from rllib_novelty.connectors.columns import Batch


class Runners:
    def __init__(self, group: Any, trial: TrialConfig) -> None:
        self._group, self._trial = group, trial

    def sample(self, iteration: int, weights: State) -> tuple[Batch, list[Any]]:
        """The batch, and what each runner's callbacks have logged."""

        def sample(runner: ArrayEnvRunner) -> tuple[Batch, Any]:
            return runner.sample(iteration=iteration, weights=weights), runner.get_metrics()

        parts, metrics = zip(*self._on_each(sample), strict=True)
        return join(parts) | {columns.ENV_STEPS: iteration * self._trial.batch_steps}, list(metrics)

    def get_state(self) -> State:
        parts = self._on_each(lambda runner: runner.get_state()[SAMPLER])
        return tree.map_structure(lambda *arrays: np.concatenate(arrays), *parts)

    def set_state(self, state: State, iteration: int) -> None:
        trial = self._trial

        def restore(runner: ArrayEnvRunner) -> None:
            share = share_of(trial, runner.worker_index)
            runner.set_state(
                {SAMPLER: tree.map_structure(lambda array: array[share], state), "iteration": iteration}
            )

        self._on_each(restore)

    def _on_each(self, function: Callable[[ArrayEnvRunner], Any]) -> list[Any]:
        """Replies in the order of the environments."""
        if not self._trial.num_env_runners:
            return [function(self._group.local_env_runner)]

        def call(runner: ArrayEnvRunner) -> tuple[int, Any]:
            try:
                return runner.worker_index, function(runner)
            except InputError as error:  # if raised there, RLlib ends the runner, and the cause is lost with it
                return runner.worker_index, error

        replies = self._group.foreach_env_runner(call, local_env_runner=False)
        for _, reply in replies:
            if isinstance(reply, InputError):
                raise reply
        if len(replies) < self._trial.num_env_runners:
            raise ConnectionError("an EnvRunner was lost")
        return [reply for _, reply in sorted(replies, key=lambda pair: pair[0])]
