"""The one place where an actor or a critic is built, for training and for `play`."""

import numpy as np
import torch
from torch import nn

from novelty_envs import user_code
from novelty_envs.documents import InputError
from novelty_envs.global_seeds import seeded_globals
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.models.cnn import Cnn
from rllib_novelty.models.inputs import InputLayout
from rllib_novelty.models.mlp import Mlp
from rllib_novelty.models.recurrent import MEMORIES, MinGru

ACTOR_GAIN, CRITIC_GAIN = 0.01, 1.0  # of the heads' first weights


class UserNetwork(nn.Module):
    """What a user's `build(observation_shape, num_outputs)` returns, held to that contract.

    It stays in evaluation mode: one pass stands for every sample of an observation, so the pass must not be random
    or depend on the rest of the batch, as those of dropout and BatchNorm do in training mode.
    """

    def __init__(self, config: TrialConfig, shape: tuple[int, ...], outputs: int, rng: np.random.Generator) -> None:
        super().__init__()
        self._reference, self._shape, self._outputs = config.model.network, shape, outputs
        build = user_code.load(self._reference, config.sources)
        with user_code.blamed(self._reference), seeded_globals(int(rng.integers(2**31))):
            if not isinstance(module := build(shape, outputs), nn.Module):
                raise InputError(f"expected a torch module, got {type(module).__name__}")
            self.module = module
            self.train()
            with torch.no_grad():
                self(torch.zeros(2, int(np.prod(shape))))  # which also gives lazy layers their weights
            weights = [parameter for parameter in module.parameters() if parameter.requires_grad]
            if not weights or any(parameter.dtype != torch.float32 for parameter in weights):
                raise InputError("the module should have weights to train, all of them float32")

    def train(self, mode: bool = True) -> UserNetwork:
        """cuDNN gives a recurrent layer no gradient in evaluation mode, so those only lose their dropout."""
        super().train(False)
        for layer in self.modules():
            if isinstance(layer, nn.RNNBase):
                layer.training, layer.dropout = True, 0.0
        return self

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        with user_code.blamed(self._reference):
            outputs = self.module(rows.reshape(-1, *self._shape))
            if getattr(outputs, "shape", None) != (wanted := (rows.shape[0], self._outputs)):
                got = tuple(outputs.shape) if isinstance(outputs, torch.Tensor) else f"a {type(outputs).__name__}"
                raise InputError(
                    f"the module should return a tensor [n, num_outputs], here {wanted}, and returned {got}"
                )
        return outputs


def _feed_forward(
    config: TrialConfig, layout: InputLayout, outputs: int, depth: int, head_gain: float, rng: np.random.Generator
) -> nn.Module:
    model = config.model
    if layout.is_plain:
        sizes = layout.size, model.hidden, outputs
        options = model.model_dump(include={"layer_norm", "standardise"})
        return Mlp(*sizes, head_gain=head_gain, rng=rng, depth=depth, **options)
    if model.network == "cnn":
        return Cnn(layout.shape, layout.axis, model.hidden, outputs, head_gain, rng)
    return UserNetwork(config, layout.shape, outputs, rng)


@torch.random.fork_rng(devices=[])  # torch draws first weights, which ours then replace. No run may feel that
def build_network(
    config: TrialConfig, layout: InputLayout, outputs: int, head_gain: float, rng: np.random.Generator
) -> nn.Module:
    """From `layout`'s inputs [n, size] to [n, outputs]. With `ppo.recurrent`, a memory follows `model.network`."""
    model, kind = config.model, MEMORIES[config.model.memory]
    if not config.common.recurrent:
        return _feed_forward(config, layout, outputs, model.depth, head_gain, rng)
    depth = model.depth - (kind is MinGru)  # which has the last hidden layer
    body = _feed_forward(config, layout, kind.projected_size(model.hidden), depth, 1.0, rng)
    return kind(body, model.hidden, outputs, head_gain, model.layer_norm, rng)
