"""The EnvRunner that returns arrays."""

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
from rllib_novelty.seeding import Stream, generator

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
        task = self._trial.task()
        self._description = task.describe()
        self._share = share_of(self._trial, self.worker_index or 0)
        self.module = team_spec(self._trial).build()
        modules, num_envs = (
            [self.module[name] for name in self._description.agents],
            self._share.stop - self._share.start,
        )
        self._sampler = Sampler(task, modules, num_envs, self._trial.ppo.rollout_length)
        self._callbacks = [callback() for callback in force_list(config.callbacks_class)]
        self.env = self._sampler.env

    def sample(self, *, iteration: int = 0, weights: State | None = None, **kwargs: Any) -> Batch:
        """The weights come with the request: RLlib's `sync_weights` is dropped when a runner is busy."""
        if weights is not None:
            self.module.set_state(weights)
        ppo, agents = self._trial.ppo, self._description.agents
        shape = ppo.rollout_length, len(agents), ppo.num_envs
        uniforms = generator(self._trial.seed, Stream.ACTIONS, iteration).random(shape)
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
        return dict.fromkeys(self._description.agents, spaces_of(self._description))

    def assert_healthy(self) -> None:
        assert self.env is not None and self.module is not None

    def get_state(self, *args: Any, **kwargs: Any) -> State:
        return {SAMPLER: self._sampler.get_state()}

    def set_state(self, state: State) -> None:
        if SAMPLER in state:  # RLlib sends weights this way too, which `sample` gets for itself
            self._sampler.set_state(state[SAMPLER])

    def get_ctor_args_and_kwargs(self) -> tuple[tuple, dict[str, Any]]:
        return (), {"config": self.config, "worker_index": self.worker_index}
