"""A subclass's `extra_loss`, for the learners that train on each fresh batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from rllib_novelty.connectors.columns import Batch
from rllib_novelty.learners.learner import Learner
from rllib_novelty.learners.team_minibatch import TeamMinibatch, masks_of, scaled_observations, scaled_states
from rllib_novelty.policies.views import GroupView, Minibatch


class OwnLoss:
    """One batch's minibatches, made ready for all epochs. The actors take a pass of their own for this loss."""

    def __init__(
        self, learner: Learner, batch: Batch, views: dict[str, GroupView], dealt: Sequence[Minibatch], **more: Any
    ) -> None:
        """`views` are the actors', by module. `more` are more fields of a `TeamMinibatch`, [agent, time, env]."""
        shape, actions = batch["outcomes"].shape, np.stack([steps.actions for steps in batch["steps"]])
        of_agents = more | {
            "acted": batch["alive"],
            "masks": masks_of(batch, learner.env, "before"),
            "actions": actions if learner.env.continuous else actions.astype(np.int64),
            "rewards": batch["rewards"],
        }
        of_agents["observations"], of_agents["next_observations"] = scaled_observations(
            batch, learner.module_of(0).policy.layout
        )
        of_team = {
            "valid": np.broadcast_to(~batch["scouting"], shape),
            "first": batch["episode_length"] == 1,
            "latents": batch.get("latents", np.zeros((*shape, 0), np.float32)),
        }
        of_team["state"], of_team["next_state"] = scaled_states(batch, learner.config, learner.env)
        self._learner = learner
        self._fields = [
            {name: learner.tensor(minibatch.of(column)) for name, column in of_team.items()}
            | {name: learner.tensor(np.stack(list(map(minibatch.of, team)))) for name, team in of_agents.items()}
            for minibatch in dealt
        ]
        self._views = [{name: view.part(minibatch) for name, view in views.items()} for minibatch in dealt]
        self._starts = [[minibatch.start_of(states) for states in batch["chunk_states"]] for minibatch in dealt]

    def add_gradients(self, number: int, module_ids: Sequence[str]) -> None:
        """Of the loss on that minibatch, to the actors of those modules and to the subclass's own networks."""
        learner, fields, by_module = self._learner, self._fields[number], {}
        for name, agents in learner.agents_of.items():
            view, starts = self._views[number][name], [self._starts[number][agent] for agent in agents]
            with torch.set_grad_enabled(name in module_ids):
                by_module[name] = [
                    outputs.index_select(0, learner.tensor(own.output_rows.ravel())).view(*own.before.shape, -1)
                    for outputs, own in zip(
                        view.outputs(learner.modules[name].actor, starts), view.views, strict=True
                    )
                ]
        outputs = torch.stack(learner.by_agent(by_module))
        log_probs = self._log_probs(outputs, fields, module_ids) if "advantages" in fields else None
        loss = learner.checked_extra_loss(TeamMinibatch(**fields, outputs=outputs, log_probs=log_probs))
        if loss.requires_grad:
            loss.backward()

    def _log_probs(self, outputs: torch.Tensor, fields: dict[str, torch.Tensor], module_ids: Sequence[str]) -> Any:
        team = []
        for agent, own in enumerate(zip(outputs, fields["masks"], fields["actions"], strict=True)):
            distribution = self._learner.module_of(agent).policy.distribution
            with torch.set_grad_enabled(self._learner.module_ids[agent] in module_ids):
                team.append(distribution.evaluate(*(tensor.flatten(0, 1) for tensor in own))[0])
        return torch.stack(team).view(outputs.shape[:3])
