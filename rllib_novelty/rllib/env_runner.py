"""One process's share of a trial's environments, with a copy of the team's actors."""

from functools import cached_property
from typing import Any

import numpy as np
import tree
from ray.rllib.callbacks.utils import make_callback
from ray.rllib.utils import force_list
from ray.rllib.utils.metrics.metrics_logger import MetricsLogger

from novelty_envs.compiling import compile_times
from rllib_novelty.data.batch import Batch
from rllib_novelty.data.steps import State
from rllib_novelty.fast import switch
from rllib_novelty.models.actors import Actors
from rllib_novelty.printing import captured
from rllib_novelty.sampling.exploring import explored
from rllib_novelty.sampling.sampler import NO_EXPLORERS, Sampler
from rllib_novelty.seeding import Stream, generator, trial_globals


class ArrayEnvRunner:
    """RLlib's own EnvRunners make an object of each episode, which is where stock RLlib spends its time."""

    def __init__(self, config: Any, share: slice, worker_index: int) -> None:
        self.config, self.worker_index, self._trial, self._share = config, worker_index, config.trial, share
        if worker_index:  # it has a process of its own
            switch.install()
        self.metrics = MetricsLogger(stats_cls_lookup=config.stats_cls_lookup)
        self._callbacks = [callback() for callback in force_list(config.callbacks_class)]

    @cached_property
    def _actors(self) -> Actors:
        return Actors(self._trial, self._trial.task().describe())

    @cached_property
    def _sampler(self) -> Sampler:
        """Made on first use. To Ray, an error in a constructor would look like a lost process."""
        trial = self._trial
        seeds = generator(trial.seed, Stream.ENVIRONMENTS).integers(2**31, size=trial.common.num_envs)
        with trial_globals(trial, Stream.ENVIRONMENTS, self._share.start):
            own_seeds = seeds[self._share].tolist()
            return Sampler(trial.task(), self._actors, own_seeds, trial.common.rollout_length)

    def call(self, method: str, *arguments: Any) -> tuple[Any, str]:
        """In a process of its own: that method's reply, and what it has printed."""
        printed: list[str] = []
        with captured(printed.append):
            reply = getattr(self, method)(*arguments)
        return reply, printed[0]

    def start(self) -> None:
        """Builds the environments, if that is still to do."""
        _ = self._sampler

    def sample(
        self, iteration: int, weights: State, exploration: float, wants_bonus: bool
    ) -> tuple[Batch, Any, float]:
        """The batch, what the user's callbacks have logged, and the seconds that went to compiling.

        The last two arguments are the learner's.
        """
        self._actors.load(weights, iteration * self._trial.batch_steps)
        rng, common = generator(self._trial.seed, Stream.ACTIONS, iteration), self._trial.common
        uniforms = self._actors.uniforms(rng, common.rollout_length, common.num_envs)
        explorers = NO_EXPLORERS
        if exploration and uniforms.ndim == 3:  # each action is one choice
            rng = generator(self._trial.seed, Stream.EXPLORING, iteration)
            uniforms, explorers = explored(uniforms, self._trial.ppo, exploration, rng)
        with_state = self._trial.needs_state if wants_bonus else self._trial.learner_needs_state
        with trial_globals(self._trial, Stream.ACTIONS, iteration, self._share.start), compile_times() as compiling:
            batch = self._sampler.sample(
                np.ascontiguousarray(uniforms[:, :, self._share]), explorers[..., self._share], with_state
            )
        arguments = {"env_runner": self, "metrics_logger": self.metrics, "samples": batch}
        make_callback("on_sample_end", self._callbacks, self.config.callbacks_on_sample_end, kwargs=arguments)
        return batch, self.metrics.reduce(), sum(compiling)

    def get_state(self) -> State:
        return self._sampler.get_state()

    def set_state(self, state: State, iteration: int) -> None:
        """`state` is that of all the trial's environments."""
        with trial_globals(self._trial, Stream.ENVIRONMENTS, self._share.start, iteration):
            self._sampler.set_state(tree.map_structure(lambda array: array[self._share].copy(), state))

    def stop(self) -> None:
        if "_sampler" in vars(self):
            vars(self).pop("_sampler").env.close()
