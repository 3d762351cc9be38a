"""From the agents' values [n, agent] and the global state [n, size] to the team's value [n]."""

import torch
from torch import nn

from novelty_envs import user_code
from novelty_envs.documents import InputError
from novelty_envs.global_seeds import seeded_globals
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.seeding import Stream, generator

MIXING_UNITS, HYPERNETWORK_UNITS = 32, 64


class Vdn(nn.Module):
    """Their sum (Sunehag et al., 2018)."""

    def forward(self, values: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        return values.sum(dim=1)


class Qmix(nn.Module):
    """`elu(values @ |W1| + b1) @ |w2| + b2`, where hypernetworks make all four from the state.

    This is QMIX (Rashid et al., 2018). No weight is negative, so the team's best joint action is each agent's best.
    """

    def __init__(self, num_agents: int, state_size: int) -> None:
        super().__init__()
        self.first_weights = _hypernetwork(state_size, HYPERNETWORK_UNITS, num_agents * MIXING_UNITS)
        self.first_bias = nn.Linear(state_size, MIXING_UNITS)
        self.second_weights = _hypernetwork(state_size, HYPERNETWORK_UNITS, MIXING_UNITS)
        self.second_bias = _hypernetwork(state_size, MIXING_UNITS, 1)

    def forward(self, values: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        weights = self.first_weights(state).abs().view(*values.shape, MIXING_UNITS)
        hidden = nn.functional.elu((values[:, :, None] * weights).sum(dim=1) + self.first_bias(state))
        return (hidden * self.second_weights(state).abs()).sum(dim=1) + self.second_bias(state)[:, 0]


def _hypernetwork(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, outputs))


def _first_seed(config: TrialConfig) -> int:
    return int(generator(config.seed, Stream.MIXER).integers(2**31))


class UserMixer(nn.Module):
    """A user's `Class(num_agents, state_size)`, held to that contract."""

    def __init__(self, reference: str, config: TrialConfig, num_agents: int, state_size: int) -> None:
        super().__init__()
        self._reference, kind = reference, user_code.load(reference, config.sources)
        with user_code.blamed(reference), seeded_globals(_first_seed(config)):
            if not isinstance(module := kind(num_agents, state_size), nn.Module):
                raise InputError(f"expected a torch module, got {type(module).__name__}")
        self.module = module

    def forward(self, values: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        with user_code.blamed(self._reference):
            mixed = self.module(values, state)
            if getattr(mixed, "shape", None) not in ((len(values),), (len(values), 1)):
                got = tuple(mixed.shape) if isinstance(mixed, torch.Tensor) else f"a {type(mixed).__name__}"
                raise InputError(f"a mixer should return a tensor [n], here ({len(values)},), and returned {got}")
        return mixed.flatten()


def build_mixer(name: str, config: TrialConfig, num_agents: int, state_size: int) -> nn.Module:
    if user_code.is_reference(name):
        return UserMixer(name, config, num_agents, state_size)
    with seeded_globals(_first_seed(config)):
        return Qmix(num_agents, state_size) if name == "qmix" else Vdn()
