"""Independent PPO as an RLlib Algorithm, and its config."""

import math
import time
from pathlib import Path
from typing import Any, Self

import numpy as np
import threadpoolctl
import torch
import tree
from ray.rllib.algorithms.ppo import PPO, PPOConfig
from ray.rllib.core import COMPONENT_OPTIMIZER, COMPONENT_RL_MODULE
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS
from ray.tune import Trainable

from novelty_envs.documents import InputError
from rllib_novelty import ray_private
from rllib_novelty.algorithm.env_runner import SAMPLER, ArrayEnvRunner, share_of
from rllib_novelty.algorithm.learner import IPPOLearner
from rllib_novelty.algorithm.module import team_spec
from rllib_novelty.algorithm.sampler import join
from rllib_novelty.bonuses.steps import State
from rllib_novelty.callbacks.diagnostics import Diagnostics
from rllib_novelty.callbacks.metrics import FIGURES, TeamMetrics
from rllib_novelty.config.schema import SOLVED_STREAK, TrialConfig
from rllib_novelty.connectors import columns
from rllib_novelty.connectors.columns import Batch
from rllib_novelty.connectors.pipeline import build_pipeline
from rllib_novelty.runs.checkpoint import pack, unpack

CHECKPOINT = "checkpoint.safetensors"


def own_module(agent: str, *args: Any, **kwargs: Any) -> str:
    return agent


class IPPOConfig(PPOConfig):
    """RLlib's view of a `TrialConfig`, which stays the one source of the settings."""

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class or IPPO)
        self.trial: TrialConfig | None = None
        self.group_observations = True  # off, every sample is its own row: the same update, for comparison
        self.env_runner_cls = ArrayEnvRunner
        self.callbacks_class = [TeamMetrics, Diagnostics]
        ray_private.skip_runner_syncing(self)
        # A restarted runner would have lost its episodes. The trial fails instead, and resumes exactly.
        self.restart_failed_env_runners = False
        self.log_sys_usage = False

    def for_trial(self, trial: TrialConfig) -> Self:
        self.trial = trial
        spec = team_spec(trial)
        self.env_runners(num_env_runners=trial.num_env_runners, create_local_env_runner=True)
        self.learners(num_learners=0, num_gpus_per_learner=trial.num_gpus)
        self.multi_agent(policies=set(spec.rl_module_specs), policy_mapping_fn=own_module)
        return self.rl_module(rl_module_spec=spec)

    def get_default_learner_class(self) -> type:
        return IPPOLearner


