"""`model.standardise`: a network's inputs, less their running mean and over their running deviation."""

import numpy as np
import torch
from torch import nn

from rllib_novelty.networks.passes import Inputs

LEAST_DEVIATION = 0.05  # so that an input which has hardly moved does not swamp the others once it does


class InputStatistics(nn.Module):
    """Over all batches so far. They are kept with the weights, and so reach the sampler, evaluations and `play`."""

    batches: torch.Tensor
    mean: torch.Tensor
    variance: torch.Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        for name, start in (
            ("batches", torch.zeros(1)),
            ("mean", torch.zeros(size)),
            ("variance", torch.ones(size)),
        ):
            self.register_buffer(name, start)

    @property
    def factor(self) -> torch.Tensor:
        return self.variance.sqrt().clamp(min=LEAST_DEVIATION).reciprocal()

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return (rows - self.mean) * self.factor

    def add(self, rows: np.ndarray) -> None:
        """Takes in one batch's inputs [n, size]."""
        mean, variance = (
            torch.from_numpy(moment(rows, axis=0)).to(self.mean.device) for moment in (np.mean, np.var)
        )
        self.batches.add_(1)
        share, shift = 1 / self.batches, mean - self.mean
        self.variance.copy_((1 - share) * (self.variance + share * shift**2) + share * variance)
        self.mean.add_(share * shift)


def add_to_statistics(network: nn.Module, inputs: Inputs) -> None:
    """Of its inputs, if it keeps any."""
    for statistics in network.modules():
        if isinstance(statistics, InputStatistics):
            statistics.add(inputs.rows)
