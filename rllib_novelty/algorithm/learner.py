"""The Learner: each set of weights takes its PPO epochs on the batches of the agents that use it."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from ray.rllib.core.learner.torch.torch_learner import TorchLearner

from rllib_novelty.algorithm.module import ActorCritic
from rllib_novelty.algorithm.objectives import PolicyData, ValueData, policy_objective, value_objective
from rllib_novelty.config.schedules import value_at
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors import columns
from rllib_novelty.connectors.columns import Batch
from rllib_novelty.networks.adam import Adam

ADAM_EPSILON = 1e-5


def policy_data(module: ActorCritic, batch: Batch, agent: int) -> PolicyData:
    """Normalises the agent's advantages, and sums them for each row, action and sign."""
    view, trained = module.view(batch, agent, "actor"), batch[columns.TRAINED][agent].ravel()
    samples = (
        view.before.ravel(),
        batch[columns.STEPS][agent].actions.ravel(),
        batch[columns.ADVANTAGES][agent].ravel(),
    )
    rows, actions, advantages = samples if trained.all() else (column[trained] for column in samples)
    if module.trial.ppo.optimistic:
        advantages = np.maximum(advantages, 0)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-5)
    masks, shape = module.masks(batch, agent), (view.num_rows, int(module.action_space.n), 2)
    places = (rows * shape[1] + actions) * 2 + (advantages < 0)
    sums = np.bincount(places, advantages, minlength=np.prod(shape)).reshape(shape) / len(rows)
    shares = np.bincount(rows, minlength=view.num_rows) / len(rows)
    return PolicyData(view.inputs, masks, shares, sums[..., 0].copy(), sums[..., 1].copy())


def value_data(module: ActorCritic, batch: Batch, agent: int, critic: str) -> ValueData:
    view, estimate = module.view(batch, agent, critic), batch[columns.ESTIMATES][critic][agent]
    samples, fitted = (view.before.ravel(), estimate.targets.ravel()), estimate.fitted.ravel()
    rows, targets = samples if fitted.all() else (column[fitted] for column in samples)
    old_values = estimate.values
    if critic in module.value_scales:
        old_values, targets = map(module.value_scales[critic].outputs_of, (old_values, targets))
    return ValueData(view.inputs, old_values, rows, targets)


def objectives(module: ActorCritic, batch: Batch, agent: int) -> list[Any]:
    """The actor's, then each critic's."""
    ppo = module.trial.ppo
    entropy_coef = value_at(ppo.entropy_coef, batch[columns.ENV_STEPS])
    found = [policy_objective(module.actor, policy_data(module, batch, agent), ppo.clip, entropy_coef)]
    for critic, loss_name in module.critics.items():
        data = value_data(module, batch, agent, critic)
        found.append(value_objective(getattr(module, critic), data, ppo.clip, loss_name))
    return found


class IPPOLearner(TorchLearner):
    def configure_optimizers(self) -> None:
        """One for each network. RLlib is not told of them, since it would insist on `torch.optim`'s."""
        ppo = self.config.trial.ppo
        self.optimizers = {
            f"{module_id}_{name}": Adam(getattr(module, name).parameters(), 0.0, ADAM_EPSILON, ppo.grad_clip)
            for module_id, module in self.module.items()
            for name in ("actor", *module.critics)
        }

    def update(
        self, batch: Batch | None = None, *, training_data: Any = None, **kwargs: Any
    ) -> list[dict[str, Any]]:
        """Returns each agent's losses, as means over the epochs. RLlib's minibatch loop has no part in this."""
        batch, trial = batch or training_data.batch, self.config.trial
        results: list[dict[str, Any]] = []
        users = defaultdict(list)  # of each set of weights
        for agent, trained in enumerate(batch[columns.TRAINED]):
            module_id = trial.module_id(agent)
            results.append(dict.fromkeys(("policy_loss", *self.module[module_id].critics.values(), "entropy")))
            if trained.any():
                users[module_id].append(agent)
        for module_id, agents in users.items():
            for agent, losses in self._train(trial, module_id, agents, batch).items():
                results[agent].update(losses)
        return results

    def _train(
        self, trial: TrialConfig, module_id: str, agents: list[int], batch: Batch
    ) -> dict[int, dict[str, float]]:
        """Shared weights get the sum of their agents' gradients."""
        module = self.module[module_id]
        optimizers = [self.optimizers[f"{module_id}_{name}"] for name in ("actor", *module.critics)]
        for critic, scale in module.value_scales.items():
            estimates = [batch[columns.ESTIMATES][critic][agent] for agent in agents]
            scale.update(np.concatenate([own.targets[own.fitted] for own in estimates]), getattr(module, critic))
        team = [(agent, objective) for agent in agents for objective in objectives(module, batch, agent)]
        totals: dict[int, dict[str, Any]] = {agent: defaultdict(float) for agent in agents}
        for _ in range(trial.ppo.epochs):
            for agent, objective in team:
                for name, value in objective.backward().items():
                    totals[agent][name] += value
            for optimizer in optimizers:
                optimizer.step(value_at(trial.ppo.lr, batch[columns.ENV_STEPS]))
        return {
            agent: {name: float(total) / trial.ppo.epochs for name, total in own.items()}
            for agent, own in totals.items()
        }

    def compute_loss_for_module(self, **kwargs: Any) -> torch.Tensor:
        raise TypeError("only RLlib's minibatch loop asks for this; here the losses are those of `objectives`")
