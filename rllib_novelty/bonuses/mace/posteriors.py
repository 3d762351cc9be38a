"""One agent's `p(a | o, z_j)` for each teammate j: how likely its action was, in hindsight."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch

from novelty_envs.batched import Description
from rllib_novelty.bonuses.estimators.trained import LEARNING_RATE
from rllib_novelty.config.memory import MAX_STATE_BYTES
from rllib_novelty.data.numbering import distinct_rows, drop_unused
from rllib_novelty.data.steps import State, Steps
from rllib_novelty.models.adam import Adam
from rllib_novelty.models.distributions import FIRST_LOG_STD, distribution_for
from rllib_novelty.models.inputs import Inputs
from rllib_novelty.models.masks import log_softmax
from rllib_novelty.models.mlp import Mlp
from rllib_novelty.models.relu import HIDDEN

COUNTED_BATCHES, RETURN_BINS, LARGEST_RETURN = 10, 30, 90.0
FITTED_SAMPLES, RETURN_SCALE = 100_000, 0.5
# The reference takes its 40 steps on all 100,000 samples. benchmarks/posterior.py sets the two side by side.
FIT_STEPS, MINIBATCH = 40, 512


class Posterior(Protocol):
    def log_probabilities(self, steps: Steps, returns: np.ndarray) -> np.ndarray:
        """Take in the batch, then give `log p` of its actions. Like `returns`, it is [teammate, time, env]."""

    def get_state(self) -> State: ...

    def set_state(self, state: State) -> None: ...


def _remember(history: State, steps: Steps, returns: np.ndarray, acted: np.ndarray, limit: int) -> State:
    """The newest `limit` samples, this batch's last: `rows` of distinct `observations`, `actions`, `returns`."""
    samples = np.flatnonzero(acted)
    actions = steps.actions.reshape(acted.size, *steps.actions.shape[2:]).take(samples, axis=0).T
    new: State = {
        "rows": steps.before.take(samples),
        "actions": actions.astype(np.int16) if actions.ndim == 1 else actions,
    }
    new |= {"returns": returns.reshape(len(returns), -1).take(samples, axis=1)}
    old = history or {"observations": steps.observations[:0]} | {key: new[key][..., :0] for key in new}
    pooled = np.concatenate([old["observations"], steps.observations])
    kept, number = distinct_rows(pooled)
    old = old | {"rows": number.take(old["rows"])}
    new = new | {"rows": number[len(old["observations"]) :].take(new["rows"])}
    joined = {key: np.concatenate([old[key], new[key]], axis=-1)[..., -limit:] for key in new}
    joined["observations"], joined["rows"] = drop_unused(pooled[kept], joined["rows"])
    return joined


class CountedPosterior:
    """Counts over the last ten batches. Only samples are kept: a table over all observations would be huge.

    It serves GridWorld, where every agent acts at every step.
    """

    def __init__(self, num_actions: int) -> None:
        self._num_actions = num_actions
        self._history: State = {}

    def log_probabilities(self, steps: Steps, returns: np.ndarray) -> np.ndarray:
        size, bins = steps.actions.size, np.minimum(returns * (RETURN_BINS / LARGEST_RETURN), RETURN_BINS - 1)
        self._history = history = _remember(
            self._history, steps, bins.astype(np.uint8), steps.valid, COUNTED_BATCHES * size
        )
        # Rows of this batch keep their number; all others fall together in one more.
        rows = np.full(len(history["observations"]), len(steps.observations), np.int32)
        others = len(steps.observations)
        rows[history["rows"][-size:]] = steps.before.ravel()
        first_bin, logs = rows.take(history["rows"]) * RETURN_BINS, []
        for own_bins in history["returns"]:
            cases = first_bin + own_bins
            choices = cases * self._num_actions + history["actions"]
            counts = np.bincount(choices, minlength=(others + 1) * RETURN_BINS * self._num_actions).astype(
                np.float32
            )
            totals = counts.reshape(-1, self._num_actions) @ np.ones(self._num_actions, np.float32)
            logs.append(np.log(counts.take(choices[-size:]) / totals.take(cases[-size:])))
        return np.reshape(logs, returns.shape)

    def get_state(self) -> State:
        return self._history

    def set_state(self, state: State) -> None:
        self._history = state


