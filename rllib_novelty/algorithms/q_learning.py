"""What PQN and QMIX share: an agent's network, the team's value, and the lambda-return."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from novelty_envs.batched import Description
from rllib_novelty.algorithms.learner import Learner
from rllib_novelty.algorithms.mixers import Vdn, build_mixer
from rllib_novelty.algorithms.reward_history import RewardHistory
from rllib_novelty.config.schedules import value_at
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.data.minibatch import Minibatch
from rllib_novelty.models.policy import Policy

MIXER = "mixer"  # its name among a learner's modules


class QNetwork(nn.Module):
    """Its `actor` gives a value for each action. The first action's stands for being dead."""

    def __init__(self, config: TrialConfig, env: Description, rng: np.random.Generator, agents: list[int]) -> None:
        super().__init__()
        self.policy = Policy(config, env, rng)
        self.actor = self.policy.actor


def q_lambda(
    rewards: np.ndarray, next_values: np.ndarray, ended: np.ndarray, traces: Any, gamma: float
) -> np.ndarray:
    """Peng's Q(lambda): `G = r + gamma * ((1 - lambda) * max Q' + lambda * G')`. Arrays are [agent, time, column].

    `next_values` is `max Q'`, and 0 after a termination. It stands alone where the episode or the batch has ended.
    """
    targets, decays = rewards + gamma * next_values.astype(float), gamma * traces * ~ended
    for time in range(rewards.shape[1] - 2, -1, -1):
        targets[:, time] += decays[:, time] * (targets[:, time + 1] - next_values[:, time])
    return targets.astype(np.float32)


class QLearner(Learner):
    def __init__(self, config: TrialConfig, env: Description) -> None:
        super().__init__(config, env, partial(QNetwork, config, env))
        self._history = RewardHistory(env.num_agents, config.novelty.least_weight)
        if self._keys.mixer != "none":
            self.modules[MIXER] = build_mixer(self._keys.mixer, config, self.setup).to(self.device)

    def _mixed(
        self, modules: Any, minibatch: Minibatch, actions: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """What is fitted, and each agent's value of those actions, which is 0 unless it is present.

        With a mixer the first is the team's value, [1, time, column]. Without one the two are the same.
        """
        values = minibatch.outputs.gather(3, actions[..., None]).squeeze(3) * minibatch.present
        if MIXER not in modules:
            return values, values
        mixer, further = modules[MIXER], {}
        if takes := getattr(mixer, "takes", ()):
            masks = minibatch.masks.clone()
            masks[..., 0] |= ~masks.any(dim=-1)  # being dead
            found = {
                "all_values": minibatch.outputs * minibatch.present[..., None],
                "actions": actions,
                "masks": masks,
            }
            further = {name: found[name].flatten(1, 2).transpose(0, 1) for name in takes}
        state = (
            None if type(mixer) is Vdn else torch.cat([minibatch.state, minibatch.latents], dim=-1).flatten(0, 1)
        )
        return mixer(values.flatten(1).T, state, **further).view(1, *values.shape[1:]), values

    def _bonus_weight(self) -> float:
        return float(
            self._history.bonus_weights(value_at(self._coef, self._env_steps), self._keys.bonus_weight).mean()
        )
