"""A trial's EnvRunners, as if they were one."""

import contextlib
import itertools
from typing import Any

import numpy as np
import ray
import tree
from ray.exceptions import RayError, RayTaskError

from rllib_novelty.cluster.connection import stay_connected
from rllib_novelty.data.batch import Batch
from rllib_novelty.data.steps import State
from rllib_novelty.rllib.env_runner import ArrayEnvRunner
from rllib_novelty.sampling.sampler import join


class Runners:
    """A lost one is not restarted, since its episodes are gone. The trial fails instead, and resumes exactly."""

    def __init__(self, config: Any) -> None:
        self._batch_steps = config.trial.batch_steps
        num_envs = config.trial.common.num_envs
        count = config.trial.env_runners
        self._local = None if count else ArrayEnvRunner(config, slice(0, num_envs), 0)
        self._remote: list[Any] = []
        if count:
            stay_connected()
            remote = ray.remote(num_cpus=1, resources=config.custom_resources_per_env_runner)(ArrayEnvRunner)
            shares = itertools.pairwise(num_envs * index // count for index in range(count + 1))
            self._remote = [remote.remote(config, slice(*share), index) for index, share in enumerate(shares, 1)]

    def start(self) -> None:
        """Returns once every process is up and has its environments."""
        self._on_each("start")

    def sample(
        self, iteration: int, weights: State, exploration: float, wants_bonus: bool
    ) -> tuple[Batch, list[Any]]:
        """The batch, and what each runner's callbacks have logged."""
        replies = self._on_each("sample", iteration, weights, exploration, wants_bonus)
        parts, metrics, compiling = zip(*replies, strict=True)
        batch = join(parts)
        batch["wants_bonus"] = wants_bonus
        batch["env_steps"], batch["compile_seconds"] = iteration * self._batch_steps, max(compiling)
        return batch, list(metrics)

    def get_state(self) -> State:
        return tree.map_structure(lambda *arrays: np.concatenate(arrays), *self._on_each("get_state"))

    def set_state(self, state: State, iteration: int) -> None:
        self._on_each("set_state", state, iteration)

    def stop(self) -> None:
        with contextlib.suppress(RayError):  # one may have been lost
            self._on_each("stop")
        while self._remote:
            ray.kill(self._remote.pop())

    def _on_each(self, method: str, *arguments: Any) -> list[Any]:
        """The replies, in the order of the environments."""
        if self._local:
            return [getattr(self._local, method)(*arguments)]
        try:
            replies = ray.get([runner.call.remote(method, *arguments) for runner in self._remote])
        except RayTaskError as error:
            raise error.cause from error
        print(*(printed for _, printed in replies), sep="", end="")
        return [reply for reply, _ in replies]