class NeuralPosterior:
    """For each teammate, a network on `(o, z / 0.5)`, fitted to minibatches of the last 100,000 samples.

    It gives a distribution of the policy's kind. For a real number it gives the deviation too.
    """

    def __init__(self, env: Description, rng: Callable[..., np.random.Generator]) -> None:
        """`rng()` draws the weights, and `rng(n)` the minibatches of batch n."""
        self._env, self._rng, self._batches, weights = env, rng, 0, rng()
        sizes = len(env.scale) + 1, HIDDEN, env.num_actions + env.num_reals
        self._networks = [
            Mlp(*sizes, head_gain=0.01, layer_norm=True, rng=weights) for _ in range(env.num_agents - 1)
        ]
        # Long observations get a shorter history, which leaves half of the limit to the estimators.
        self._room = min(FITTED_SAMPLES, max(MAX_STATE_BYTES // (8 * env.num_agents * env.row_size), 1))
        self._optimizers = [Adam(network.parameters(), LEARNING_RATE) for network in self._networks]
        self._history: State = {}

    def log_probabilities(self, steps: Steps, returns: np.ndarray) -> np.ndarray:
        acted, rng = self._env.present(steps.observations).take(steps.before), self._rng(self._batches)
        self._history = history = _remember(self._history, steps, returns, acted, self._room)
        self._batches += 1
        for network, optimizer, past_returns in zip(
            self._networks, self._optimizers, history["returns"], strict=True
        ):
            for chosen in self._minibatches(rng, len(past_returns)) if len(past_returns) else ():
                rows = history["observations"][history["rows"][chosen]]
                outputs = self._outputs(network, rows, past_returns[chosen])
                outputs.backward(self._gradient(outputs.detach(), rows, history["actions"][..., chosen].T))
                optimizer.step()
        return self.predict(steps, returns)

    def _minibatches(self, rng: np.random.Generator, size: int) -> np.ndarray:
        return rng.integers(size, size=(FIT_STEPS, MINIBATCH))

    def _outputs(self, network: Mlp, rows: np.ndarray, returns: np.ndarray) -> torch.Tensor:
        inputs = np.column_stack([self._env.scaled(rows), returns / RETURN_SCALE]).astype(np.float32, copy=False)
        steps = np.arange(len(rows))[None, None]
        return Inputs(inputs, steps, steps < 0).run(network, np.zeros((1, len(rows), 0)))[0][0, 0]

    def _log_probs(self, outputs: torch.Tensor, rows: np.ndarray, actions: np.ndarray) -> torch.Tensor:
        """Under the same masks as the policy."""
        own, log_std = outputs.split([self._env.num_actions, self._env.num_reals], dim=1)
        distribution = distribution_for(self._env, lambda: FIRST_LOG_STD + log_std)
        return distribution.evaluate(own, torch.tensor(rows[:, self._env.mask_columns]), torch.tensor(actions))[0]

    def _gradient(self, outputs: torch.Tensor, rows: np.ndarray, actions: np.ndarray) -> torch.Tensor:
        """Of the mean of `-log p`. For logits that is p, less 1 at the action taken, and needs no autograd."""
        if self._env.continuous:
            return torch.autograd.grad(-self._log_probs(outputs.requires_grad_(), rows, actions).mean(), outputs)[0]
        gradient = np.exp(log_softmax(outputs.numpy(), rows[:, self._env.mask_columns]))
        gradient[actions, np.arange(len(rows))] -= 1
        return torch.from_numpy(gradient.T / len(rows))

    @torch.no_grad()
    def predict(self, steps: Steps, returns: np.ndarray) -> np.ndarray:
        rows = steps.observations[steps.before.ravel()]
        taken = steps.actions.reshape(len(rows), *steps.actions.shape[2:])
        logs = [
            self._log_probs(self._outputs(network, rows, teammate_returns.ravel()), rows, taken).numpy()
            for network, teammate_returns in zip(self._networks, returns, strict=True)
        ]
        return np.reshape(logs, returns.shape)

    def get_state(self) -> State:
        return {
            "batches": self._batches,
            "history": self._history,
            "weights": np.stack([network.flat.detach().numpy() for network in self._networks]),
            "optimizers": {str(index): optimizer.get_state() for index, optimizer in enumerate(self._optimizers)},
        }

    def set_state(self, state: State) -> None:
        self._batches, self._history = int(state["batches"]), state["history"]
        for index, (network, optimizer) in enumerate(zip(self._networks, self._optimizers, strict=True)):
            network.flat.detach().numpy()[:] = state["weights"][index]
            optimizer.set_state(state["optimizers"][str(index)])
