"""PPO's networks, and PopArt (van Hasselt et al., 2016), which standardises a critic's targets."""

import math
from typing import Any

import numpy as np
import torch
from torch import nn

from novelty_envs.batched import Description
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.models.building import CRITIC_GAIN, build_network
from rllib_novelty.models.inputs import InputLayout
from rllib_novelty.models.mlp import Mlp, initialise
from rllib_novelty.models.policy import Policy
from rllib_novelty.models.recurrent import Gru, MinGru, Recurrent

DECAY = 0.9  # of the moving averages of the targets' mean and variance
LEAST_DEVIATION = 1e-4  # as a share of the largest that the targets have been, so that no unit is assumed


class ActorCriticNetworks(nn.Module):
    """One agent's actor and critics, or those of a group that shares weights."""

    def __init__(self, config: TrialConfig, env: Description, rng: np.random.Generator, agents: list[int]) -> None:
        super().__init__()
        self._heads = agents if config.has_team_critic else []
        if config.ppo.critic == "state":
            self.critic_layout = InputLayout.of_state(config, env, with_index=not self._heads)
        else:
            self.critic_layout = InputLayout(
                config, env, config.ppo.critic == "central", with_index=not self._heads
            )
        self.policy = Policy(config, env, rng)
        self.actor = self.policy.actor
        self.critics: dict[str, nn.Module] = {}  # each is also an attribute of that name
        self.value_scales: Any = nn.ModuleDict()  # by critic, with `ppo.normalise_values`
        for name in ("critic", "bonus_critic") if config.keeps_bonus_apart else ("critic",):
            critic = build_network(config, self.critic_layout, len(self._heads) or 1, CRITIC_GAIN, rng)
            if config.ppo.normalise_values:
                critic, self.value_scales[name] = with_head(critic, self.critic_layout.size), ValueScale()
            self.critics[name] = critic
            self.add_module(name, critic)

    def head_of(self, agent: int | None) -> int:
        """Which of a critic's outputs is that agent's."""
        return self._heads.index(agent) if self._heads else 0  # type: ignore[arg-type]

    def values_of(self, critic: str, outputs: Any) -> Any:
        """In the unit of the rewards."""
        return self.value_scales[critic].values_of(outputs) if self.value_scales else outputs

    def outputs_of(self, critic: str, values: np.ndarray) -> np.ndarray:
        return self.value_scales[critic].outputs_of(values) if self.value_scales else values


def _last_linear(critic: nn.Module) -> nn.Linear | None:
    layers = [layer for layer in critic.modules() if isinstance(layer, nn.Linear) and layer.out_features == 1]
    return layers[-1] if layers and layers[-1].bias is not None else None


def head_of(critic: nn.Module) -> tuple[torch.Tensor, torch.Tensor]:
    """Views of the weights and the bias of the linear layer that a critic from `with_head` ends in."""
    critic = critic.top if isinstance(critic, MinGru) else critic
    if isinstance(critic, Mlp):
        return critic.head[:, :-1], critic.head[:, -1]
    layer = critic.head if isinstance(critic, Gru) else _last_linear(critic)
    assert layer is not None
    return layer.weight.detach(), layer.bias.detach()


def _ends_in_linear(critic: nn.Module, input_size: int) -> bool:
    if isinstance(critic, Mlp | Recurrent):
        return True
    if (layer := _last_linear(critic)) is None:
        return False
    hook = layer.register_forward_hook(lambda layer, inputs, outputs: torch.full_like(outputs, -3.0))
    with hook:
        return bool(critic(torch.linspace(-1, 1, input_size)[None]) == -3)


@torch.no_grad()
def with_head(critic: nn.Module, input_size: int) -> nn.Module:
    """A critic that ends in a linear layer, which can be rescaled. A user's network that does not is given one.

    Its own layer is cleared. That makes every value 0, the one start that is the same in any unit of reward.
    """
    if _ends_in_linear(critic, input_size):
        for part in head_of(critic):
            part.zero_()
        return critic
    return nn.Sequential(critic, initialise(nn.Linear(1, 1), 1.0, np.random.default_rng(0)))


class ValueScale(nn.Module):
    """A value is `mean + deviation * output`, for the running mean and deviation of the critic's targets."""

    statistics: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        # The weight of the batches so far, their mean and variance, the largest size, and the deviation in use.
        self.register_buffer("statistics", torch.tensor([0.0, 0.0, 0.0, 0.0, 1.0]))

    def values_of(self, outputs: np.ndarray) -> np.ndarray:
        _, mean, _, _, deviation = self.statistics.tolist()
        return mean + deviation * outputs

    def outputs_of(self, values: np.ndarray) -> np.ndarray:
        _, mean, _, _, deviation = self.statistics.tolist()
        return (values - mean) / deviation

    @torch.no_grad()
    def update(self, targets: np.ndarray, critic: nn.Module) -> None:
        """Takes in a batch's targets, and rescales the critic's head so that its values do not move."""
        weight, old_mean, variance, largest, old_deviation = self.statistics.tolist()
        weight = DECAY * weight + 1
        share, shift = 1 / weight, targets.mean(dtype=float) - old_mean
        mean = old_mean + share * shift
        variance = (1 - share) * (variance + share * shift**2) + share * targets.var(dtype=float)
        largest = max(largest, math.sqrt(variance + mean**2))
        deviation = max(math.sqrt(variance), LEAST_DEVIATION * largest) or old_deviation
        self.statistics.copy_(torch.tensor([weight, mean, variance, largest, deviation]))
        weights, bias = head_of(critic)
        weights.mul_(old_deviation / deviation)
        bias.mul_(old_deviation / deviation).add_((old_mean - mean) / deviation)
