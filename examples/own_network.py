"""A residual network, for the actor and the critic alike. own_network.yaml trains with it."""

from torch import nn


class Residual(nn.Module):
    def __init__(self, inputs, outputs, width=64):
        super().__init__()
        self.stem = nn.Linear(inputs, width)
        self.block = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, outputs))
        nn.init.zeros_(self.head[1].weight)  # so that the policy starts out uniform

    def forward(self, observations):
        hidden = self.stem(observations)
        return self.head(hidden + self.block(hidden))


def build(observation_shape, num_outputs):
    return Residual(observation_shape[0], num_outputs)
