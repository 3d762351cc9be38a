"""A network over pairs of embeddings: the encoder's action head, and the reachability classifier."""

import numpy as np
import torch
from torch import nn

from rllib_novelty.models.mlp import initialise
from rllib_novelty.models.relu import HIDDEN, RELU_GAIN


class PairNetwork(nn.Module):
    """One hidden layer over two embeddings side by side."""

    def __init__(self, size: int, outputs: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.first = initialise(nn.Linear(2 * size, HIDDEN), RELU_GAIN, rng)
        self.last = initialise(nn.Linear(HIDDEN, outputs), RELU_GAIN, rng)

    def sides(self, embeddings: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The first layer as a sum of one term for each side, for where pairs far outnumber embeddings."""
        left, right = self.first.weight.chunk(2, dim=1)
        return nn.functional.linear(embeddings, left, self.first.bias), nn.functional.linear(embeddings, right)

    def forward(self, embeddings: torch.Tensor, lefts: np.ndarray, rights: np.ndarray) -> torch.Tensor:
        """Outputs [out, pair], along which torch's softmax vectorises."""
        pairs = embeddings.index_select(0, torch.from_numpy(np.column_stack([lefts, rights]).ravel()))
        return self.last(self.first(pairs.view(len(lefts), -1)).relu_()).T.contiguous()
