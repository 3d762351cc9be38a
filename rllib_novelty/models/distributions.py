"""From an actor's outputs to actions. All that depends on the kind of an action is here.

`outputs` are [n, num_actions]. So are `masks`, which have no columns where a task has none. One `Discrete` action
is a whole number. Any other is a vector of `num_actions` numbers: a one-hot for each choice, and then the reals,
for which the bounds of a `Box` lie at -1 and 1. A real stays as it was drawn, and only the environment clips it.
"""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn

from novelty_envs.batched import Description
from rllib_novelty.models.masks import MASKED, masked_logits

GREEDY = -1.0  # in place of a random number, it takes the likeliest action
FIRST_LOG_STD = -0.5  # of a real. One draw in ten then lies outside its bounds
LOG_ROOT_OF_TWO_PI = 0.5 * math.log(2 * math.pi)


class Distribution(Protocol):
    noise_shape: tuple[int, ...] = ()  # of the uniform random numbers that one action takes
    action_shape: tuple[int, ...] = ()
    choices: tuple[int, ...] = ()  # the number of options in each. Their logits come first among the outputs

    def log_std(self) -> torch.Tensor:
        """For each real."""
        return torch.zeros(0)

    def draw(self, outputs: np.ndarray, masks: np.ndarray, uniforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Actions, by inverting the distribution at `uniforms`, and their log-probabilities."""

    def evaluate(self, outputs: torch.Tensor, masks: torch.Tensor, actions: torch.Tensor) -> tuple[Any, Any]:
        """The log-probabilities of `actions` and the entropies, both [n] and with gradients."""

    def expected(self, outputs: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        """[n, num_actions]: the probability of each choice, and the mean of each real."""

    def masked(self, outputs: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        """The outputs, with -1e9 for a choice that is not allowed, and 0 for a real that the agent lacks."""

    def uniform_entropies(self, masks: np.ndarray) -> np.ndarray:
        """[n]: those of a policy that prefers no allowed action."""

    def for_rllib(self, outputs: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        """What RLlib's own class for such a distribution takes."""
        return self.masked(outputs, masks)


class Categorical(Distribution):
    """The outputs are logits."""

    def __init__(self, size: int) -> None:
        self.size, self.choices = size, (size,)

    def masked(self, outputs: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        return masked_logits(outputs, masks)

    def expected(self, outputs: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        return self.masked(outputs, masks).softmax(dim=-1)

    def draw(self, outputs: np.ndarray, masks: np.ndarray, uniforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chances = self.expected(torch.from_numpy(outputs), torch.from_numpy(masks)).numpy()
        passed = (uniforms[:, None] >= chances.cumsum(axis=1, dtype=float)).sum(axis=1)
        last_possible = self.size - 1 - (chances[:, ::-1] > 0).argmax(axis=1)  # rounding may leave a sum under 1
        actions = np.where(uniforms == GREEDY, chances.argmax(axis=1), np.minimum(passed, last_possible))
        return actions, np.log(chances[np.arange(len(actions)), actions])

    def evaluate(self, outputs: torch.Tensor, masks: torch.Tensor, actions: torch.Tensor) -> tuple[Any, Any]:
        log_p = self.masked(outputs, masks).log_softmax(dim=-1)
        return log_p.gather(1, actions.long()[:, None])[:, 0], -(log_p.exp() * log_p).sum(dim=-1)

    def uniform_entropies(self, masks: np.ndarray) -> np.ndarray:
        return np.log(masks.sum(axis=1).clip(min=1) if masks.size else np.full(len(masks), self.size))


class EpsilonGreedy(Categorical):
    """The outputs are action values. The best is taken, or with the chance `epsilon` any that is allowed."""

    def __init__(self, size: int, epsilon: float) -> None:
        super().__init__(size)
        self.epsilon = epsilon

    def expected(self, outputs: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        best = nn.functional.one_hot(self.masked(outputs, masks).argmax(dim=-1), self.size)
        return self.epsilon * super().expected(torch.zeros_like(outputs), masks) + (1 - self.epsilon) * best

    def evaluate(self, outputs: torch.Tensor, masks: torch.Tensor, actions: torch.Tensor) -> tuple[Any, Any]:
        return super().evaluate(self.for_rllib(outputs, masks), masks, actions)

    def for_rllib(self, outputs: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        return self.masked(self.expected(outputs, masks).log().clamp(min=float(MASKED)), masks)


class OneHot(Categorical):
    """One choice of an action that is a vector. An agent that is allowed none of it lacks that choice."""

    noise_shape = (1,)

    def draw(self, outputs: np.ndarray, masks: np.ndarray, uniforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (chosen, log_probs), has_it = super().draw(outputs, masks, uniforms[:, 0]), masks.any(axis=1)
        return np.eye(self.size, dtype=np.float32)[chosen] * np.c_[has_it], log_probs * has_it

    def evaluate(self, outputs: torch.Tensor, masks: torch.Tensor, actions: torch.Tensor) -> tuple[Any, Any]:
        (log_probs, entropies), has_it = super().evaluate(outputs, masks, actions.argmax(dim=1)), masks.any(dim=1)
        return log_probs * has_it, entropies * has_it


class Gaussian(Distribution):
    """Independent reals. The outputs are their means, and `log_std()` gives the logarithms of their deviations."""

    def __init__(self, size: int, log_std: Callable[[], torch.Tensor]) -> None:
        self.size, self.noise_shape, self.action_shape, self._log_std = size, (size,), (size,), log_std

    def log_std(self) -> torch.Tensor:
        return self._log_std()

    def masked(self, outputs: Any, masks: Any) -> Any:
        return outputs * masks if masks.shape[-1] else outputs

    expected = masked

    def draw(self, outputs: np.ndarray, masks: np.ndarray, uniforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_std = self._log_std().detach().numpy()
        quantiles = torch.from_numpy(np.where(uniforms > 0, uniforms, 0.5))  # the likeliest is the median
        normals = torch.special.ndtri(quantiles).float().numpy()
        log_probs = -0.5 * normals**2 - log_std - np.float32(LOG_ROOT_OF_TWO_PI)
        return self.masked(outputs + np.exp(log_std) * normals, masks), self.masked(log_probs, masks).sum(axis=1)

    def evaluate(self, outputs: torch.Tensor, masks: torch.Tensor, actions: torch.Tensor) -> tuple[Any, Any]:
        log_std = self._log_std()
        log_scale = self.masked((log_std + LOG_ROOT_OF_TWO_PI).expand_as(outputs), masks).sum(dim=1)
        squares = self.masked(((actions - outputs) * (-log_std).exp()).square(), masks).sum(dim=1)
        return -0.5 * squares - log_scale, log_scale + 0.5 * (masks.sum(dim=1) if masks.shape[-1] else self.size)

    def uniform_entropies(self, masks: np.ndarray) -> np.ndarray:
        return math.log(2) * (masks.sum(axis=1) if masks.size else np.full(len(masks), self.size))

    def for_rllib(self, outputs: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.masked(outputs, masks), self._log_std().expand_as(outputs)], dim=-1)


class Independent(Distribution):
    """Several side by side, as for a `MultiDiscrete`, or for a team with actions of several kinds."""

    def __init__(self, parts: list[OneHot | Gaussian]) -> None:
        self._parts, self.action_shape = parts, (sum(part.size for part in parts),)
        self.noise_shape = (sum(part.noise_shape[0] for part in parts),)
        self._columns = _slices([part.size for part in parts])
        self.choices = tuple(size for part in parts for size in part.choices)

    def log_std(self) -> torch.Tensor:
        return self._parts[-1].log_std()

    def _of_each(self, method: str, *arrays: Any) -> list[Any]:
        by_part = zip(self._parts, self._columns, strict=True)
        return [getattr(part, method)(*(array[..., columns] for array in arrays)) for part, columns in by_part]

    def draw(self, outputs: np.ndarray, masks: np.ndarray, uniforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        by_part = zip(
            self._parts, self._columns, _slices([part.noise_shape[0] for part in self._parts]), strict=True
        )
        drawn = [part.draw(outputs[:, own], masks[:, own], uniforms[:, numbers]) for part, own, numbers in by_part]
        return np.hstack([actions for actions, _ in drawn]), np.sum([log_probs for _, log_probs in drawn], axis=0)

    def evaluate(self, outputs: torch.Tensor, masks: torch.Tensor, actions: torch.Tensor) -> tuple[Any, Any]:
        log_probs, entropies = zip(*self._of_each("evaluate", outputs, masks, actions), strict=True)
        return sum(log_probs), sum(entropies)

    def expected(self, outputs: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        return torch.cat(self._of_each("expected", outputs, masks), dim=-1) * (masks != 0)

    def masked(self, outputs: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        return torch.cat(self._of_each("masked", outputs, masks), dim=-1)

    def for_rllib(self, outputs: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
        return torch.cat(self._of_each("for_rllib", outputs, masks), dim=-1)

    def uniform_entropies(self, masks: np.ndarray) -> np.ndarray:
        return np.sum(self._of_each("uniform_entropies", masks), axis=0)


def _slices(sizes: list[int]) -> list[slice]:
    return [slice(stop - size, stop) for size, stop in zip(sizes, np.cumsum(sizes).tolist(), strict=True)]


def distribution_for(env: Description, log_std: Callable[[], torch.Tensor]) -> Distribution:
    if not env.continuous:
        return Categorical(env.num_actions)
    if not env.choices:
        return Gaussian(env.num_reals, log_std)
    return Independent([*map(OneHot, env.choices), *([Gaussian(env.num_reals, log_std)] if env.num_reals else [])])
