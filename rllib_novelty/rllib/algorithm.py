"""A trial as an RLlib Algorithm. `step` is the whole iteration."""

import logging
import math
import time
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import threadpoolctl
import torch
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.callbacks.utils import make_callback
from ray.rllib.utils import force_list
from ray.rllib.utils.checkpoints import Checkpointable
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS, EVALUATION_RESULTS
from ray.tune import Trainable

from novelty_envs.compiling import compile_times
from novelty_envs.documents import InputError
from novelty_envs.parallel import spaces_of
from rllib_novelty.algorithms.learner import build_learner
from rllib_novelty.callbacks.diagnostics import Diagnostics
from rllib_novelty.callbacks.metrics import ROW, TeamMetrics, in_rllibs_words
from rllib_novelty.callbacks.warnings import Warnings
from rllib_novelty.cluster import ray_private
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.pipeline import Pipeline
from rllib_novelty.data.batch import Batch
from rllib_novelty.data.steps import Losses, State
from rllib_novelty.fast import switch
from rllib_novelty.models.actors import Actors
from rllib_novelty.rllib.config import NoveltyConfig
from rllib_novelty.rllib.module import ActorCritic, RecurrentActorCritic
from rllib_novelty.rllib.runners import Runners
from rllib_novelty.runs.checkpoint import pack, unpack
from rllib_novelty.runs.initial import initial_checkpoint
from rllib_novelty.runs.solving import OLDEST_EPISODE, Streak
from rllib_novelty.sampling import evaluation
from rllib_novelty.seeding import Stream, trial_globals
from rllib_novelty.upgrade.checkpoints import upgraded_state, upgraded_weights

CHECKPOINT = "checkpoint.safetensors"


