"""The fast twin of `gradients.py`, and the choice between the two.

The policy's loss is linear in the advantages, so those of equal observations are summed for each action beforehand.
The kernels then work out the gradient by hand, once for each distinct observation.
"""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import tree

from rllib_novelty import fast_path
from rllib_novelty.learners.ppo import loss
from rllib_novelty.learners.ppo.gradients import Gradients, Metrics, Part
from rllib_novelty.learners.ppo.loss import Samples
from rllib_novelty.learners.ppo.networks import PpoNetworks
from rllib_novelty.policies.distributions import Categorical, Distribution, Gaussian, Independent, OneHot

log = logging.getLogger(__name__)
SERVED = Categorical, Gaussian, Independent  # and no subclass of them


class FastGradients:
    def __init__(self, kernels: Any, part: Part, clip: float) -> None:
        views, actor = part.views, part.views["actor"]
        places = {
            name: [own.take(rows[name]) for own, rows in zip(view.places, part.rows, strict=True)]
            for name, view in views.items()
        }
        sizes = {name: sum(map(len, view.places)) for name, view in views.items()}
        masks = np.empty((sizes["actor"], actor.views[0].masks.shape[1]), bool)
        for own, view in zip(actor.places, actor.views, strict=True) if masks.size else ():
            masks[own] = view.output_masks
        self._part = part
        self._objectives = kernels.Objectives(
            part.samples, places, sizes, masks, part.networks.policy.distribution, clip
        )

    def add(self, due: Sequence[Sequence[str]], with_drift: bool) -> list[Metrics]:
        part, objectives, logged = self._part, self._objectives, [Metrics() for _ in due]
        for name, view in part.views.items():
            network, is_due = getattr(part.networks, name), np.array([name in own for own in due])
            if not is_due.any():
                continue
            has_extras = name == "actor" and any(part.extras)
            if objectives.can_train(network) and not has_extras:
                objectives.train(name, network, view.inputs, is_due)
            else:
                outputs, backward = view.run_whole(network, part.starts[name])
                gradient = objectives.of_outputs(name, outputs, is_due)
                for member in np.flatnonzero(is_due) if has_extras else ():
                    own = torch.from_numpy(view.places[member])
                    extra_gradient, metrics = part.extras[member](outputs.index_select(0, own))
                    gradient.index_add_(0, own, extra_gradient)
                    logged[member] |= metrics
                backward(gradient)
            for metrics, found, counts in zip(logged, objectives.metrics(name, with_drift), is_due, strict=True):
                metrics |= found if counts else {}
        return logged


def _made_up_samples(policy: Distribution, size: int, clip: float) -> tuple[Samples, np.ndarray, np.ndarray, dict]:
    """Of all the loss's cases. Then their rows, each row's mask, and by network its outputs after some training."""
    rng, num_rows, count, critics = np.random.default_rng(0), 64, 512, ("critic", "bonus_critic")
    masks, rows = rng.random((num_rows, size)) < 0.7, rng.integers(num_rows, size=count, dtype=np.int32)
    masks[:, 0] = True
    old = {name: rng.standard_normal((num_rows, 1), np.float32) for name in critics}
    old["actor"] = rng.standard_normal((num_rows, size), np.float32)
    outputs = {name: own + rng.standard_normal(own.shape, np.float32) * clip * 2 for name, own in old.items()}
    actions, log_probs = policy.draw(old["actor"][rows], masks[rows], rng.random((count, *policy.noise_shape)))
    advantages, targets = (rng.standard_normal(count, np.float32) * scale for scale in (3, loss.HUBER_DELTA))
    old_values = {name: old[name][rows, 0] for name in critics}
    return (
        Samples(actions, log_probs, advantages, old_values, dict.fromkeys(critics, targets), 0.1),
        rows,
        masks,
        outputs,
    )


def kernels_follow_the_loss(kernels: Any, clip: float) -> bool:
    """Whether they give the gradients and the metrics of `ppo_loss`, for each kind of action."""
    log_std = torch.tensor([-0.3, 0.2], requires_grad=True)
    mixed = Independent([OneHot(3), OneHot(2), Gaussian(2, lambda: log_std)])
    return _agree(kernels, Categorical(4), 4, clip) and _agree(kernels, mixed, 7, clip)


def _agree(kernels: Any, policy: Distribution, size: int, clip: float) -> bool:
    samples, rows, masks, arrays = _made_up_samples(policy, size, clip)
    outputs = {name: torch.from_numpy(own) for name, own in arrays.items()}
    deviations = [policy.log_std()] if len(policy.log_std()) else []

    places, sizes = {name: [rows] for name in arrays}, dict.fromkeys(arrays, len(masks))
    objectives = kernels.Objectives([samples], places, sizes, masks, policy, clip)
    gradients = [objectives.of_outputs(name, own, np.ones(1, bool)) for name, own in outputs.items()]
    metrics = {metric: value for name in outputs for metric, value in objectives.metrics(name, False)[0].items()}
    fast = [*gradients, *(log_std.grad for log_std in deviations)], metrics

    given = tree.map_structure(lambda value: torch.as_tensor(value) if np.ndim(value) else value, samples)
    by_sample = {name: own.requires_grad_()[rows] for name, own in outputs.items()}
    evaluation = policy.evaluate(by_sample.pop("actor"), torch.tensor(masks[rows]), given.actions)
    total, logged = loss.ppo_loss(given, *evaluation, {name: own[:, 0] for name, own in by_sample.items()}, clip)
    plain = list(torch.autograd.grad(total, [*outputs.values(), *deviations], materialize_grads=True)), logged
    return fast[1].keys() == logged.keys() and all(
        torch.allclose(torch.as_tensor(one, dtype=torch.float32), other, rtol=1e-4, atol=1e-6)
        for one, other in zip(tree.flatten(fast), tree.flatten(plain), strict=True)
    )


def gradients_for(networks: PpoNetworks, clip: float) -> Callable[[Part], Gradients | FastGradients]:
    """The fast way, where the kernels can serve and do what `ppo_loss` says."""
    is_served = type(networks.policy.distribution) in SERVED and networks.device.type == "cpu"
    if is_served and (kernels := fast_path.kernels_of("ppo_loss")):
        if kernels_follow_the_loss(kernels, clip):
            return partial(FastGradients, kernels, clip=clip)
        log.warning("ppo_loss has been changed, so it runs in place of its kernels, which is slower.")
    return partial(Gradients, clip=clip)
