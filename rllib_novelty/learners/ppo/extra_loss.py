"""`ppo.extra_loss`: a user's torch term on an actor's loss.

The user's function sees single samples. The networks still run once for each distinct observation, unless it hands
them observations of its own making.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from novelty_envs import user_code
from novelty_envs.documents import InputError
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.columns import Batch
from rllib_novelty.learners.ppo.gradients import Objective
from rllib_novelty.policies.policy import Policy
from rllib_novelty.policies.views import Minibatch, View


@dataclass(frozen=True)
class ActorMinibatch:
    """The steps of a minibatch in which one agent acted."""

    agent: int
    observations: torch.Tensor  #: [n, size], as the networks take them, but without the agent's index
    actions: torch.Tensor  #: [n], or [n, action] unless they are `Discrete`
    logits: torch.Tensor  # [n, action], of the agent's actor as it is now, with gradients. A masked action has -1e9
    actors: Sequence[Callable[[torch.Tensor], torch.Tensor]]  #: each agent's. Only this one's has gradients
    config: dict[str, Any]  #: `estimator_config`


class _Samples:
    """One agent's part of a minibatch, made ready once for all epochs."""

    def __init__(self, loss: "ExtraLoss", batch: Batch, agent: int, minibatch: Minibatch, view: View) -> None:
        self._loss, self._agent, self._view = loss, agent, view
        self._acted = minibatch.of(batch["alive"][agent])
        self._starts = [minibatch.start_of(states) for states in batch["chunk_states"]]
        self._policy = loss.policies[agent]
        self._encoded = self._policy.layout.without_index(view.inputs.rows)
        self._inputs_for: dict[int, torch.Tensor] = {agent: view.inputs.tensor_for(self._policy.actor)}
        self._output_rows = self._tensor(view.output_rows[self._acted]).long()
        self._masks = self._tensor(view.output_masks[view.output_rows[self._acted]])
        self.actions = self._tensor(minibatch.of(batch["steps"][agent].actions)[self._acted])
        self.actions = self.actions if self.actions.is_floating_point() else self.actions.long()

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self._loss.device)

    @cached_property
    def observations(self) -> torch.Tensor:
        return self._tensor(self._encoded[self._view.before[self._acted]])

    def logits_from(self, outputs: torch.Tensor) -> torch.Tensor:
        return self._policy.distribution.masked(outputs.index_select(0, self._output_rows), self._masks)

    def actor(self, other: int, observations: torch.Tensor) -> torch.Tensor:
        """As many observations as the minibatch has are taken for its steps: under their masks, in their order."""
        layout, view = self._policy.layout, self._view
        with torch.set_grad_enabled(other == self._agent and torch.is_grad_enabled()):
            if observations is self.observations and not observations._version:
                if other not in self._inputs_for:
                    self._inputs_for[other] = self._tensor(layout.joined([self._encoded], other))
                return self.logits_from(self._run(other, self._inputs_for[other], view.before))
            inputs = layout.with_index(observations, other)
            if len(observations) == len(self.actions) and view.is_recurrent:
                rows = (self._acted.cumsum(dtype=np.int32) - 1).clip(min=0).reshape(self._acted.shape)
                return self.logits_from(self._run(other, inputs, rows))
            if view.is_recurrent:
                raise InputError("with a memory, an actor takes an observation for each of the minibatch's steps")
            outputs = self._run(other, inputs, view.before)
            return (
                self._policy.distribution.masked(outputs, self._masks)
                if len(outputs) == len(self.actions)
                else outputs
            )

    def _run(self, agent: int, inputs: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        return self._loss.policies[agent].replay(inputs, rows, self._view.first, self._starts[agent])


class ExtraLoss:
    def __init__(self, config: TrialConfig, policies: Sequence[Policy], device: torch.device) -> None:
        self.policies, self.device = policies, device
        self._reference, self._config = str(config.ppo.extra_loss), copy.deepcopy(config.estimator_config)
        self._function = user_code.load(self._reference, config.sources)

    def objective(self, batch: Batch, agent: int, minibatch: Minibatch, view: View) -> Objective:
        """What the function gets from `actors[agent]` adds its gradient to the weights directly."""
        samples = _Samples(self, batch, agent, minibatch, view)
        actors = [partial(samples.actor, other) for other in range(len(self.policies))]

        def objective(outputs: torch.Tensor) -> tuple[torch.Tensor, dict[str, Any]]:
            outputs = outputs.detach().requires_grad_()
            logits = samples.logits_from(outputs)
            given = ActorMinibatch(agent, samples.observations, samples.actions, logits, actors, self._config)
            with user_code.blamed(self._reference):
                loss = self._function(given)
                if not isinstance(loss, torch.Tensor) or loss.numel() != 1:
                    got = f"shape {tuple(loss.shape)}" if isinstance(loss, torch.Tensor) else type(loss).__name__
                    raise InputError(f"should return a tensor that holds one number, and returned {got}")
                if loss.requires_grad:
                    loss.backward()
                gradient = torch.zeros_like(outputs) if outputs.grad is None else outputs.grad
                actor = self.policies[agent].actor
                direct = [weights.grad for weights in actor.parameters() if weights.grad is not None]
                for what, tensors in (("value", [loss]), ("gradient", [gradient, *direct])):
                    if not all(tensor.sum().isfinite() for tensor in tensors):
                        raise InputError(f"its {what} is not finite. A masked action has the probability 0")
            return gradient, {"extra_loss": loss.detach()}

        return objective
