"""From one group's part of a minibatch to the gradients of its networks, by `ppo_loss` and autograd."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import tree

from rllib_novelty.learners.ppo import loss
from rllib_novelty.learners.ppo.loss import Samples
from rllib_novelty.learners.ppo.networks import PpoNetworks
from rllib_novelty.policies.policy import Taken
from rllib_novelty.policies.views import GroupView

Metrics = dict[str, Any]
# From a network's outputs to the gradient of some loss with respect to them, and to the metrics that are logged.
Objective = Callable[[torch.Tensor], tuple[torch.Tensor, Metrics]]


class Part(NamedTuple):
    """One group's part of a minibatch. Every list has an entry for each of its agents."""

    networks: PpoNetworks
    views: dict[str, GroupView]  # by network: "actor", "critic" or "bonus_critic"
    starts: dict[str, list[np.ndarray]]  # by network: the memory as each chunk began
    samples: list[Samples]  # as arrays
    rows: list[dict[str, np.ndarray]]  # by network: where each sample stands in its outputs
    extras: list[Objective]  # empty without `ppo.extra_loss`


class Gradients:
    """It is made once for a part, and used in every epoch."""

    def __init__(self, part: Part, clip: float) -> None:
        def on_the_device(value: Any) -> Any:
            return torch.from_numpy(value).to(part.networks.device) if isinstance(value, np.ndarray) else value

        self._part, self._clip = part, clip
        self._samples, self._rows = tree.map_structure(on_the_device, (part.samples, part.rows))
        self._taken = [
            Taken(rows["actor"], on_the_device(view.output_masks[given["actor"]]), samples.actions)
            for view, given, rows, samples in zip(
                part.views["actor"].views, part.rows, self._rows, self._samples, strict=True
            )
        ]

    def add(self, due: Sequence[Sequence[str]], with_drift: bool) -> list[Metrics]:
        """Adds to the weights' `grad`. `due` has the networks that train on each agent's samples in this epoch.

        Shared weights get the sum of their agents' gradients.
        """
        networks, views, starts, _, _, extras = self._part
        evaluations = networks.policy.evaluate(views["actor"], starts["actor"], self._taken)
        outputs = {
            name: views[name].outputs(critic, starts[name])
            for name, critic in networks.critics.items()
            if any(name in own for own in due)
        }
        losses, logged = [], [Metrics() for _ in due]
        for member in (member for member, own in enumerate(due) if own):
            samples, (log_probs, entropies, actors_outputs) = self._samples[member], evaluations[member]
            values = {
                name: outputs[name][member][:, 0].index_select(0, self._rows[member][name])
                for name in outputs
                if name in due[member]
            }
            total, metrics = loss.ppo_loss(samples, log_probs, entropies, values, self._clip)
            metrics |= loss.drift(samples, log_probs, self._clip) if with_drift else {}
            if extras:
                gradient, extra_metrics = extras[member](actors_outputs)
                total, metrics = total + (actors_outputs * gradient).sum(), metrics | extra_metrics
            losses.append(total)
            logged[member] = {name: value.detach() for name, value in metrics.items()}
        torch.autograd.backward(losses)
        return logged
