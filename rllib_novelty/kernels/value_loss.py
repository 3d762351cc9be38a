"""A critic's part of the twin of `ppo_loss`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from rllib_novelty.kernels.layers import F, part
from rllib_novelty.kernels.sorting import by_place
from rllib_novelty.learners.ppo.loss import Samples

HUBER_DELTA = 10.0  # its own, so that a change to the loss's shows as a difference


class ValueLoss:
    def __init__(
        self, samples: Sequence[Samples], critic: str, places: Sequence[np.ndarray], size: int, clip: float
    ) -> None:
        order, bounds, owners, self._weights = by_place(places, size)
        old_values = np.zeros(size, F)
        for own, its_places in zip(samples, places, strict=True):
            old_values[its_places] = own.old_values[critic]
        targets = np.concatenate([own.targets[critic] for own in samples], dtype=F).take(order)
        self._fixed = bounds, owners, old_values, targets, F(clip), np.empty((2, len(targets)), F)

    @contextmanager
    def arguments(self, is_due: np.ndarray) -> Iterator[tuple]:
        """For one run of `value_loss` over all the rows."""
        self.metrics = np.zeros((len(is_due), 1))
        yield (*self._fixed, self._weights * is_due, self.metrics)


@part
def value_loss(first: int, values: np.ndarray, gradient: np.ndarray, arguments: tuple) -> None:
    """The mean of `max(h(V - R), h(V_old + clip(V - V_old) - R))` for Huber's h, for the rows from `first` on."""
    bounds, owners, old_values, targets, clip, room, weights, metrics = arguments
    delta, half = F(HUBER_DELTA), F(0.5)
    for row in range(len(values)):
        for column in range(values.shape[1]):
            place, value = np.uint64((first + row) * values.shape[1] + column), values[row, column]
            held = min(max(value, old_values[place] - clip), old_values[place] + clip)
            start, count = bounds[place], np.uint32(bounds[place + np.uint64(1)] - bounds[place])
            for sample in range(count):  # this loop vectorises, since the sums stand apart
                error, held_error = value - targets[start + sample], held - targets[start + sample]
                is_held = abs(error) < abs(held_error)  # h grows with the size of its argument
                size = abs(held_error) if is_held else abs(error)
                inner = delta if size > delta else size
                room[0, sample] = inner * (size - half * inner)
                room[1, sample] = F(0) if is_held else math.copysign(inner, error)
            loss = slope = F(0)
            for sample in range(count):
                loss, slope = loss + room[0, sample], slope + room[1, sample]
            metrics[owners[place], 0] += weights[owners[place]] * loss
            gradient[row, column] = weights[owners[place]] * slope
