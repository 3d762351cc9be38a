"""The gradient of PPO's loss, worked out by hand, once for each distinct input.

The policy's loss is linear in the advantages, so those of equal inputs are summed for each action beforehand.
A *place* is one row of an actor's outputs, or one value among a critic's. Each place is one agent's.
"""

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
import torch

from rllib_novelty.algorithms.learner import Learner
from rllib_novelty.algorithms.ppo import PpoLearner
from rllib_novelty.data.minibatch import Minibatch
from rllib_novelty.fast import mlp
from rllib_novelty.fast.grouping import can_group, grouped
from rllib_novelty.fast.ppo_loss import METRICS, F, of_outputs, sort, sum_up, there_and_back
from rllib_novelty.models.distributions import Categorical, Gaussian, Independent

SERVED = Categorical, Gaussian, Independent  # and no subclass of them
OVERRIDABLE = "loss", "critic_values", "_evaluate", "_run", "_extra_loss"


class NetworkLoss:
    """One network's loss on one minibatch, made ready for all epochs."""

    def __init__(self, learner: PpoLearner, minibatch: Minibatch, module_id: str, name: str) -> None:
        module, agents = learner.modules[module_id], learner._members[module_id]
        inputs, is_actor = minibatch.inputs[name][module_id], name == "actor"
        self._network, self._grouped = getattr(module, name), grouped(inputs)
        self._memory, self._share = (
            minibatch.starts[name][agents, 0][: len(inputs.steps)],
            learner._shares[agents][0],
        )
        is_counted = minibatch.array("acted" if is_actor else f"{name}_fitted")[agents]
        counts = np.array([np.count_nonzero(steps) for steps in is_counted])
        kept = slice(None) if counts.sum() == is_counted.size else np.flatnonzero(is_counted)

        def samples(column: str) -> np.ndarray:
            own = minibatch.array(column)[agents]
            return own.reshape(is_counted.size, *own.shape[3:])[kept]

        places, size = self._places(len(counts))
        places = places.reshape(-1)[kept]
        order, bounds, owners = (
            np.empty(len(places), np.uint32),
            np.zeros(size + 2, np.uint32),
            np.zeros(size, np.uint32),
        )
        sort(places.view(np.uint32), counts, order, bounds, owners)
        self._weights, clip = (self._share / counts.clip(min=1)).astype(F), F(learner.config.ppo.clip)
        self._log_std = module.policy.distribution.log_std() if is_actor else None
        if is_actor:
            masks = np.zeros((size, learner.env.num_actions * learner.env.masked), bool)
            if masks.size:
                masks[places] = samples("masks")
            edges = np.cumsum([0, *module.policy.distribution.choices], dtype=np.uint32)
            terms = _terms((order, bounds[:-1], owners, self._weights), edges, samples)
            settings = clip, minibatch.entropy_coefs.numpy()[agents], np.empty((3, edges[-1]), F)
            self._fixed: tuple = (edges, masks, owners), terms, settings
        else:
            old_values, targets = np.zeros(size, F), samples(f"{name}_targets").take(order).astype(F, copy=False)
            old_values[places] = samples(f"{name}_values")
            self._fixed = bounds[:-1], owners, old_values, targets, clip, np.empty((2, len(targets)), F)

    def _places(self, num_agents: int) -> tuple[np.ndarray, int]:
        """Each step's, [agent, time, column], and how many there are. A memory gives each step an output."""
        rows, count = self._grouped.numbers, len(self._grouped.used)
        if self._memory.size:
            members, length, width = rows.shape
            rows = np.arange(count := rows.size, dtype=np.int32).reshape(length, members, width).swapaxes(0, 1)
        if len(rows) == num_agents:
            return np.ascontiguousarray(rows), count
        return rows * num_agents + np.arange(num_agents, dtype=np.int32)[:, None, None], count * num_agents

    def add_gradient(self, learns: np.ndarray) -> np.ndarray:
        """Of the loss of the members that learn, to the weights' `grad`. Returns the metrics [member, metric]."""
        if self._log_std is None:
            metrics = np.zeros((len(learns), 1))
            self._run((None, (*self._fixed, self._weights * learns, metrics)))
        else:
            log_std, metrics = self._log_std.detach().numpy(), np.zeros((len(learns), len(METRICS)))
            d_log_std = np.zeros(len(log_std))
            self._run(((*self._fixed, (log_std, np.exp(-log_std), d_log_std), metrics), None))
            if len(log_std):
                mlp.add_to_grad(self._log_std, torch.from_numpy(d_log_std.astype(F)))
        return metrics / self._share

    def _run(self, losses: tuple) -> None:
        """`losses` has the arguments of `policy_loss`, and those of `value_loss`. One of the two is None."""
        network, own = self._network, self._grouped
        if compiled := mlp.compiled_of(network):
            mlp.train(network, compiled, own.blocks, there_and_back, losses)
            return
        outputs = own.recur(network, self._memory)[0].flatten(0, 1) if self._memory.size else own.forward(network)
        gradient = np.empty(outputs.shape, F)
        of_outputs(outputs.detach().contiguous().numpy(), gradient, losses)
        outputs.backward(torch.from_numpy(gradient))


