"""Learning from kept wins again, after self-imitation (Oh et al., 2018). For each agent, over the kept steps:

    loss = mean(-weight * log pi(action | observation) + huber(V(observation) - return))

The actor's term keeps the actions that won in use. The critic's makes places that resemble a win look good, so that
PPO itself leads the team back there.
"""

from typing import NamedTuple

import numpy as np
import torch

from novelty_envs.batched import RUNNING
from rllib_novelty.bonuses.steps import Steps
from rllib_novelty.connectors.columns import Batch
from rllib_novelty.learners.ppo.kept_wins import Wins
from rllib_novelty.learners.ppo.loss import huber
from rllib_novelty.learners.ppo.networks import PpoNetworks
from rllib_novelty.policies.policy import Taken
from rllib_novelty.policies.views import GroupView


def as_batch(wins: Wins) -> Batch:
    """With an environment for each win, and the columns that the networks' views are made from."""
    team, columns = [], (wins.observations, wins.actions, wins.first)
    for agent in range(wins.first.shape[1]):
        seen, actions, first = (array[:, agent].swapaxes(0, 1).copy() for array in columns)
        rows = np.arange(first.size, dtype=np.int32).reshape(first.shape)
        team.append(Steps(seen.reshape(first.size, -1), rows, rows, actions, first, np.ones_like(first)))
    states = wins.states.swapaxes(0, 1)
    batch: Batch = {
        "steps": team,
        "state": states,
        "next_state": states,
        "outcomes": np.full(states.shape[:2], RUNNING),
    }
    return batch | {"latents": wins.latents.swapaxes(0, 1)} if wins.latents.size else batch


class _Kept(NamedTuple):
    """One agent's steps. All are [sample]."""

    weights: torch.Tensor
    critics_rows: torch.Tensor
    targets: torch.Tensor


class Imitation:
    """Some wins, made ready for the networks of one group of agents."""

    def __init__(
        self, wins: Wins, networks: PpoNetworks, views: dict[str, GroupView], later_values: dict[int, float]
    ) -> None:
        """`later_values` has, for each agent of the group, what is taken to follow a win that ends nothing."""
        self._networks, self._views = networks, views
        self._starts = [np.zeros((len(wins.weights), networks.policy.memory_size), np.float32)] * len(later_values)
        self._taken, self._kept = list[Taken](), list[_Kept]()
        for member, (agent, later) in enumerate(later_values.items()):
            actor, critic = views["actor"].views[member], views["critic"].views[member]
            weights = wins.weights[:, agent].T  # [time, win]
            counts = weights > 0
            rows, returns = actor.output_rows[counts], (wins.returns + later * wins.discounts)[:, agent].T[counts]
            taken = rows, actor.output_masks[rows], wins.actions[:, agent].swapaxes(0, 1)[counts]
            kept = weights[counts], critic.output_rows[counts], networks.outputs_of("critic", returns)
            self._taken.append(Taken(*(torch.from_numpy(array).to(networks.device) for array in taken)))
            self._kept.append(_Kept(*(torch.from_numpy(array).to(networks.device) for array in kept)))
        self.has_steps = any(len(kept.weights) for kept in self._kept)

    def loss(self) -> torch.Tensor:
        """As in PPO's own, shared weights get the sum over their agents."""
        evaluations = self._networks.policy.evaluate(self._views["actor"], self._starts, self._taken)
        values = self._views["critic"].outputs(self._networks.critic, self._starts)
        losses = [
            (-kept.weights * own.log_probs + huber(value[kept.critics_rows, 0], kept.targets)).mean()
            for kept, own, value in zip(self._kept, evaluations, values, strict=True)
            if len(kept.weights)
        ]
        return torch.stack(losses).sum()
