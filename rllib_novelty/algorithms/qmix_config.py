"""The keys of QMIX with replay, and their defaults."""

import math
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from novelty_envs.batched import Description
from novelty_envs.documents import InputError, Real, Whole
from rllib_novelty.algorithms.config import Mixer, QLearning
from rllib_novelty.config.fields import one_of
from rllib_novelty.config.schedules import NotNegativeSchedule, PositiveSchedule
from rllib_novelty.names import BUFFERS


class Replay(QLearning):
    """With the defaults of PyMARL2 (Hu et al., 2021)."""

    defaults = {
        **{"ppo.num_envs": 32, "ppo.rollout_length": 64, "ppo.share_weights": True},
        **{"ppo.recurrent": True, "ppo.chunk_length": None, "model.memory": "gru", "model.depth": 1},
    }
    replays = True
    in_rllibs_words = {"lambda_": "trace"}

    mixer: Mixer = "qmix"  #: `none`, `vdn`, `qmix`, `qplex` or `file.py:Class`.
    #: `adam` or `rmsprop`. The second is the default for the mixer `qplex`, which
    #: [diverges under Adam](../methods/learners.md#qmix-with-replay).
    optimiser: Annotated[str, one_of(("adam", "rmsprop"))] = "adam"
    lr: PositiveSchedule = 1e-3  #: The optimiser's learning rate, or a schedule.
    trace: Real = Field(0.6, ge=0, le=1)  #: The lambda of Q(lambda), which PyMARL2 calls `td_lambda`.
    epsilon: NotNegativeSchedule = [[0.0, 1.0], [1e5, 0.05]]  #: The chance of a random action, or a schedule.
    #: How episodes are drawn: `uniform`, `prioritised` or
    #: [`file.py:Class`](../guides/own-learner.md#a-replay-buffer).
    buffer: Annotated[str, one_of(BUFFERS, own="MyBuffer")] = "uniform"
    buffer_episodes: Whole = Field(5000, ge=1)  #: The most episodes that the buffer holds.
    #: The most megabytes that they take, in memory and in a checkpoint. At most 1,000.
    buffer_mb: Real = Field(200.0, gt=0, le=1000)
    #: The episodes in a minibatch. Updates begin once the buffer has so many.
    batch_episodes: Whole = Field(128, ge=1)
    #: The new episodes for each step of the optimiser. It may be a fraction.
    episodes_per_update: Real = Field(8.0, ge=0.01)
    target_every: Whole = Field(200, ge=1)  #: The episodes between two copies to the target networks.
    td_coef: Real = Field(0.5, gt=0)  #: The coefficient of the mean squared TD error in the loss.
    bootstrap_time_limits: bool = True  #: If `false`, a time limit counts as a termination.
    standardise_rewards: bool = False  #: By the mean and standard deviation of all the task's rewards so far.
    last_action: bool = True  #: An agent's last action is an input of its network.
    agent_index: bool = True  #: With shared weights, an agent's index is an input of its network.

    @model_validator(mode="after")
    def _a_minibatch_fits(self) -> Self:
        if self.batch_episodes > self.buffer_episodes:
            raise ValueError(f"batch_episodes: {self.batch_episodes} is more than buffer_episodes")
        return self

    def check(self, config: Any, env: Description) -> None:
        super().check(config, env)
        if config.built_in_learner == "cds" and not config.common.recurrent:
            raise InputError("ppo.recurrent: cds tells the agents apart by their memories, and so needs them")
        if config.built_in_learner == "maven" and config.model.latent_size < 2:
            raise InputError("model.latent_size: maven needs two latents or more to choose from")

    def idle_keys(self, config: Any) -> dict[str, str]:
        idle = {
            "ppo.chunk_length": "learner replay trains on whole episodes",
            "ppo.sum_gradients": "learner replay has one loss for the team",
        }
        if not config.common.share_weights:
            idle["replay.agent_index"] = "it acts only with `ppo.share_weights`"
        return idle

    @property
    def actor_takes(self) -> tuple[bool, bool]:
        return self.agent_index, self.last_action

    @property
    def weighs_bonus(self) -> bool:
        return True

    @property
    def episodes_before_update(self) -> int:
        return max(self.batch_episodes, math.ceil(self.episodes_per_update))
