"""Learners, behaviours and mixers, as users would write them."""

import sys

import numpy as np
import torch
from torch import nn

from rllib_novelty import Behaviour, HappoLearner, PpoLearner, PqnLearner, ReplayBuffer, ReplayLearner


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


class Penalising:
    def extra_loss(self, minibatch):
        print("in the loss")
        return 0.01 * minibatch.outputs.square().mean()


class PenalisingOnPpo(Penalising, PpoLearner): ...


class PenalisingOnHappo(Penalising, HappoLearner): ...


class PenalisingOnPqn(Penalising, PqnLearner): ...


class PenalisingOnReplay(Penalising, ReplayLearner): ...


class Favouring:
    """Rewards each agent for the last action."""

    def extra_rewards(self, minibatch):
        return (minibatch.actions == self.setup.num_actions - 1).float()


class FavouringOnPpo(Favouring, PpoLearner): ...


class FavouringOnHappo(Favouring, HappoLearner): ...


class FavouringOnPqn(Favouring, PqnLearner): ...


class FavouringOnReplay(Favouring, ReplayLearner): ...


class Clock(Behaviour):
    """From an episode's tenth step on, each agent takes its first allowed action. It counts the steps itself."""

    def choose(self, moment):
        kept = vars(self) if self.setup.config.get("forgets") else moment.saved
        kept["time"] = torch.where(moment.first[0], 0, kept.get("time", 0) + 1)
        if self.setup.config.get("strict"):
            assert torch.equal(kept["time"], moment.time) and not self.training
            moment.saved["state"] = moment.state
        return torch.where(kept["time"] >= 10, moment.masks.int().argmax(-1), moment.actions)


class ClockedOnReplay(ReplayLearner):
    behaviour_class = Clock


class TargetedOnReplay(ReplayLearner):
    """With a target copy of a network of its own, and two more columns in the buffer."""

    def build(self, setup):
        self.value = self.add_network("value", nn.Linear(setup.state_size, 1))
        self.target = self.add_target(self.value)
        self.store_column("extrinsic")
        self.store_column("twice", 2)

    def update(self, batch):
        actions = np.stack([steps.actions for steps in batch["steps"]]) * batch["alive"]
        return super().update(batch | {"twice": np.stack([actions, 2 * actions], axis=-1)})

    def extra_loss(self, minibatch):
        self.last = minibatch
        errors = self.value(minibatch.state) - self.target(minibatch.next_state)
        return minibatch.mean((errors[..., 0] - minibatch.extrinsic.mean(dim=0)).square())


class Best(ReplayBuffer):
    """It keeps the episodes with the highest returns."""

    def evict(self):
        self.episodes.remove(min(self.episodes, key=lambda episode: episode.total_reward))


class Hoarding(ReplayBuffer):
    def evict(self):
        pass


class Stopping(PpoLearner):
    """In its second iteration it does what `estimator_config.then` says."""

    def update(self, batch):
        print("step", batch["env_steps"], "with", self.setup.config.get("api_key"))
        if batch["env_steps"] == 200 and self.setup.config.get("then") == "stop":
            breakpoint()
        if batch["env_steps"] == 200 and self.setup.config.get("then") == "fail":
            raise ZeroDivisionError("on purpose")
        return super().update(batch)


class Talking(Behaviour):
    def choose(self, moment):
        if not self.env_steps and not moment.time.any():
            print("from the sampler", file=sys.stderr)
        return moment.actions


class Printing(Stopping):
    behaviour_class = Talking
