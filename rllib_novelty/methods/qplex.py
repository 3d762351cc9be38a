"""QPLEX (Wang et al., 2021): a mixer that can represent every team value whose best action is each agent's best.

Each agent's value is split into that of its best action, V, and the advantage A <= 0 of the action that it took:

    team's Q = sum over agents of (w * V + b) + lambda * w * A

The weights w > 0 and the biases b depend on the state. lambda > 0 depends on the joint action too, which QMIX's
weights cannot. As in the authors' code, the advantages' term passes no gradient to the agents.
"""

import torch
from torch import nn

HIDDEN, HEADS = 64, 4


def network(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, HIDDEN), nn.ReLU(inplace=True), nn.Linear(HIDDEN, outputs))


class Qplex(nn.Module):
    def __init__(self, num_agents: int, state_size: int, num_actions: int) -> None:
        super().__init__()
        self.weights, self.biases = network(state_size, num_agents), network(state_size, num_agents)
        self.keys = nn.ModuleList(network(state_size, 1) for _ in range(HEADS))
        self.agents = nn.ModuleList(network(state_size, num_agents) for _ in range(HEADS))
        self.actions = nn.ModuleList(
            network(state_size + num_agents * num_actions, num_agents) for _ in range(HEADS)
        )

    def importance(self, state: torch.Tensor, joint_action: torch.Tensor) -> torch.Tensor:
        """lambda [n, agent], as a sum over attention heads."""
        both = torch.cat([state, joint_action], dim=1)
        heads = [
            (key(state).abs() + 1e-10) * agents(state).sigmoid() * actions(both).sigmoid()
            for key, agents, actions in zip(self.keys, self.agents, self.actions, strict=True)
        ]
        return torch.stack(heads).sum(dim=0)

    def forward(
        self,
        values: torch.Tensor,
        state: torch.Tensor,
        all_values: torch.Tensor,
        actions: torch.Tensor,
        masks: torch.Tensor,
    ) -> torch.Tensor:
        weights = self.weights(state).abs() + 1e-10
        advantages = weights * (values - all_values.masked_fill(~masks, -torch.inf).amax(dim=-1))
        joint_action = nn.functional.one_hot(actions, all_values.shape[-1]).flatten(1).float()
        correction = (self.importance(state, joint_action) - 1) * advantages.detach()
        return (weights * values + self.biases(state) + correction).sum(dim=1)
