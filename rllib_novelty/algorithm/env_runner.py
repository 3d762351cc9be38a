"""The EnvRunner that returns arrays."""

from functools import cached_property
from typing import Any

import numpy as np
from ray.rllib.callbacks.utils import make_callback
from ray.rllib.env.env_runner import EnvRunner
from ray.rllib.utils import force_list
from ray.rllib.utils.checkpoints import Checkpointable

from novelty_envs.parallel import spaces_of
from rllib_novelty.algorithm.module import team_spec
from rllib_novelty.algorithm.sampler import Sampler
from rllib_novelty.bonuses.steps import State
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.columns import Batch
from rllib_novelty.seeding import Stream, generator, trial_globals

SAMPLER = "sampler"


def share_of(config: TrialConfig, worker_index: int) -> slice:
    """The environments that a runner steps. Index 0 is the runner inside the Algorithm, which has them all."""
    if worker_index == 0:
        return slice(0, config.ppo.num_envs)
    start, stop = (config.ppo.num_envs * end // config.num_env_runners for end in (worker_index - 1, worker_index))
    return slice(start, stop)


class ArrayEnvRunner(EnvRunner, Checkpointable):
    def __init__(self, *, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        self._trial: TrialConfig = config.trial
        self._task = self._trial.task()
        self._description = self._task.describe()
        self._share = share_of(self._trial, self.worker_index or 0)
        self.module = team_spec(self._trial, **config.module_options).build()
        self._callbacks = [callback() for callback in force_list(config.runner_callbacks)]

    @cached_property
    def _sampler(self) -> Sampler:
        """Made on first use: beside remote runners the local one never samples, and must start no game."""
        ppo, modules = (
            self._trial.ppo,
            [self.module[self._trial.module_id(agent)] for agent in range(self._description.num_agents)],
        )
        seeds = generator(self._trial.seed, Stream.ENVIRONMENTS).integers(2**31, size=ppo.num_envs)
        with trial_globals(self._trial, Stream.ENVIRONMENTS, self._share.start):
            sampler = Sampler(self._task, modules, seeds[self._share].tolist(), ppo.rollout_length)
        self.env = sampler.env
        return sampler

    def sample(self, *, iteration: int = 0, weights: State | None = None, **kwargs: Any) -> Batch:
        """The weights come with the request: RLlib's `sync_weights` is dropped when a runner is busy."""
        if weights is not None:
            self.module.set_state(weights)
        ppo, agents = self._trial.ppo, self._description.agents
        shape = ppo.rollout_length, len(agents), ppo.num_envs
        uniforms = generator(self._trial.seed, Stream.ACTIONS, iteration).random(shape)
        with trial_globals(self._trial, Stream.ACTIONS, iteration, self._share.start):
            batch = self._sampler.sample(np.ascontiguousarray(uniforms[..., self._share]))
        make_callback(
            "on_sample_end",
            self._callbacks,
            self.config.callbacks_on_sample_end,
            kwargs={"env_runner": self, "metrics_logger": self.metrics, "samples": batch},
        )
        return batch

    def get_metrics(self) -> Any:
        return self.metrics.reduce()

    def get_spaces(self) -> dict[str, tuple]:
        return dict.fromkeys(self.module.keys(), spaces_of(self._description))

    def assert_healthy(self) -> None:
        assert self.module is not None

    def stop(self) -> None:
        if self.env is not None:
            self.env.close()

    def get_state(self, *args: Any, **kwargs: Any) -> State:
        return {SAMPLER: self._sampler.get_state()}

    def set_state(self, state: State) -> None:
        if SAMPLER in state:  # RLlib sends weights this way too, which `sample` gets for itself
            with trial_globals(self._trial, Stream.ENVIRONMENTS, self._share.start, state.get("iteration", 0)):
                self._sampler.set_state(state[SAMPLER])

    def get_ctor_args_and_kwargs(self) -> tuple[tuple, dict[str, Any]]:
        return (), {"config": self.config, "worker_index": self.worker_index}