class NoveltyAlgorithm(Algorithm):
    config: Any

    @classmethod
    def get_default_config(cls) -> NoveltyConfig:
        return NoveltyConfig(cls)

    def __init__(self, config: Any = None, initial_weights: bytes | None = None, **kwargs: Any) -> None:
        """`initial_weights` are those that `init_from` names, where another machine has read them."""
        self._initial_weights = initial_weights
        super().__init__(config=config, **kwargs)

    def setup(self, config: NoveltyConfig) -> None:
        """RLlib's own would build EnvRunners and Learners that pass episode objects to each other."""
        torch.set_num_threads(1)
        threadpoolctl.threadpool_limits(1)
        np.empty(30 * 2**20, np.uint8)  # once it has freed so large a block, glibc reuses smaller ones, unzeroed
        logging.getLogger("ray.rllib").setLevel(config.log_level)
        edits = switch.install()
        self.trial: TrialConfig = config.trial
        self.description = env = self.trial.task().describe()
        self.runners, self.learner = Runners(config), build_learner(self.trial, env)
        users_connectors = config.build_learner_connector(*spaces_of(env)).connectors
        with trial_globals(self.trial, Stream.LEARNING):
            self.connectors = Pipeline(
                self.trial, env, lambda: self._actors(self.batches * self.trial.batch_steps), users_connectors
            )
        self.team_metrics, self.diagnostics, self.warnings = TeamMetrics(), Diagnostics(env), Warnings(edits)
        self.callbacks = [callback() for callback in force_list(config.callbacks_class)]
        self.batches, self.seconds = 0, 0.0
        self.last_batch: Batch = {}
        self.last_losses: list[Losses] = []
        self._streak = Streak(self.trial.stop_at_success or math.inf, self.trial.common.rollout_length)
        self._config_as_dict = config.to_dict()
        if self.trial.init_from:
            self._start_from(unpack(self._initial_weights or initial_checkpoint(self.trial))["weights"])
        self._call_back("on_algorithm_init", metrics_logger=self.metrics)

    def step(self) -> dict[str, Any]:
        """One iteration. `log_result` then hands the result to the user's callbacks."""
        untrained = self._evaluate_untrained()
        if not self.last_batch:
            self.runners.start()
        start, self.last_batch = time.perf_counter(), {}  # so that two batches are never in memory at once
        batch = self.sample()
        with trial_globals(self.trial, Stream.LEARNING, self.batches), compile_times() as compiling:
            batch = self.connectors(batch, self.learner.modules, self.metrics)
            losses = self.learner.learn_from(batch)
        self.seconds += time.perf_counter() - start - batch["compile_seconds"] - sum(compiling)
        self.last_batch, self.last_losses, self.batches = batch, losses, self.batches + 1

        result = self.metrics.compile()
        for callback in (self.team_metrics, self.diagnostics, self.warnings):
            callback.on_train_result(algorithm=self, metrics_logger=self.metrics, result=result)
        self._streak.add(result[ROW]["success_rate"], result[ROW][OLDEST_EPISODE])
        if self.trial.evaluation.every:
            result[ROW] |= dict.fromkeys(evaluation.METRICS + evaluation.UNTRAINED, math.nan) | untrained
        if self.finished and not self.trial.evaluation.every:
            length = float(batch["episode_length"].max())
            result[ROW] |= evaluation.final_evaluation(
                self.trial, self._actors(), self.batches, self._is_judged, length
            )
        elif self.finished or evaluation.is_due(self.trial, self.batches):
            result[EVALUATION_RESULTS] = self.evaluate()
            result[ROW] |= result[EVALUATION_RESULTS][ROW]
        return result | {"done": self.finished}

    @property
    def finished(self) -> bool:
        return self.batches * self.trial.batch_steps >= self.trial.steps or self._streak.is_complete

    @property
    def _is_judged(self) -> bool:
        return bool(np.any(self.last_batch.get("judged")))

    def sample(self) -> Batch:
        learner = self.learner
        batch, logged = self.runners.sample(
            self.batches, learner.get_weights(), learner.exploration, learner.wants_bonus
        )
        self.metrics.aggregate(logged, key=ENV_RUNNER_RESULTS)
        return batch

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Plays `evaluation.episodes` episodes with sampled actions, and as many with the likeliest ones."""
        self._call_back("on_evaluate_start", metrics_logger=self.metrics)
        halves = evaluation.both_halves(self.trial, self._actors(), self.batches)
        metrics = evaluation.metrics_of(halves, self._is_judged)
        sampled = {name.removeprefix("evaluation/"): value for name, value in metrics.items()}
        team_return = float(np.mean(halves[0].returns * halves[0].team_sizes))
        result = {ROW: metrics, ENV_RUNNER_RESULTS: in_rllibs_words(sampled, team_return)}
        self._call_back("on_evaluate_end", metrics_logger=self.metrics, evaluation_metrics=result)
        return result

    def _evaluate_untrained(self) -> dict[str, float]:
        """A curve of evaluations starts at step 0."""
        if self.batches or not self.trial.evaluation.every:
            return {}
        scores = evaluation.evaluate(self.trial, self._actors(), 0, judged=False).values()
        return dict(zip(evaluation.UNTRAINED, scores, strict=False))

    def _actors(self, env_steps: int | None = None) -> Actors:
        """With the learner's present weights. With `env_steps` they explore as training does then."""
        self._spare_actors.load(self.learner.get_weights(), env_steps)
        return self._spare_actors

    @cached_property
    def _spare_actors(self) -> Actors:
        return Actors(self.trial, self.description)

    def log_result(self, result: dict[str, Any]) -> None:
        self._call_back("on_train_result", metrics_logger=self.metrics, result=result)
        Trainable.log_result(self, result)

    def cleanup(self) -> None:
        self.runners.stop()

    def _call_back(self, hook: str, **arguments: Any) -> None:
        functions = getattr(self.config, f"callbacks_{hook}")
        make_callback(hook, self.callbacks, functions, kwargs={"algorithm": self} | arguments)

    def get_auto_filled_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """As `Algorithm`'s, which turns the frozen config into a dict anew for every result."""
        return Trainable.get_auto_filled_metrics(self, *args, **kwargs) | {"config": self._config_as_dict}

    # Weights, by module: `agent_0`, `agent_1`, ..., or `shared`, or `type_0`, ..., and QMIX's `mixer`.

    def get_module(self, module_id: str | None = None) -> ActorCritic:
        if self.learner.behaviour is not None:
            raise InputError("get_module: this learner's behaviour acts for the whole team. Use `load_policy`")
        networks = self.learner.modules[module_id or self.learner.module_ids[0]]
        kind = RecurrentActorCritic if self.trial.common.recurrent else ActorCritic
        observation_space, action_space = spaces_of(self.description)
        return kind(
            observation_space=observation_space, action_space=action_space, model_config={"networks": networks}
        )

    def get_weights(self, policies: Collection[str] | None = None) -> State:
        return {name: arrays for name, arrays in self.learner.get_weights().items() if name in (policies or [name])}

    def set_weights(self, weights: State) -> None:
        self.learner.set_weights(upgraded_weights(weights))

    def _start_from(self, weights: State) -> None:
        """A critic for the bonus that only one of the two trials has starts afresh, or is left out."""
        weights = upgraded_weights(weights)
        for name, fresh in self.get_weights().items():
            self.set_weights({name: {key: weights[name].get(key, array) for key, array in fresh.items()}})

    # Checkpoints. `save`, `restore` and Tune pickle nothing. `save_to_path` pickles the config and the same state.

    def get_state(self, *args: Any, **kwargs: Any) -> State:
        """All that the next iteration depends on, as nested dicts of arrays and numbers."""
        return {
            "batches": self.batches,
            "seconds": self.seconds,
            "streak": self._streak.get_state(),
            "weights": self.get_weights(),
            "learner": self.learner.get_state(),
            "connectors": self.connectors.get_state(),
            "diagnostics": self.diagnostics.get_state(),
            "sampler": self.runners.get_state(),
        }

    def set_state(self, state: State) -> None:
        state = upgraded_state(state)
        self.connectors.set_state(state["connectors"])  # first, since it may refuse
        self.batches, self.seconds = int(state["batches"]), float(state["seconds"])
        ray_private.set_iteration(self, self.batches)
        self._streak.set_state(state["streak"])
        self.set_weights(state["weights"])
        self.learner.set_state(state["learner"])
        self.diagnostics.set_state(state["diagnostics"])
        self.runners.set_state(state["sampler"], self.batches)

    def save_checkpoint(self, checkpoint_dir: str | Path) -> None:
        Path(checkpoint_dir, CHECKPOINT).write_bytes(pack(self.get_state()))

    def load_checkpoint(self, checkpoint_dir: str | Path) -> None:
        if Path(checkpoint_dir, CHECKPOINT).exists():
            self.set_state(unpack(Path(checkpoint_dir, CHECKPOINT).read_bytes()))
        else:
            self.restore_from_path(checkpoint_dir)
        self._call_back("on_checkpoint_loaded")

    def get_checkpointable_components(self) -> list:
        return []

    def restore_from_path(self, path: str | Path, *args: Any, **kwargs: Any) -> None:
        """`Algorithm`'s would go on to synchronise connectors that array runners do not have."""
        Checkpointable.restore_from_path(self, path, *args, **kwargs)
