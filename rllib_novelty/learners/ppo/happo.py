"""HAPPO (Kuba et al., 2022): PPO in which the agents take their updates one after another, in a random order.

Each agent's advantage is multiplied by the probability ratios of those who have gone before it:

    M = A * product over earlier agents j of new_j(action_j | observation_j) / old_j(action_j | observation_j)

So it learns to answer the policies that its teammates now have, and not those that took the steps.
"""

import numpy as np
import torch

from novelty_envs.batched import RUNNING
from rllib_novelty.learners.ppo.learner import Lesson, PpoLearner
from rllib_novelty.seeding import Stream, generator


class HappoLearner(PpoLearner):
    """PPO with one agent's update after another's. It is `learner: happo`, and has the keys of `ppo`."""

    def _train(self, lesson: Lesson, module_ids: list[str]) -> None:
        factor = np.ones(lesson.batch["outcomes"].shape, np.float32)
        rng = generator(self.config.seed, Stream.TURNS, lesson.batch["env_steps"])
        for agent in rng.permutation(self.env.num_agents).tolist():
            team = [targets._replace(advantages=factor * targets.advantages) for targets in lesson.team]
            super()._train(lesson._replace(team=team), [self.module_ids[agent]])
            factor = factor * self._ratios(lesson, agent)

    @torch.no_grad()
    def _ratios(self, lesson: Lesson, agent: int) -> np.ndarray:
        """[time, env]: how much likelier its update has made each of its actions, or 1 where it took none."""
        batch, policy = lesson.batch, self.module_of(agent).policy
        (view,) = lesson.views[self.module_ids[agent]]["actor"].views
        outputs = view.predict(policy.actor, batch["actor_state"][agent], batch["endings"][agent] != RUNNING).before
        alive = batch["alive"][agent]
        taken = outputs[alive], view.masks[view.before[alive]], batch["steps"][agent].actions[alive]
        log_probs, _ = policy.distribution.evaluate(*map(self.tensor, taken))
        ratios = np.ones(alive.shape, np.float32)
        ratios[alive] = np.exp(log_probs.cpu().numpy() - batch["log_probs"][agent][alive])
        return ratios
