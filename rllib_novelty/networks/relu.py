"""The ReLU networks of the learned estimators."""

import itertools

import numpy as np
import torch
from torch import nn

from rllib_novelty.networks.mlp import orthogonal

HIDDEN = 64


def relu_network(inputs: int, depth: int, outputs: int, rng: np.random.Generator) -> nn.Sequential:
    """`depth` hidden layers, with orthogonal weights of gain sqrt(2) and zero biases."""
    layers: list[nn.Module] = []
    for below, above in itertools.pairwise([inputs, *[HIDDEN] * depth, outputs]):
        linear = nn.Linear(below, above)
        linear.weight.data = torch.from_numpy(np.ascontiguousarray(orthogonal(rng, above, below, 2**0.5)))
        nn.init.zeros_(linear.bias)
        layers += [linear, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])
