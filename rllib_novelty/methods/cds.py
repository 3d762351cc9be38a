"""CDS (Li et al., 2021): agents that share one network, and are rewarded for trajectories that show who they are.

Agent i's values are `Q_i = Q_shared + private_i(memory)`, and an L1 penalty keeps the private part small.
Its bonus is

    beta * (beta1 * log q(o' | memory, o, a, i) - log p(o' | memory, o, a)
            + beta2 * KL(softmax(beta1 * Q_i) || mean over agents j of softmax(Q_j)))

Here q and p predict the next observation with and without the agent's identity, and a log-likelihood is minus the
squared error. Every Q_j is taken on agent i's own trajectory.
"""

import torch
from torch import nn

from rllib_novelty import Behaviour, LearnerSetup, Minibatch, ReplayLearner

HIDDEN, PREDICTORS_LR, SAMPLES = 128, 1e-3, 512


class PrivateHeads(Behaviour):
    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__(setup)
        self.heads = nn.ModuleList(nn.Linear(setup.memory_size, setup.num_actions) for _ in range(setup.num_agents))

    def private(self, memory: torch.Tensor) -> torch.Tensor:
        return torch.stack([head(own) for head, own in zip(self.heads, memory, strict=True)])

    def values(self, values: torch.Tensor, memory: torch.Tensor) -> torch.Tensor:
        return values + self.private(memory)


def predictor(inputs: int, outputs: int) -> nn.Module:
    layers = nn.Linear(inputs, HIDDEN), nn.Linear(HIDDEN, HIDDEN), nn.Linear(HIDDEN, outputs)
    return nn.Sequential(layers[0], nn.ReLU(inplace=True), layers[1], nn.ReLU(inplace=True), layers[2])


class Cds(ReplayLearner):
    behaviour_class = PrivateHeads

    def build(self, setup: LearnerSetup) -> None:
        known, size = setup.memory_size + setup.observation_size + setup.num_actions, setup.observation_size
        self.with_identity = self.add_network("q", predictor(known + setup.num_agents, size), PREDICTORS_LR)
        self.without_identity = self.add_network("p", predictor(known, size), PREDICTORS_LR)

    def errors(self, minibatch: Minibatch, steps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The squared errors [n] of q and of p, at `steps` [n, 3], each an agent, a time and a column."""
        at, setup = steps.unbind(dim=1), self.setup
        actions = nn.functional.one_hot(minibatch.actions[at], setup.num_actions)
        known = torch.cat([minibatch.memory.detach()[at], minibatch.observations[at], actions], dim=1)
        identity, reached = nn.functional.one_hot(at[0], setup.num_agents), minibatch.next_observations[at]
        of_q = (self.with_identity(torch.cat([known, identity], dim=1)) - reached).square().sum(dim=1)
        return of_q, (self.without_identity(known) - reached).square().sum(dim=1)

    def extra_rewards(self, minibatch: Minibatch) -> torch.Tensor:
        beta, beta1, beta2 = (self.setup.config[name] for name in ("beta", "beta1", "beta2"))
        shared = minibatch.outputs - self.behaviour.private(minibatch.memory)
        anyones = torch.stack([(shared + head(minibatch.memory)).softmax(dim=-1) for head in self.behaviour.heads])
        own = (beta1 * minibatch.outputs).log_softmax(dim=-1)
        bonus = beta2 * (own.exp() * (own - anyones.mean(dim=0).clamp(min=1e-30).log())).sum(dim=-1)

        steps = minibatch.acted.nonzero()
        of_q, of_p = self.errors(minibatch, steps)
        bonus[steps.unbind(dim=1)] += of_p - beta1 * of_q
        return beta * bonus * minibatch.acted

    def extra_loss(self, minibatch: Minibatch) -> torch.Tensor:
        private_size = minibatch.mean(self.behaviour.private(minibatch.memory).abs().mean(dim=-1))
        steps = minibatch.acted.nonzero()
        of_q, of_p = (
            errors.mean() for errors in self.errors(minibatch, steps[torch.randperm(len(steps))[:SAMPLES]])
        )
        for name, value in (("private_size", private_size), ("q_error", of_q), ("p_error", of_p)):
            self.log(name, value)
        return self.setup.config["l1_weight"] * private_size + of_q + of_p