def _terms(in_order: tuple, edges: np.ndarray, samples: Callable[[str], np.ndarray]) -> tuple:
    """The terms of the policy's loss, as `policy_loss` takes them. `edges` are those of an action's choices."""
    actions = samples("actions")
    if actions.ndim == 1:
        chosen, reals = actions[:, None].astype(np.uint32), np.zeros((len(actions), 0), F)
    else:
        *one_hots, reals = np.split(actions, edges[1:], axis=1)
        chosen, reals = np.empty((len(actions), len(one_hots)), np.uint32), np.ascontiguousarray(reals)
        for number, one_hot in enumerate(one_hots):
            chosen[:, number] = edges[number] + one_hot.argmax(axis=1)
    sums, examples = np.zeros((len(actions), 4), F), np.empty(len(actions), np.uint32)
    newest, bounds = np.full(edges[-1] if actions.ndim == 1 else 0, -1), np.zeros(len(in_order[1]), np.uint32)
    advantages, old_log_probs = (np.ascontiguousarray(samples(name), F) for name in ("advantages", "old_log_probs"))
    sum_up(*in_order, chosen, advantages, old_log_probs, newest, sums, examples, bounds)
    return bounds, sums, examples, chosen, reals


_losses = WeakKeyDictionary[Minibatch, dict[tuple[str, str], NetworkLoss] | None]()  # None if it is not served


def _is_served(learner: PpoLearner, minibatch: Minibatch) -> bool:
    is_ours = all(
        getattr(getattr(learner, name), "__func__", None) is getattr(PpoLearner, name) for name in OVERRIDABLE
    )
    modules = [learner.modules[name] for name in learner.agents_of]
    return (
        is_ours
        and learner.device.type == "cpu"
        and all(type(module.policy.distribution) in SERVED for module in modules)
        and all(
            can_group(getattr(module, name), own) for module in modules for name, own in minibatch.starts.items()
        )
    )


def backward(
    learner: PpoLearner,
    minibatch: Minibatch,
    learns: dict[str, np.ndarray],
    is_last_epoch: bool,
    reference: Callable,
) -> None:
    """In place of `PpoLearner._backward`. A user's own terms still go through autograd."""
    if minibatch not in _losses:
        _losses[minibatch] = {} if _is_served(learner, minibatch) else None
    if (losses := _losses[minibatch]) is None:
        return reference(learner, minibatch, learns, is_last_epoch)
    metrics = {name: np.zeros((len(due), len(METRICS) if name == "actor" else 1)) for name, due in learns.items()}
    for name, due in learns.items():
        for module_id, agents in learner._members.items():
            if any(own := due[agents]):
                if (module_id, name) not in losses:
                    losses[module_id, name] = NetworkLoss(learner, minibatch, module_id, name)
                metrics[name][agents] = losses[module_id, name].add_gradient(own)
    of_actors = dict(zip(METRICS, metrics.pop("actor").T, strict=True))
    learner._log_losses(of_actors, {name: own[:, 0] for name, own in metrics.items()}, learns, is_last_epoch)
    if (is_subclasses := learner._overrides("extra_loss")) or learner._actor_loss:
        evaluate = PpoLearner._evaluate if is_subclasses else Learner._evaluate  # a function gets no `log_probs`
        loss = learner._extra_loss(evaluate(learner, minibatch.replace(learns=learns, is_last_epoch=is_last_epoch)))
        if getattr(loss, "requires_grad", False):
            loss.backward()
    return None
