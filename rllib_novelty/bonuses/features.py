"""How the estimators by entry cut an observation into features, and number those."""

import math
from typing import NamedTuple

import numpy as np

from rllib_novelty.bonuses.setup import EstimatorSetup

FINE_BINS = 33  # for an entry by itself
PAIR_FEATURES = 18_000  # about how many features all pairs have together. More entries get coarser bins
FEWEST_BINS, MOST_PAIRS = 3, 8192
HEADROOM = 0.25  # a range that has to grow gains so much of its width on each side, and so need not grow often


class Binned(NamedTuple):
    """Both are [row, entry] int16."""

    fine: np.ndarray  # for an entry by itself
    coarse: np.ndarray  # for an entry in a pair


def _pairs_of(size: int) -> np.ndarray:
    """[pair, 2]: all pairs of entries, or if those are too many, each entry with the few that follow it."""
    if size * (size - 1) // 2 <= MOST_PAIRS:
        return np.column_stack(np.triu_indices(size, 1))
    entries, steps = np.indices((size, MOST_PAIRS // size)).reshape(2, -1)
    return np.column_stack([entries, (entries + steps + 1) % size])


class Features:
    def __init__(self, setup: EstimatorSetup) -> None:
        self._scale, self._unbounded = setup.scale, np.array(setup.unbounded, int)
        self.ranges = np.tile([[np.inf], [-np.inf]], len(self._unbounded))  # the lows and highs of those entries
        self._pairs = pairs = _pairs_of(setup.size)
        most = int(math.sqrt(PAIR_FEATURES / max(len(pairs), 1)))
        coarse = min(max(most - (most + 1) % 2, FEWEST_BINS), FINE_BINS)  # odd, so that 0 lies within a bin
        self._fine_bins, self._coarse_bins = np.full(setup.size, FINE_BINS), np.full(setup.size, coarse)
        for entry, cells in setup.cells.items():  # a position keeps every cell apart
            self._fine_bins[entry] = self._coarse_bins[entry] = cells + 1

        sizes = np.append(self._fine_bins, self._coarse_bins[pairs].prod(axis=1))
        self._sizes, self.size = sizes, int(sizes.sum())
        singles, starts = np.split(np.cumsum(sizes) - sizes, [setup.size])
        # For each entry and each pair that it is in: its partner, the pair's first feature, and the two strides.
        one, other, ones = *pairs.T, np.ones(len(pairs), int)
        as_first = np.column_stack([other, starts, self._coarse_bins[other], ones])
        as_second = np.column_stack([one, starts, ones, self._coarse_bins[other]])
        by_entry = np.vstack([as_first, as_second])[np.argsort(np.append(one, other), kind="stable")]
        self.tables = (
            singles.astype(np.int32),
            by_entry.reshape(setup.size, -1 if len(pairs) else 0, 4).astype(np.int32),
        )

    def bin(self, observations: np.ndarray, reached: np.ndarray) -> tuple[Binned, np.ndarray]:
        """Also returns the entries whose range has had to grow, to hold the rows `reached`."""
        scaled = self._scale(observations)
        shares, widened = (scaled + 1) / 2, self._unbounded[:0]
        if len(self._unbounded) and len(reached):
            widened = self._unbounded[self._widen(scaled[np.ix_(reached, self._unbounded)])]
            low, high = self.ranges
            shares[:, self._unbounded] = (scaled[:, self._unbounded] - low) / np.where(
                high > low, high - low, np.inf
            )
        np.clip(shares, 0, 1, out=shares)
        fine, coarse = (
            np.rint(shares * np.float32(bins - 1)).astype(np.int16) for bins in (self._fine_bins, self._coarse_bins)
        )
        return Binned(fine, coarse), widened

    def _widen(self, values: np.ndarray) -> np.ndarray:
        least, most = values.min(axis=0), values.max(axis=0)
        grows = (least < self.ranges[0]) | (most > self.ranges[1])
        low, high = np.minimum(self.ranges[0], least), np.maximum(self.ranges[1], most)
        room = HEADROOM * (high - low)
        self.ranges = np.where(grows, [low - room, high + room], self.ranges)
        return grows

    def forget(self, counts: np.ndarray, entries: np.ndarray) -> None:
        """Zeroes the counts of every feature of `entries`, whose bins no longer mean what they did."""
        if len(entries):
            is_touched = np.isin(np.arange(len(self._fine_bins)), entries)
            counts[np.repeat(np.append(is_touched, is_touched[self._pairs].any(axis=1)), self._sizes)] = 0
