"""From the agents' values [n, agent] and the global state [n, size] to the team's value [n]."""

import inspect

import numpy as np
import torch
from torch import nn

from novelty_envs import user_code
from novelty_envs.documents import InputError
from novelty_envs.global_seeds import seeded_globals
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.models.behaviour import LearnerSetup
from rllib_novelty.models.mlp import Mlp
from rllib_novelty.names import MIXERS
from rllib_novelty.seeding import Stream, generator

MIXING_UNITS, HYPERNETWORK_UNITS = 32, 64
SMALL_MIXING_UNITS, SMALL_HYPERNETWORK_UNITS, SMALL_HEAD_GAIN = 8, 32, 0.1
FURTHER_ARGUMENTS = "all_values", "actions", "masks"  # a mixer gets those that its `forward` names


class Vdn(nn.Module):
    """Their sum (Sunehag et al., 2018)."""

    def forward(self, values: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        return values.sum(dim=1)


def qmix(
    values: torch.Tensor, w1: torch.Tensor, b1: torch.Tensor, w2: torch.Tensor, b2: torch.Tensor
) -> torch.Tensor:
    """`elu(values @ |W1| + b1) @ |w2| + b2` (Rashid et al., 2018).

    Hypernetworks make all four from the state. No weight is negative, so the team's best action is each agent's
    best.
    """
    hidden = nn.functional.elu((values[:, :, None] * w1.abs().view(*values.shape, -1)).sum(dim=1) + b1)
    return (hidden * w2.abs()).sum(dim=1) + b2[:, 0]


class Qmix(nn.Module):
    """With the four hypernetworks of the paper."""

    def __init__(self, num_agents: int, state_size: int) -> None:
        super().__init__()
        self.first_weights = _hypernetwork(state_size, HYPERNETWORK_UNITS, num_agents * MIXING_UNITS)
        self.first_bias = nn.Linear(state_size, MIXING_UNITS)
        self.second_weights = _hypernetwork(state_size, HYPERNETWORK_UNITS, MIXING_UNITS)
        self.second_bias = _hypernetwork(state_size, MIXING_UNITS, 1)

    def forward(self, values: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        return qmix(values, *(hypernetwork(state) for hypernetwork in self.children()))


def _hypernetwork(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, outputs))


class SmallQmix(nn.Module):
    """PQN's, with one small hypernetwork. Where that gives 0 and the values are positive, it is their sum."""

    def __init__(self, num_agents: int, state_size: int, config: TrialConfig, rng: np.random.Generator) -> None:
        super().__init__()
        self._sizes = [num_agents * SMALL_MIXING_UNITS, SMALL_MIXING_UNITS, SMALL_MIXING_UNITS, 1]
        sizes = state_size, min(config.model.hidden, SMALL_HYPERNETWORK_UNITS), sum(self._sizes)
        self.hypernetwork = Mlp(*sizes, head_gain=SMALL_HEAD_GAIN, layer_norm=config.model.layer_norm, rng=rng)

    def forward(self, values: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        w1, b1, w2, b2 = self.hypernetwork(state).split(self._sizes, dim=1)
        return qmix(values, 1 + w1, b1, (1 + w2) / SMALL_MIXING_UNITS, b2)


class UserMixer(nn.Module):
    """A user's `Class(num_agents, state_size)`, held to that contract."""

    def __init__(self, reference: str, config: TrialConfig, setup: LearnerSetup, state_size: int) -> None:
        super().__init__()
        self._reference, kind = reference, user_code.load(reference, config.sources)
        with user_code.blamed(reference):
            more = {"num_actions": setup.num_actions} if "num_actions" in inspect.signature(kind).parameters else {}
            if not isinstance(module := kind(setup.num_agents, state_size, **more), nn.Module):
                raise InputError(f"expected a torch module, got {type(module).__name__}")
        self.module = module
        self.takes = [name for name in FURTHER_ARGUMENTS if name in inspect.signature(module.forward).parameters]

    def forward(self, values: torch.Tensor, state: torch.Tensor, **further: torch.Tensor) -> torch.Tensor:
        with user_code.blamed(self._reference):
            mixed = self.module(values, state, **further)
            if getattr(mixed, "shape", None) not in ((len(values),), (len(values), 1)):
                got = tuple(mixed.shape) if isinstance(mixed, torch.Tensor) else f"a {type(mixed).__name__}"
                raise InputError(f"a mixer should return a tensor [n], here ({len(values)},), and returned {got}")
        return mixed.flatten()


def build_mixer(name: str, config: TrialConfig, setup: LearnerSetup) -> nn.Module:
    """Its state is the global one, followed by the latent."""
    rng, state_size = generator(config.seed, Stream.MIXER), setup.state_size + setup.latent_size
    if name == "qmix" and not config.updates.replays:
        return SmallQmix(setup.num_agents, state_size, config, rng)
    with seeded_globals(int(rng.integers(2**31))):
        if name in ("vdn", "qmix"):
            return Qmix(setup.num_agents, state_size) if name == "qmix" else Vdn()
        return UserMixer(MIXERS.get(name, name), config, setup, state_size)
