"""Learners, behaviours and mixers, as users would write them."""

import numpy as np
import torch
from torch import nn

from rllib_novelty import Behaviour, HappoLearner, PpoLearner, PqnLearner, ReplayLearner


class Sum(nn.Module):
    def __init__(self, num_agents, state_size):
        super().__init__()

    def forward(self, values, state):
        return values.sum(dim=1)


class Weighted(nn.Module):
    def __init__(self, num_agents, state_size):
        super().__init__()
        self.weights = nn.Linear(state_size, num_agents)

    def forward(self, values, state):
        return (values * self.weights(state).abs()).sum(dim=1, keepdim=True)


class Unmixed(Sum):
    def forward(self, values, state):
        return values


class Coin(Behaviour):
    """Its latent is 1 or -1 and a random number. In training, the first agent takes its last allowed action."""

    def __init__(self, setup):
        super().__init__(setup)
        self.unused = nn.Linear(1, 1)

    def latent(self, observations, rng):
        return [rng.choice([-1, 1]), rng.random()]

    def choose(self, moment):
        fault, actions = self.setup.config.get("fault"), moment.actions.clone()
        if actions.dim() == 2:
            actions[0] = (moment.masks[0] * torch.arange(self.setup.num_actions)).argmax(dim=-1)
        return {"masked": actions * 0 + 99, "choice": actions[0]}.get(fault, actions)


class Predicting:
    """Learns the next state from the actors' outputs, with every part of the interface."""

    behaviour_class = Coin

    def build(self, setup):
        inputs = setup.state_size + setup.num_agents * setup.num_actions
        self.model = self.add_network("model", nn.Linear(inputs, setup.state_size), lr=0.01)
        self.fault, self.calls = setup.config.get("fault"), 0

    def extra_loss(self, minibatch):
        self.saved["calls"], self.calls = self.saved.get("calls", 0) + 1, self.calls + 1
        predicted = self.model(torch.cat([minibatch.state, *minibatch.outputs], dim=-1))
        error = minibatch.mean((predicted - minibatch.next_state).square().mean(dim=-1))
        self.log("error", error)
        if self.fault == "raises":
            raise ZeroDivisionError("on purpose")
        if self.fault == "unseeded":
            return error * np.random.default_rng().random()
        loss = error * (1 + 1 / (self.calls if self.fault == "forgets" else self.saved["calls"]))
        return {"shape": predicted, "nan": error * np.nan}.get(self.fault, loss)


class OnPpo(Predicting, PpoLearner): ...


class OnHappo(Predicting, HappoLearner): ...


class OnPqn(Predicting, PqnLearner): ...


class OnReplay(Predicting, ReplayLearner): ...


class Keeping:
    def build(self, setup):
        self.minibatches = []

    def extra_loss(self, minibatch):
        self.minibatches.append(minibatch)
        return torch.zeros(())


class KeepingOnPpo(Keeping, PpoLearner): ...


class KeepingOnReplay(Keeping, ReplayLearner): ...


class Entropy(PpoLearner):
    """As much again as an entropy coefficient of a half."""

    def extra_loss(self, minibatch):
        log_p = minibatch.outputs.masked_fill(~minibatch.masks, -1e9).log_softmax(dim=-1)
        negative = (log_p.exp() * log_p).sum(dim=-1)
        return 0.5 * sum(own[acted].mean() for own, acted in zip(negative, minibatch.acted, strict=True))


class ObeyingOnPpo(PpoLearner):
    """The first agent's action is to be the number of the latent."""

    def extra_loss(self, minibatch):
        wanted = (minibatch.outputs[0].log_softmax(dim=-1)[..., :2] * minibatch.latents).sum(dim=-1)
        return -10 * minibatch.mean(wanted)


class PayingOnReplay(ReplayLearner):
    def extra_rewards(self, minibatch):
        return 3.0 * minibatch.valid
