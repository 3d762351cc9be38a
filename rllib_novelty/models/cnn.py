"""The built-in network for images."""

import numpy as np
import torch
from torch import nn

from rllib_novelty.models.mlp import initialise
from rllib_novelty.models.relu import RELU_GAIN

LARGE_SIDE = 36  # from here on, an image has room for the large kernels and strides


class Cnn(nn.Module):
    """Two ReLU convolutions of 16 and 32 channels, one hidden layer and a head, after Mnih et al. (2013).

    A large image gets that paper's kernels: 8 x 8 at stride 4, then 4 x 4 at stride 2. A small one gets 3 x 3.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        channel_axis: int,
        hidden: int,
        outputs: int,
        head_gain: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self._shape, self._channel_axis = shape, channel_axis
        channels, sides = shape[channel_axis], np.delete(shape, channel_axis)
        if min(sides) >= LARGE_SIDE:
            first, second = nn.Conv2d(channels, 16, 8, stride=4), nn.Conv2d(16, 32, 4, stride=2)
        else:
            first, second = nn.Conv2d(channels, 16, 3, padding=1), nn.Conv2d(16, 32, 3, stride=2, padding=1)
        features = second(first(torch.zeros(1, channels, *sides))).numel()
        self.layers = nn.Sequential(
            initialise(first, RELU_GAIN, rng),
            nn.ReLU(),
            initialise(second, RELU_GAIN, rng),
            nn.ReLU(),
            nn.Flatten(),
            initialise(nn.Linear(features, hidden), RELU_GAIN, rng),
            nn.ReLU(),
            initialise(nn.Linear(hidden, outputs), head_gain, rng),
        )

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return self.layers(rows.reshape(-1, *self._shape).movedim(self._channel_axis + 1, 1))