class IPPO(PPO):
    """One `train()` samples a batch, puts bonuses and advantages on it, and updates every agent."""

    @classmethod
    def get_default_config(cls) -> IPPOConfig:
        return IPPOConfig()

    def setup(self, config: IPPOConfig) -> None:
        super().setup(config)
        torch.set_num_threads(1)
        threadpoolctl.threadpool_limits(1)
        self.trial: TrialConfig = self.config.trial
        self.description = self.trial.task().describe()
        # The bonuses' state is kept here and nowhere else, whatever the number of runners.
        self.pipeline = build_pipeline(self.trial, self.description)
        self.learner: IPPOLearner = ray_private.local_learner(self)
        self.diagnostics: Diagnostics = next(one for one in self.callbacks if isinstance(one, Diagnostics))
        self.diagnostics.start(self.description)
        self.batches, self.seconds = 0, 0.0
        self._streak = 0  # iterations in a row at `stop_at_success`
        self.last_batch: Batch = {}  # for the callbacks
        self._config_as_dict = self.config.to_dict()

    @property
    def finished(self) -> bool:
        return self.batches * self.trial.batch_steps >= self.trial.steps or self._streak >= SOLVED_STREAK

    def train(self) -> dict[str, Any]:
        result = super().train()
        reached = result[FIGURES]["success_rate"] >= (self.trial.stop_at_success or math.inf)
        self._streak = self._streak + 1 if reached else 0
        result["done"] = self.finished
        return result

    def step(self) -> dict[str, Any]:
        start = time.perf_counter()
        result = super().step()
        self.seconds += time.perf_counter() - start
        return result

    def training_step(self) -> None:
        self.last_batch = batch = self.pipeline(rl_module=self.learner.module, batch=self.sample(), episodes=[])
        (results,) = self.learner_group.update(batch=batch)
        self.batches += 1
        for agent, losses in zip(self.description.agents, batch[columns.LOSSES], strict=True):
            losses.update(results[agent])
            for name, value in losses.items():
                if value is not None and not math.isfinite(value):
                    raise FloatingPointError(
                        f"{agent}'s {name} is not finite in iteration {self.batches}. "
                        "Try a lower ppo.lr or novelty.coef"
                    )

    def sample(self) -> Batch:
        request = {"iteration": self.batches, "weights": self.learner.module.get_state()}
        replies = self._on_runners(lambda runner: (runner.sample(**request), runner.get_metrics()))
        self.metrics.aggregate([metrics for _, metrics in replies], key=ENV_RUNNER_RESULTS)
        return join([part for part, _ in replies])

    def _on_runners(self, function: Any) -> list[Any]:
        """Replies in the order of the environments."""

        def call(runner: ArrayEnvRunner) -> tuple[int, Any]:
            try:
                return runner.worker_index, function(runner)
            except InputError as error:  # if raised there, RLlib ends the runner, and the cause is lost with it
                return runner.worker_index, error

        replies = self.env_runner_group.foreach_env_runner(call, local_env_runner=not self.trial.num_env_runners)
        for _, reply in replies:
            if isinstance(reply, InputError):
                raise reply
        if len(replies) < self.trial.num_env_runners:
            raise ConnectionError("an EnvRunner was lost")
        return [reply for _, reply in sorted(replies, key=lambda pair: pair[0])]

    def get_state(self, *args: Any, **kwargs: Any) -> State:
        """All that the next iteration depends on, as nested dicts of arrays and numbers."""
        learner = self.learner.get_state(components=[COMPONENT_RL_MODULE, COMPONENT_OPTIMIZER])
        samplers = self._on_runners(lambda runner: runner.get_state()[SAMPLER])
        return {
            "batches": self.batches,
            "seconds": self.seconds,
            "streak": self._streak,
            "weights": tree.map_structure(np.array, learner[COMPONENT_RL_MODULE]),
            "optimizers": learner[COMPONENT_OPTIMIZER],
            "connectors": {type(piece).__name__: piece.get_state() for piece in self.pipeline.connectors},
            "diagnostics": self.diagnostics.get_state(),
            "sampler": tree.map_structure(lambda *parts: np.concatenate(parts), *samplers),
        }

    def set_state(self, state: State) -> None:
        self.batches = int(state["batches"])
        ray_private.set_iteration(self, self.batches)
        self.seconds, self._streak = float(state["seconds"]), int(state["streak"])
        self.learner.set_state({COMPONENT_RL_MODULE: state["weights"], COMPONENT_OPTIMIZER: state["optimizers"]})
        for piece in self.pipeline.connectors:
            piece.set_state(state["connectors"][type(piece).__name__])
        self.diagnostics.set_state(state["diagnostics"])
        trial, sampler = self.trial, state["sampler"]

        def restore(runner: ArrayEnvRunner) -> None:
            share = share_of(trial, runner.worker_index)
            runner.set_state({SAMPLER: tree.map_structure(lambda array: array[share], sampler)})

        self._on_runners(restore)

    def save_checkpoint(self, checkpoint_dir: str | Path) -> None:
        """RLlib's own would pickle."""
        Path(checkpoint_dir, CHECKPOINT).write_bytes(pack(self.get_state()))

    def load_checkpoint(self, checkpoint_dir: str | Path) -> None:
        self.set_state(unpack(Path(checkpoint_dir, CHECKPOINT).read_bytes()))

    def get_module(self, module_id: str = "agent_0") -> Any:
        """The learner's copy: a runner's is one update behind until it samples again."""
        return self.learner.module.get(module_id)

    def get_auto_filled_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """As `Algorithm`'s, which turns the frozen config into a dict anew for every result."""
        return Trainable.get_auto_filled_metrics(self, *args, **kwargs) | {"config": self._config_as_dict}
