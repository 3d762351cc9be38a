"""`ppo.extra_loss`: a user's function of one agent's steps, as a term of PPO's loss."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from novelty_envs import user_code
from novelty_envs.documents import InputError
from rllib_novelty.algorithms.learner import Learner, one_number
from rllib_novelty.data.minibatch import Minibatch
from rllib_novelty.models.inputs import Inputs, run_network


@dataclass(frozen=True)
class ActorMinibatch:
    """The steps of a minibatch in which one agent acted."""

    agent: int
    observations: torch.Tensor  #: [n, size], as the networks take them, but without the agent's index
    actions: torch.Tensor  #: [n], or [n, action] unless they are `Discrete`
    logits: torch.Tensor  # [n, action], of the agent's actor as it is now, with gradients. A masked action has -1e9
    actors: Sequence[Callable[[torch.Tensor], torch.Tensor]]  #: each agent's. Only this one's has gradients
    config: dict[str, Any]  #: `estimator_config`


def _acted(minibatch: Minibatch, agent: int, tensor: torch.Tensor) -> torch.Tensor:
    """From [time, column, ...] to a copy [n, ...] of the steps in which that agent acted."""
    return tensor.flatten(0, 1).clone() if minibatch.array("acted")[agent].all() else tensor[minibatch.acted[agent]]


class ActorLoss:
    def __init__(self, learner: Learner) -> None:
        config, self._learner = learner.config, learner
        self._reference, self._config = str(config.ppo.extra_loss), copy.deepcopy(config.estimator_config)
        self._function = user_code.load(self._reference, config.sources)

    def __call__(self, minibatch: Minibatch) -> Any:
        """The sum of the terms of the agents that learn from this minibatch, each with its share."""
        learner, terms, logged = self._learner, [], np.zeros(len(minibatch.outputs))
        for agent in np.flatnonzero(minibatch.learns["actor"]).tolist():
            own = minibatch.observations[agent], minibatch.actions[agent], minibatch.outputs[agent]
            observations, actions, outputs = (_acted(minibatch, agent, tensor) for tensor in own)
            logits = self._masked(minibatch, agent, outputs)
            actors = [partial(self._actor, minibatch, agent, observations, other) for other in range(len(logged))]
            with user_code.blamed(self._reference):
                given = ActorMinibatch(agent, observations, actions, logits, actors, self._config)
                loss = one_number(self._function(given), "it")
            terms.append(float(learner._shares[agent]) * loss)
            logged[agent] = float(loss.detach())
        learner._log({"extra_loss": logged}, minibatch.learns["actor"])
        return sum(terms)

    def _actor(
        self, minibatch: Minibatch, agent: int, own: torch.Tensor, other: int, observations: torch.Tensor
    ) -> torch.Tensor:
        """The logits of `other`. As many observations as the agent's `own` are taken for its steps, in order."""
        learner, acted = self._learner, minibatch.acted[agent]
        policy, module_id = learner.module_of(other).policy, learner.module_ids[agent]
        inputs, member = minibatch.inputs["actor"][module_id], [learner.agents_of[module_id].index(agent)]
        layout, first, memory = policy.layout, inputs.first[member], minibatch.starts["actor"][[other], 0]
        with torch.set_grad_enabled(other == agent and torch.is_grad_enabled()):
            if observations is own and not own._version:  # they are still the minibatch's inputs
                rows = layout.joined([layout.without_index(inputs.rows)], other) if layout.indices else inputs.rows
                outputs = _acted(
                    minibatch, agent, Inputs(rows, inputs.steps[member], first).run(policy.actor, memory)[0][0]
                )
            elif not policy.memory_size:
                outputs = policy.actor(layout.of_tensors(observations, other))
            elif len(observations) == len(own):
                steps = minibatch.observations[agent].index_put((acted,), observations).flatten(0, 1)
                steps = layout.of_tensors(steps, other).view(1, *acted.shape, -1)
                outputs = run_network(policy.actor, steps, first, memory)[0][0][acted]
            else:
                raise InputError("with a memory, an actor takes an observation for each of the minibatch's steps")
            return self._masked(minibatch, agent, outputs)

    def _masked(self, minibatch: Minibatch, agent: int, outputs: torch.Tensor) -> torch.Tensor:
        """Under the agent's masks, if there is an output for each of its steps."""
        if outputs.requires_grad:
            outputs.register_hook(self._refuse_unless_finite)
        if not self._learner.env.masked or len(outputs) != minibatch.array("acted")[agent].sum():
            return outputs
        masks = _acted(minibatch, agent, minibatch.masks[agent])
        return self._learner.module_of(agent).policy.distribution.masked(outputs, masks)

    def _refuse_unless_finite(self, gradient: torch.Tensor) -> None:
        if not gradient.sum().isfinite():
            raise InputError(
                f"{self._reference}: its gradient is not finite. A masked action has the probability 0"
            )
