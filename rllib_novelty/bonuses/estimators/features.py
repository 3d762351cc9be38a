"""How the feature counts cut an observation into features, and number those."""

import math
from typing import NamedTuple

import numpy as np

from rllib_novelty.bonuses.estimators.bins import EvenBins, ObservedBins
from rllib_novelty.bonuses.setup import EstimatorSetup
from rllib_novelty.data.steps import State, Steps

FINE_BINS = 33  # for a dimension by itself
PAIR_FEATURES = 18_000  # about how many features all pairs have together. More dimensions get coarser bins
FEWEST_BINS, MOST_PAIRS = 3, 8192
WORD = 64  # bits


class Binned(NamedTuple):
    """Both are [row, dimension] int16."""

    fine: np.ndarray  # for a dimension by itself
    coarse: np.ndarray  # for a dimension in a pair


class Tables(NamedTuple):
    """The features' numbers. A *place* is one dimension in one coarse bin, so a pair's feature is two places.

    A set of places is a string of bits. a dimension's partners lie in a few words of it: its *window*.
    """

    singles: np.ndarray  # [dimension]: the feature of its first fine bin
    places: np.ndarray  # [dimension]: the place of its first coarse bin
    dimensions: np.ndarray  # [place]: whose it is
    windows: np.ndarray  # [dimension, slot]: words that follow each other, around the string's end if need be
    partners: np.ndarray  # [dimension, slot] uint64: the bits of each that are places of its partners
    pairs: np.ndarray  # [place, slot, bit]: the feature that it makes with that place, or -1


def _tables(singles: np.ndarray, bins: np.ndarray, pairs: np.ndarray, first_pair: int) -> Tables:
    """`bins` [dimension] are the coarse ones. The pairs' features follow each other from `first_pair` on."""
    places, dimensions = np.cumsum(bins) - bins, np.repeat(np.arange(len(bins)), bins)
    sizes, num_words = bins[pairs].prod(axis=1), max(math.ceil(len(dimensions) / WORD), 1)
    pair = np.repeat(np.arange(len(pairs)), sizes)  # of each feature
    one, other = pairs[pair].T
    ones_bin, others_bin = np.divmod(np.arange(len(pair)) - (np.cumsum(sizes) - sizes)[pair], bins[other])
    both = np.stack([places[one] + ones_bin, places[other] + others_bin])
    own, (word, bit) = both.ravel(), np.divmod(both[::-1].ravel(), WORD)

    has_all_pairs = 2 * len(pairs) == len(bins) * (len(bins) - 1)
    first_words = 0 * places if has_all_pairs else np.roll(places, len(pairs) // len(bins)) // WORD
    slot = (word - first_words[dimensions[own]]) % num_words
    features = np.full((len(dimensions), slot.max(initial=-1) + 1, WORD), -1, np.int32)
    features[own, slot, bit] = first_pair + np.tile(np.arange(len(pair)), 2)
    windows = (first_words[:, None] + np.arange(features.shape[1])) % num_words
    partners, numbers = as_words(features[places] >= 0), (singles, places, dimensions, windows)
    return Tables._make([*(array.astype(np.uint32) for array in numbers), partners, features])


def as_words(bits: np.ndarray) -> np.ndarray:
    """From [..., WORD] bool to [...] uint64."""
    return np.packbits(bits, axis=-1, bitorder="little").view(np.uint64)[..., 0].copy()


def _pairs_of(size: int) -> np.ndarray:
    """[pair, 2]: all pairs of dimensions, or if those are too many, each dimension with the few that follow it."""
    if size * (size - 1) // 2 <= MOST_PAIRS:
        return np.column_stack(np.triu_indices(size, 1))
    dimensions, steps = np.indices((size, MOST_PAIRS // size)).reshape(2, -1)
    return np.column_stack([dimensions, (dimensions + steps + 1) % size])


class Features:
    def __init__(self, setup: EstimatorSetup) -> None:
        self._scale, self.unbounded = setup.scale, list(setup.unbounded)
        self._varying = np.delete(np.arange(setup.size), list(setup.constant))
        size = len(self._varying)
        self._pairs = pairs = _pairs_of(size)
        most = int(math.sqrt(PAIR_FEATURES / max(len(pairs), 1)))
        coarse = min(max(most - (most + 1) % 2, FEWEST_BINS), FINE_BINS)  # odd, so that 0 lies within a bin
        self.fine_bins, self.coarse_bins = np.full(size, FINE_BINS), np.full(size, coarse)
        for dimension, cells in setup.cells.items():  # a position keeps every cell apart
            self.fine_bins[dimension] = self.coarse_bins[dimension] = cells + 1
        kind = EvenBins if setup.has_tight_bounds else ObservedBins
        self._fine, self._coarse = kind(self.fine_bins), kind(self.coarse_bins)

        sizes = np.append(self.fine_bins, self.coarse_bins[pairs].prod(axis=1))
        self._sizes, self.size = sizes, int(sizes.sum())
        self.num_singles = int(self.fine_bins.sum())
        self.tables = _tables((np.cumsum(sizes) - sizes)[:size], self.coarse_bins, pairs, self.num_singles)

    def bin(self, steps: Steps, counts: np.ndarray) -> Binned:
        """Also zeroes the `counts` of every feature whose bins have widened, and so changed their meaning."""
        scaled = self._scale(steps.observations)
        scaled = scaled if scaled.shape[1] == len(self._varying) else scaled.take(self._varying, axis=1)
        scaled = np.ascontiguousarray(scaled, np.float32)
        met = steps.rows_met()
        fine_widened, coarse_widened = (bins.fit(scaled, met) for bins in (self._fine, self._coarse))
        if fine_widened.any() or coarse_widened.any():
            counts[np.repeat(np.append(fine_widened, coarse_widened[self._pairs].any(axis=1)), self._sizes)] = 0
        return Binned(self._fine(scaled), self._coarse(scaled))

    def get_state(self) -> State:
        return {"fine": self._fine.get_state(), "coarse": self._coarse.get_state()}

    def set_state(self, state: State) -> None:
        self._fine.set_state(state["fine"])
        self._coarse.set_state(state["coarse"])
