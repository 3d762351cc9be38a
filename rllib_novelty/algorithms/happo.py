"""HAPPO (Kuba et al., 2022): PPO in which the agents take their updates one after another, in a random order.

Each agent's advantage is multiplied by the probability ratios of those who have gone before it:

    M = A * product over earlier agents j of new_j(action_j | observation_j) / old_j(action_j | observation_j)

So it learns to answer the policies that its teammates now have, and not those that took the steps.
"""

import numpy as np
import torch

from rllib_novelty.algorithms.ppo import PpoLearner
from rllib_novelty.data.minibatch import Minibatch
from rllib_novelty.seeding import Stream, generator


def _weighted(minibatch: Minibatch, factor: np.ndarray) -> Minibatch:
    """With its advantages multiplied by its part of the whole batch's `factor` [time, env]."""
    own = factor if minibatch.steps is None else factor.take(minibatch.steps)
    return minibatch.with_columns(advantages=own * minibatch.array("advantages"))


class HappoLearner(PpoLearner):
    """PPO with one agent's update after another's. It is `learner: happo`, and has the keys of `ppo`."""

    def _train(
        self,
        whole: Minibatch,
        minibatches: list[Minibatch],
        epochs: dict[str, np.ndarray],
        trajectories: Minibatch | None,
    ) -> None:
        team, factor = np.arange(self.env.num_agents), np.ones(whole.array("valid").shape, np.float32)
        for agent in generator(self.config.seed, Stream.TURNS, self._env_steps).permutation(team).tolist():
            own_epochs = {network: counts * (team == agent) for network, counts in epochs.items()}
            super()._train(whole, [_weighted(own, factor) for own in minibatches], own_epochs, trajectories)
            factor = factor * self._ratios(whole, agent)

    @torch.no_grad()
    def _ratios(self, whole: Minibatch, agent: int) -> np.ndarray:
        """[time, env]: how much likelier its update has made each of its actions, or 1 where it took none."""
        policy, own = self.module_of(agent).policy, slice(agent, agent + 1)
        outputs, _ = whole.inputs["actor"][self.module_ids[agent]].run(policy.actor, whole.starts["actor"][own, 0])
        log_probs, _ = policy.evaluate(outputs, whole.masks[own], whole.actions[own])
        return (log_probs - whole.old_log_probs[own]).masked_fill(~whole.acted[own], 0).exp()[0].cpu().numpy()
