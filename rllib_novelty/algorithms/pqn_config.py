"""The keys of PQN, and their defaults."""

from typing import Any

from pydantic import Field

from novelty_envs.documents import Real, Whole
from rllib_novelty.algorithms.config import Mixer, QLearning
from rllib_novelty.config.schedules import NotNegativeSchedule, PositiveSchedule


class Pqn(QLearning):
    defaults = {"ppo.num_envs": 32, "ppo.rollout_length": 64, "ppo.gamma": 0.97}  # its targets move once a batch
    in_rllibs_words = {"num_epochs": "epochs", "lambda_": "trace"}

    mixer: Mixer = "vdn"  #: `none`, `vdn`, `qmix`, `qplex` or `file.py:Class`.
    lr: PositiveSchedule = 1e-3  #: Adam's learning rate, or a schedule.
    epochs: Whole = Field(4, ge=1)  #: The passes over each batch.
    minibatches: Whole = Field(4, ge=1)  #: The minibatches that a batch is shuffled into.
    trace: Real = Field(0.5, ge=0, le=1)  #: The lambda of Q(lambda).
    #: The chance of a random action, or a schedule.
    epsilon: NotNegativeSchedule = [[0.0, 1.0], [2e5, 0.2], [1e6, 0.05]]

    def idle_keys(self, config: Any) -> dict[str, str]:
        return {} if self.mixer == "none" else {"ppo.sum_gradients": "with a mixer, the team has one loss"}

    @property
    def weighs_bonus(self) -> bool:
        return self.bonus_weight is not None
