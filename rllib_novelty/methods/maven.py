"""MAVEN (Mahajan et al., 2019): the team draws a latent z for each episode, and behaves differently under each.

A hypernetwork makes a last layer for each agent from z. A discriminator must tell z from the episode's states and
the agents' softmax policies. Its loss is added to QMIX's, and also trains the agents, which raises the mutual
information between z and the trajectory:

    loss = QMIX's + mi_weight * cross-entropy(discriminator(trajectory), z)

A bandit chooses z. It is a `policy` that REINFORCE trains, or else the softmax of each z's predicted `returns`.
"""

import numpy as np
import torch
from torch import nn

from rllib_novelty import Behaviour, InputError, LearnerSetup, Minibatch, ReplayLearner

SUMMARY, HIDDEN = 32, 64  # units of the discriminator's memory, and of its other layers
MEMORIES = {"gru": nn.GRU, "lstm": nn.LSTM}
BANDIT_UNITS, ENTROPY_COEF = 128, 0.001
UNIFORM_SHARE, RETURN_SCALE = 0.1, 20  # of the bandit that predicts returns


class Bandit(Behaviour):
    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        for key, names in (("bandit", ("policy", "returns")), ("discriminator", MEMORIES)):
            if setup.config[key] not in names:
                raise InputError(f"estimator_config.{key}: expected {' or '.join(names)}")
        self.is_policy, head = setup.config["bandit"] == "policy", nn.Linear(BANDIT_UNITS, setup.latent_size)
        for weights in head.parameters():  # so that at first every latent is as likely
            nn.init.zeros_(weights)
        self.network = nn.Sequential(
            nn.Linear(setup.num_agents * setup.observation_size, BANDIT_UNITS), nn.ReLU(), head
        )
        size = setup.latent_size + setup.num_agents, setup.num_actions * setup.memory_size
        self.hypernetwork = nn.Linear(*size) if setup.config["hypernetwork"] and setup.memory_size else None

    def values(self, values: torch.Tensor, memory: torch.Tensor, latents: torch.Tensor) -> torch.Tensor:  # type: ignore[override]
        """The hypernetwork is linear, so each episode's layer is its latent's part plus its agent's part."""
        if self.hypernetwork is None:
            return values
        shape, size = (self.setup.num_actions, self.setup.memory_size), self.setup.latent_size
        weights, bias = self.hypernetwork.weight.T.unflatten(1, shape), self.hypernetwork.bias.view(shape)
        of_episodes = latents[0] if latents.dim() == 3 else latents  # [column, size], the same at every time
        layers = torch.einsum("cz,zum->cum", of_episodes, weights[:size]) + (weights[size:] + bias)[:, None]
        return torch.einsum("a...cm,acum->a...cu", memory, layers)

    def logits(self, observations: torch.Tensor) -> torch.Tensor:
        """[..., latent], from the team's first observations [..., agent, size]."""
        return self.network(observations.flatten(-2)) * (1 if self.is_policy else RETURN_SCALE)

    def latent(self, observations: torch.Tensor, rng: np.random.Generator) -> np.ndarray:
        logits, size = self.logits(observations).double(), self.setup.latent_size
        if self.env_steps is None:  # a finished team takes its best
            return np.eye(size)[int(logits.argmax())]
        share = 0 if self.is_policy else UNIFORM_SHARE
        return np.eye(size)[rng.choice(size, p=(1 - share) * logits.softmax(dim=0).numpy() + share / size)]

    def loss(self, observations: torch.Tensor, latents: torch.Tensor, returns: torch.Tensor) -> torch.Tensor:
        """From each episode's first observations, its latent and its return."""
        if not self.is_policy:
            return ((self.logits(observations) * latents).sum(dim=1) - returns).square().mean()
        log_chances = (self.logits(observations).log_softmax(dim=1) * latents).sum(dim=1)
        return ((ENTROPY_COEF - returns) * log_chances).mean()


class Discriminator(nn.Module):
    def __init__(self, inputs: int, latent_size: int, memory: str) -> None:
        super().__init__()
        self.memory = MEMORIES[memory](inputs, SUMMARY)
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
        discriminator = Discriminator(inputs, setup.latent_size, setup.config["discriminator"])
        self.discriminator = self.add_network("discriminator", discriminator)

    def extra_loss(self, minibatch: Minibatch) -> torch.Tensor:
        latents = minibatch.latents[0]  # [episode, latent]
        policies = minibatch.outputs.masked_fill(~minibatch.masks, -1e9).softmax(dim=-1)
        trajectories = torch.cat([minibatch.state, *policies], dim=-1)
        cross_entropy = nn.functional.cross_entropy(self.discriminator(trajectories, minibatch.valid), latents)

        returns = (minibatch.rewards.mean(dim=0) * minibatch.valid).sum(dim=0)
        bandit_error = self.behaviour.loss(minibatch.observations[:, 0].transpose(0, 1), latents, returns)

        self.log("cross_entropy", cross_entropy)
        self.log("bandit_error", bandit_error)
        return self.setup.config["mi_weight"] * cross_entropy + bandit_error
