"""The Learner: every agent takes its PPO epochs on its own batch."""

from typing import Any

import numpy as np
import torch
from ray.rllib.core.learner.torch.torch_learner import TorchLearner

from rllib_novelty.algorithm import loss
from rllib_novelty.algorithm.module import ActorCritic
from rllib_novelty.bonuses.steps import State
from rllib_novelty.config.schema import Ppo
from rllib_novelty.connectors import columns
from rllib_novelty.connectors.columns import Batch
from rllib_novelty.networks.adam import Adam
from rllib_novelty.networks.mlp import log_softmax, masked

ADAM_EPSILON = 1e-5
LOSSES = "policy_loss", "value_loss", "entropy"


class Objective:
    """One agent's batch, summed up by row once, for all the epochs."""

    def __init__(self, module: ActorCritic, batch: Batch, agent: int, ppo: Ppo, grouped: bool = True) -> None:
        steps, values = batch[columns.STEPS][agent], batch[columns.VALUES][agent]
        self._actor_inputs, rows = module.inputs(batch, agent, "actor")
        self._critic_inputs = module.inputs(batch, agent, "critic")[0] if ppo.recurrent else self._actor_inputs
        self._masks = module.masks(steps)
        actions, advantages, targets = (
            column.ravel()
            for column in (steps.actions, batch[columns.ADVANTAGES][agent], batch[columns.VALUE_TARGETS][agent])
        )
        if not (trained := batch[columns.TRAINED][agent].ravel()).all():
            rows, actions, advantages, targets = (
                rows[trained],
                actions[trained],
                advantages[trained],
                targets[trained],
            )
        if not grouped and not ppo.recurrent:
            self._actor_inputs = self._critic_inputs = self._actor_inputs.take(rows)
            values, self._masks, rows = values[rows], self._masks[rows], np.arange(len(rows), dtype=np.int32)
        advantages = loss.normalised(np.maximum(advantages, 0) if ppo.optimistic else advantages)
        self._module, self._ppo = module, ppo
        self._advantages = loss.group(rows, actions, advantages, len(values), module.action_space.n)
        self._targets = loss.sort_by_row(rows, targets, len(values))
        self._old_values = values
        self._old_log_p: np.ndarray | None = None

    def backward(self) -> tuple[float, float, float]:
        """Put gradients on both networks, and return the policy loss, the value loss and the entropy."""
        logits, backward = self._module.actor(self._actor_inputs)
        log_p = log_softmax(masked(logits, self._masks))
        if self._old_log_p is None:  # the first epoch still has the weights that sampled the batch
            self._old_log_p = log_p
        ratios = np.exp(np.minimum(log_p - self._old_log_p, 50))  # bounded for actions that no sample took
        policy_loss, entropy, gradient = loss.policy_loss(
            log_p, np.exp(log_p), ratios, self._advantages, self._ppo.clip, self._ppo.entropy_coef
        )
        backward(gradient)

        values, backward = self._module.critic(self._critic_inputs)
        value_loss, gradient = loss.value_loss(values.ravel(), self._old_values, *self._targets, self._ppo.clip)
        backward(gradient)
        return policy_loss, value_loss, entropy


class IPPOLearner(TorchLearner):
    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        ppo: Ppo = self.config.trial.ppo
        for name in ("actor", "critic"):
            parameters = list(getattr(self.module[module_id], name).parameters())
            optimizer = Adam(parameters, lr=ppo.lr, epsilon=ADAM_EPSILON, max_norm=ppo.grad_clip)
            self.register_optimizer(
                module_id=module_id, optimizer_name=name, optimizer=optimizer, params=parameters
            )

    def update(self, batch: Batch | None = None, *, training_data: Any = None, **kwargs: Any) -> State:
        """Returns each agent's losses, as means over the epochs. RLlib's minibatch loop has no part in this."""
        batch, ppo = batch or training_data.batch, self.config.trial.ppo
        results: State = {}
        for agent in range(len(batch[columns.STEPS])):
            name = f"agent_{agent}"
            if not batch[columns.TRAINED][agent].any():
                results[name] = dict.fromkeys(LOSSES)
                continue
            objective = Objective(self.module[name], batch, agent, ppo, self.config.group_observations)
            optimizers = [optimizer for _, optimizer in self.get_optimizers_for_module(name)]
            losses = []
            for _ in range(ppo.epochs):
                losses.append(objective.backward())
                for optimizer in optimizers:
                    optimizer.step()
            means = np.mean(losses, axis=0).tolist()
            results[name] = dict(zip(LOSSES, means, strict=True))
        return results

    def compute_loss_for_module(self, **kwargs: Any) -> torch.Tensor:
        raise TypeError("only RLlib's minibatch loop asks for this; here the losses are `Objective`'s")

    def _optimizers_by_name(self) -> dict[str, Adam]:
        return {
            f"{module_id}_{name}": optimizer
            for module_id in list(self.module.keys())
            for name, optimizer in self.get_optimizers_for_module(module_id)
        }

    def _get_optimizer_state(self) -> State:
        return {name: optimizer.get_state() for name, optimizer in self._optimizers_by_name().items()}

    def _set_optimizer_state(self, state: State) -> None:
        for name, optimizer in self._optimizers_by_name().items():
            optimizer.set_state(state[name])

    def _check_registered_optimizer(self, optimizer: Any, params: Any) -> None:
        """RLlib would insist on a `torch.optim.Optimizer`: `Adam` says why it is not one."""
