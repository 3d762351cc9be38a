"""Value normalisation that leaves a critic's outputs as they are (PopArt; van Hasselt et al., 2016)."""

import math

import numpy as np
import torch
from torch import nn

from novelty_envs.documents import InputError
from rllib_novelty.networks.mlp import Mlp
from rllib_novelty.networks.recurrent import Recurrent

KEPT = 0.9  # of the statistics, from one batch to the next
LEAST_DEVIATION = 1e-4  # as a share of the largest that the targets have been, so that no unit is assumed


def head_of(critic: nn.Module) -> tuple[torch.Tensor, torch.Tensor]:
    """Views of the weights and the bias of the linear layer that a critic ends in."""
    if isinstance(critic, Mlp):
        return critic.head[:, :-1], critic.head[:, -1]
    layers = [layer for layer in critic.modules() if isinstance(layer, nn.Linear) and layer.out_features == 1]
    if not layers or layers[-1].bias is None:
        raise _no_head()
    return layers[-1].weight.detach(), layers[-1].bias.detach()


def _no_head() -> InputError:
    return InputError("ppo.normalise_values: model.network has to end in a torch.nn.Linear with a bias")


@torch.no_grad()
def clear_head(critic: nn.Module, input_size: int) -> None:
    """Makes every value 0, which is the one start that is the same in any unit of reward."""
    weight, bias = head_of(critic)
    weight.zero_()
    bias.fill_(-3.0)  # to see that nothing comes after that layer
    if not isinstance(critic, Recurrent) and (critic(torch.linspace(-1, 1, input_size)[None]) != -3).any():
        raise _no_head()
    bias.zero_()


class ValueScale(nn.Module):
    """A value is `mean + deviation * output`, for the running mean and deviation of the critic's targets."""

    statistics: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        # The weight of the batches so far, their mean and variance, the largest size so far, and the deviation in
        # use.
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
        weight = KEPT * weight + 1
        share, shift = 1 / weight, targets.mean(dtype=float) - old_mean
        mean = old_mean + share * shift
        variance = (1 - share) * (variance + share * shift**2) + share * targets.var(dtype=float)
        largest = max(largest, math.sqrt(variance + mean**2))
        deviation = max(math.sqrt(variance), LEAST_DEVIATION * largest) or old_deviation
        self.statistics.copy_(torch.tensor([weight, mean, variance, largest, deviation]))
        weights, bias = head_of(critic)
        weights.mul_(old_deviation / deviation)
        bias.mul_(old_deviation / deviation).add_((old_mean - mean) / deviation)
