"""QMIX's mixer (Rashid et al., 2018): the team's value, which never falls as an agent's own value rises."""

import numpy as np
import torch
from torch import nn

from novelty_envs.batched import Description
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.columns import Batch
from rllib_novelty.learners.mixers import UserMixer
from rllib_novelty.learners.views import state_views, views_of
from rllib_novelty.networks.inputs import InputLayout
from rllib_novelty.networks.mlp import Mlp
from rllib_novelty.networks.passes import Inputs, forward
from rllib_novelty.policies.views import View

UNITS, HEAD_GAIN = 8, 0.1  # of the mixing layer; of the first weights of the hypernetwork that makes it
HYPERNETWORK_UNITS = 32  # at most. It runs on every state, and few states repeat


def monotonic(values: torch.Tensor, made: torch.Tensor) -> torch.Tensor:
    """[n], from the agents' values [n, agent] and the layers that were `made` for each state [n, size].

    No weight is negative. Where `made` is 0 and the values are positive, this is their sum, as in VDN.
    """
    agents = values.shape[1]
    first, bias, second, last_bias = made.split([agents * UNITS, UNITS, UNITS, 1], dim=1)
    hidden = nn.functional.elu((values[:, :, None] * (1 + first).abs().view(-1, agents, UNITS)).sum(dim=1) + bias)
    return (hidden * (1 + second).abs()).mean(dim=1) + last_bias[:, 0]


class Mixer(nn.Module):
    """It sees the global state, or all the observations if the task has none.

    `maker` is QMIX's hypernetwork, under the name that checkpoints have. A user's mixer takes its place.
    """

    def __init__(self, config: TrialConfig, env: Description, rng: np.random.Generator) -> None:
        super().__init__()
        model = config.model.model_copy(update={"network": "mlp"})
        plain, self._env = config.model_copy(update={"model": model}), env
        if env.state_size:
            self._layout = InputLayout.of_state(plain, env, with_index=False)
        else:
            self._layout = InputLayout(plain, env, sees_team=True, with_index=False)
        self._is_users = config.pqn.mixer != "qmix"
        if self._is_users:
            self.own = UserMixer(config.pqn.mixer, config, env.num_agents, self._layout.size)
        else:
            sizes = self._layout.size, min(model.hidden, HYPERNETWORK_UNITS), (env.num_agents + 2) * UNITS + 1
            self.maker = Mlp(*sizes, head_gain=HEAD_GAIN, layer_norm=model.layer_norm, rng=rng)

    def forward(self, values: torch.Tensor, states: Inputs, rows: np.ndarray) -> torch.Tensor:
        """[n], from the agents' values [n, agent] in those `rows` [n] of the states."""
        if self._is_users:
            return self.own(values, torch.from_numpy(states.rows[rows]).to(values.device))
        layers = forward(self.maker, states)
        return monotonic(values, layers.index_select(0, torch.from_numpy(rows).to(values.device)))

    def view(self, batch: Batch) -> View:
        if self._env.state_size:
            return state_views(batch, self._layout, is_recurrent=False)[0]
        return views_of(batch, self._layout, self._env.mask_columns, is_recurrent=False)[0]
