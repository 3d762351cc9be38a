"""PQN (Gallici et al., 2025): Q(lambda) on each fresh batch, with no replay buffer and no target network.

Its keys are in `pqn_config.py`.
"""

import numpy as np
import torch

from novelty_envs.batched import RUNNING, Description, terminates
from rllib_novelty.algorithms.q_learning import MIXER, QLearner, q_lambda
from rllib_novelty.config.schedules import value_at
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.data.batch import Batch
from rllib_novelty.data.minibatch import Minibatch
from rllib_novelty.data.steps import Losses, State
from rllib_novelty.models.masks import masked_logits

SIZE = 10.0  # of a unit of the task's rewards. Were it 1, a step of Adam would outweigh the gaps between actions
# Their unit is the first range seen. It grows only to keep the range within so many units, and so much in a batch,
# since each change leaves every value too high, and a team then stalls to keep those values.
WIDEST, MOST_GROWTH = 10.0, 1.02


class PqnLearner(QLearner):
    """It is `learner: pqn`."""

    def __init__(self, config: TrialConfig, env: Description) -> None:
        super().__init__(config, env)
        self._unit = 0.0  # of the task's rewards. It is 0 until the first reward
        if MIXER in self.modules and list(self.modules[MIXER].parameters()):
            self.optimizers[MIXER] = self._optimizer_for(MIXER, self.modules[MIXER])

    def update(self, batch: Batch) -> list[Losses]:
        whole = self._on_policy(batch)
        rewards = self._rewards(self._with_extra_rewards(batch, whole))
        minibatches = self._split(whole.with_columns(targets=self._targets(batch, whole, rewards)))
        for _ in range(self._keys.epochs):
            for minibatch in minibatches:
                self.loss(self._evaluate(minibatch)).backward()
                norms = self._step()
                self._log({"grad_norm": [float(norms[f"{name}_actor"]) for name in self.module_ids]})

        for module_id, inputs in whole.inputs["actor"].items():
            self._update_statistics(module_id, "actor", inputs.rows)
        shared = {"epsilon": value_at(self._keys.epsilon, self._env_steps), "bonus_weight": self._bonus_weight()}
        return [means | shared for means in self._means()]

    def loss(self, minibatch: Minibatch) -> torch.Tensor:
        """Half the mean squared error, for the team or else for each agent."""
        actions, has_mixer = minibatch.actions * minibatch.acted, MIXER in self.modules
        counted = minibatch.present.any(dim=0, keepdim=True) if has_mixer else minibatch.present
        estimates, values = self._mixed(self.modules, minibatch, actions)
        squares = ((estimates - minibatch.targets) * counted).square().mean(dim=(1, 2))
        self._log({"q_loss": squares, "q_mean": values.detach().mean(dim=(1, 2))})
        q_loss = 0.5 * (squares if has_mixer else self._tensor(self._shares) * squares).sum()
        return q_loss + self._extra_loss(minibatch)

    @torch.no_grad()
    def _targets(self, batch: Batch, whole: Minibatch, rewards: np.ndarray) -> np.ndarray:
        """[agent, time, env] without a mixer, and else [1, time, env] for the mean of the agents' rewards."""
        outputs = np.empty((*rewards.shape, self.env.num_actions), np.float32)
        for module_id, agents in self.agents_of.items():
            inputs, memory = whole.inputs["actor"][module_id], whole.starts["actor"][agents, 0]
            _, outputs[agents], _ = inputs.predict(self.modules[module_id].actor, memory)
        survived, has_terminated = np.stack([steps.valid for steps in batch["steps"]]), terminates(batch["endings"])
        later = whole.with_columns(
            outputs=outputs,
            present=~has_terminated,
            masks=whole.columns["next_masks"],
            state=whole.columns["next_state"],
        )
        best = masked_logits(later.outputs, later.masks).argmax(dim=-1) * self._tensor(survived)
        next_values = self._mixed(self.modules, later, best)[0].cpu().numpy()

        trace, gamma = self._keys.trace, self.config.common.gamma
        if MIXER not in self.modules:  # the dead choose nothing, so all their later rewards count
            return q_lambda(
                rewards, next_values, batch["endings"] != RUNNING, np.where(survived, trace, 1.0), gamma
            )
        ended = batch["outcomes"][None] != RUNNING
        next_values *= ~(ended & has_terminated.all(axis=0))
        return q_lambda(rewards.mean(axis=0, keepdims=True), next_values, ended, trace, gamma)

    def _rewards(self, batch: Batch) -> np.ndarray:
        """With `pqn.bonus_weight`, the task's reward and the bonus each get a unit that suits a network."""
        if self._keys.bonus_weight is None:  # the rewards have the bonus in them
            return batch["rewards"]
        self._history.add_batch(batch)
        span = float(self._history.spans.max())
        self._unit = min(max(self._unit, span / WIDEST), MOST_GROWTH * self._unit) or span
        rewards = batch["rewards"] / self._unit if self._unit else np.zeros_like(batch["rewards"])
        if discounted_bonus := "bonus_rewards" in batch and self._discounted_bonus(batch):
            rewards = rewards + self._bonus_weight() / discounted_bonus * batch["bonus_rewards"]
        return SIZE * rewards

    def _discounted_bonus(self, batch: Batch) -> float:
        """Of an episode, at this batch's mean size of a bonus and length of an episode."""
        gamma, ended = self.config.common.gamma, batch["outcomes"] != RUNNING
        length = float(batch["episode_length"][ended].mean() if ended.any() else batch["episode_length"].max())
        steps = length if gamma == 1 else (1 - gamma**length) / (1 - gamma)
        return steps * float(np.abs(batch["bonus_rewards"]).mean())

    def get_state(self) -> State:
        return super().get_state() | {"rewards": self._history.get_state() | {"unit": self._unit}}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._history.set_state(state["rewards"])
        self._unit = float(state["rewards"]["unit"])
