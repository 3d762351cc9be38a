"""MAVEN (Mahajan et al., 2019): the team draws a latent z for each episode, and behaves differently under each.

A discriminator must tell z from the episode's states and the agents' softmax policies. Its loss is added to QMIX's,
and also trains the agents, which raises the mutual information between z and the trajectory:

    loss = QMIX's + mi_weight * cross-entropy(discriminator(trajectory), z)

A bandit learns the return of each z, and draws z from the softmax of those returns.
"""

import numpy as np
import torch
from torch import nn

from rllib_novelty import Behaviour, LearnerSetup, Minibatch, ReplayLearner

SUMMARY, HIDDEN = 32, 64  # units of the discriminator's memory, and of its other layers
BANDIT_UNITS, UNIFORM_SHARE, RETURN_SCALE = 128, 0.1, 20


class Bandit(Behaviour):
    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        head = nn.Linear(BANDIT_UNITS, setup.latent_size)
        for weights in head.parameters():  # so that at first every latent is as likely
            nn.init.zeros_(weights)
        self.network = nn.Sequential(
            nn.Linear(setup.num_agents * setup.observation_size, BANDIT_UNITS), nn.ReLU(), head
        )

    def returns(self, observations: torch.Tensor) -> torch.Tensor:
        """[..., latent], from the team's first observations [..., agent, size]."""
        return RETURN_SCALE * self.network(observations.flatten(-2))

    def latent(self, observations: torch.Tensor, rng: np.random.Generator) -> np.ndarray:
        returns, size = self.returns(observations).double(), self.setup.latent_size
        if self.env_steps is None:  # a finished team takes its best
            return np.eye(size)[int(returns.argmax())]
        chances = (1 - UNIFORM_SHARE) * returns.softmax(dim=0).numpy() + UNIFORM_SHARE / size
        return np.eye(size)[rng.choice(size, p=chances)]


class Discriminator(nn.Module):
    def __init__(self, inputs: int, latent_size: int) -> None:
        super().__init__()
        self.memory = nn.LSTM(inputs, SUMMARY)
        self.head = nn.Sequential(nn.Linear(SUMMARY, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, latent_size))

    def forward(self, trajectories: torch.Tensor, valid: torch.Tensor) -> torch.Tensor:
        """Logits [episode, latent], from [time, episode, size]. It reads each episode as far as its last step."""
        summaries, _ = self.memory(trajectories)
        last = (valid.sum(dim=0) - 1)[None, :, None].expand(1, -1, SUMMARY)
        return self.head(summaries.gather(0, last)[0])


class Maven(ReplayLearner):
    behaviour_class = Bandit

    def build(self, setup: LearnerSetup) -> None:
        inputs = setup.state_size + setup.num_agents * setup.num_actions
        self.discriminator = self.add_network("discriminator", Discriminator(inputs, setup.latent_size))

    def extra_loss(self, minibatch: Minibatch) -> torch.Tensor:
        latents = minibatch.latents[0]  # [episode, latent]
        policies = minibatch.outputs.masked_fill(~minibatch.masks, -1e9).softmax(dim=-1)
        trajectories = torch.cat([minibatch.state, *policies], dim=-1)
        cross_entropy = nn.functional.cross_entropy(self.discriminator(trajectories, minibatch.valid), latents)

        returns = (minibatch.rewards.mean(dim=0) * minibatch.valid).sum(dim=0)
        expected = (self.behaviour.returns(minibatch.observations[:, 0].transpose(0, 1)) * latents).sum(dim=1)
        bandit_error = (expected - returns).square().mean()

        self.log("cross_entropy", cross_entropy)
        self.log("bandit_error", bandit_error)
        return self.setup.config["mi_weight"] * cross_entropy + bandit_error
