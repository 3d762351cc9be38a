"""Episodic novelty from a classifier of what lies a few steps apart (after Savinov et al., 2019)."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from novelty_envs.compiling import compiled
from rllib_novelty.bonuses.estimators.embedding import build_encoder
from rllib_novelty.bonuses.estimators.memory import EpisodeMemory, Recall
from rllib_novelty.bonuses.estimators.trained import EMBEDDING_SIZE, Scale, Trainer
from rllib_novelty.bonuses.setup import EstimatorSetup
from rllib_novelty.config.limits import FAR_STEPS, NEAR_STEPS
from rllib_novelty.data.steps import Losses, State, Steps
from rllib_novelty.models.pairs import PairNetwork

PAIRS = 2048  # of each kind, in a batch
QUANTILE = 0.9


class Reachability:
    """1 minus the 90th percentile, over the memory, of the chance that it lies within five steps."""

    def __init__(
        self, scale: Scale, size: int, window: int | None, rng: Callable[..., np.random.Generator]
    ) -> None:
        """`rng()` draws the weights, and `rng(n)` the pairs of batch n."""
        self._scale, self._rng, self._batches = scale, rng, 0
        weights = rng()
        self._encoder, self._head = build_encoder(size, weights), PairNetwork(EMBEDDING_SIZE, 1, weights)
        self._trainer = Trainer(encoder=self._encoder, head=self._head)
        self._memory = EpisodeMemory(window)
        self._episodes = EpisodeMemory(None)  # to draw pairs from, since a window may be shorter than FAR_STEPS

    def logits(self, observations: np.ndarray, earlier: np.ndarray, later: np.ndarray) -> torch.Tensor:
        """That the rows `later` of `observations` are near the rows `earlier`."""
        embeddings = self._encoder(torch.from_numpy(self._scale(observations)))
        return self._head(embeddings, earlier, later)[0]

    @torch.no_grad()
    def score(self, steps: Steps) -> np.ndarray:
        observations, recall = self._memory.recall(steps, steps.observations)
        earlier, later = self._head.sides(self._encoder(torch.from_numpy(self._scale(observations))))
        last = self._head.last
        return _unreachable(
            earlier.numpy(), later.numpy(), last.weight.detach().numpy()[0], last.bias.item(), recall
        )

    def learn(self, steps: Steps) -> Losses:
        """The losses are blank, and nothing is learned, while no episode is over 25 steps old."""
        observations, (sequence, oldest, position) = self._episodes.recall(steps, steps.observations)
        rng, position, age = self._rng(self._batches), position[steps.valid], (position - oldest)[steps.valid]
        self._batches += 1
        if age.max(initial=0) <= FAR_STEPS:
            return {"reachability_loss": None, "reachability_accuracy": None}
        near, far = rng.choice(len(age), PAIRS), rng.choice(np.flatnonzero(age > FAR_STEPS), PAIRS)
        gaps = np.append(
            rng.integers(1, np.minimum(age[near], NEAR_STEPS) + 1), rng.integers(FAR_STEPS + 1, age[far] + 1)
        )
        ends = position[np.append(near, far)]
        used, rows = np.unique(sequence[np.stack([ends - gaps, ends])], return_inverse=True)
        pairs, labels = (observations[used], *rows), torch.from_numpy(gaps <= NEAR_STEPS).float()
        with torch.no_grad():
            accuracy = ((self.logits(*pairs) > 0) == labels).float().mean().item()
        loss = self._trainer.fit(
            [lambda: nn.functional.binary_cross_entropy_with_logits(self.logits(*pairs), labels)]
        )
        return {"reachability_loss": loss, "reachability_accuracy": accuracy}

    def get_state(self) -> State:
        memories = {"memory": self._memory.get_state(), "episodes": self._episodes.get_state()}
        return self._trainer.get_state() | memories | {"batches": self._batches}

    def set_state(self, state: State) -> None:
        self._trainer.set_state(state)
        self._memory.set_state(state["memory"])
        self._episodes.set_state(state["episodes"])
        self._batches = int(state["batches"])


def reachability(setup: EstimatorSetup) -> Reachability:
    return Reachability(setup.scale, setup.size, setup.window, setup.rng)


@compiled(fastmath={"contract", "reassoc", "nsz"})
def _unreachable(
    earlier: np.ndarray, later: np.ndarray, weights: np.ndarray, bias: float, recall: Recall
) -> np.ndarray:
    """The classifier's last layer on every pair of a step and its memory. Compiled: a batch has a million."""
    sequence, oldest, position = recall
    bonuses, largest = np.empty(position.shape, np.float32), np.empty((position - oldest).max() + 1, np.float32)
    logits, scored_for = np.empty(len(earlier), np.float32), np.full(len(earlier), -1)
    for env in range(position.shape[1]):
        for time in range(position.shape[0]):
            now = position[time, env]
            item, size = sequence[now], now - oldest[time, env]
            rank = (1 - QUANTILE) * (size - 1)  # from the top, between two neighbours as in `numpy.quantile`
            above, below = math.floor(rank), math.ceil(rank)
            largest[: below + 1] = -np.inf
            for other in sequence[oldest[time, env] : now]:
                if scored_for[other] != item:
                    logit = np.float32(0)
                    for unit in range(len(weights)):
                        hidden = earlier[other, unit] + later[item, unit]
                        logit += weights[unit] * (hidden if hidden > 0 else np.float32(0))
                    logits[other], scored_for[other] = logit, item
                if logits[other] > largest[below]:
                    slot = below
                    while slot and largest[slot - 1] < logits[other]:
                        largest[slot] = largest[slot - 1]
                        slot -= 1
                    largest[slot] = logits[other]
            high, low = 1 / (1 + np.exp(largest[above] + bias)), 1 / (1 + np.exp(largest[below] + bias))
            bonuses[time, env] = high + (rank - above) * (low - high)
    return bonuses
