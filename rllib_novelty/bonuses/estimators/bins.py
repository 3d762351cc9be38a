"""How the feature counts round each dimension of an observation to a bin."""

import numpy as np

from novelty_envs.compiling import compiled, helper
from rllib_novelty.data.steps import State


class EvenBins:
    """For the built-in tasks, whose scaled dimensions are known to fill [-1, 1]."""

    def __init__(self, counts: np.ndarray) -> None:
        """`counts` [dimension] are the numbers of bins."""
        self._last = (counts - 1).astype(np.float32)

    def fit(self, scaled: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.zeros(len(self._last), bool)

    def __call__(self, scaled: np.ndarray) -> np.ndarray:
        _round(scaled, self._last, bins := np.empty(scaled.shape, np.int16))
        return bins

    def get_state(self) -> State:
        return {}

    def set_state(self, state: State) -> None:
        """They never change."""


@compiled(allocates=False)
def _round(scaled: np.ndarray, last: np.ndarray, bins: np.ndarray) -> None:
    for row in range(len(scaled)):
        for dimension in range(len(last)):
            share = (scaled[row, dimension] + np.float32(1)) * np.float32(0.5)
            bins[row, dimension] = np.rint(min(max(share, np.float32(0)), np.float32(1)) * last[dimension])


class ObservedBins:
    """Bins for the values that each dimension has really had, whatever its bounds claim.

    At first each value has a bin of its own. Once those run out, a bin is a stretch of some width, and the width
    doubles whenever they run out again. Only stretches in which a value has been seen take up a bin. So neither
    loose bounds nor a stray reading far from the rest cost the others their resolution.
    """

    def __init__(self, counts: np.ndarray) -> None:
        self._counts = counts.astype(np.int32)
        self._used = np.zeros(len(counts), np.int32)
        self._origins, self._widths = np.zeros(len(counts)), np.zeros(len(counts))  # a width of 0 is exact
        self._stretches = np.zeros((len(counts), counts.max() + 1))  # for each bin: a stretch's number, or a value

    def fit(self, scaled: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Makes room for the `rows` of `scaled`.

        Returns, for each dimension, whether its bins have changed meaning.
        """
        widths = self._widths.copy()
        _fit(scaled, rows, self._counts, self._origins, self._widths, self._stretches, self._used)
        return self._widths != widths

    def __call__(self, scaled: np.ndarray) -> np.ndarray:
        """A value that was never fitted takes the first bin."""
        bins = np.zeros(scaled.shape, np.int16)
        _look_up(scaled, self._origins, self._widths, self._stretches, self._used, bins)
        return bins

    def get_state(self) -> State:
        arrays: State = {
            "used": self._used,
            "origins": self._origins,
            "widths": self._widths,
            "stretches": self._stretches,
        }
        return {name: array.copy() for name, array in arrays.items()}

    def set_state(self, state: State) -> None:
        self._used, self._origins = state["used"].copy(), state["origins"].copy()
        self._widths, self._stretches = state["widths"].copy(), state["stretches"].copy()


@helper
def _stretch_of(value: float, origin: float, width: float) -> float:
    return np.floor((value - origin) / width) if width else value


@helper
def _find(stretches: np.ndarray, used: int, stretch: float) -> int:
    """Its bin, or `used` if it has none. At most one matches, and a sum over all is faster than a search."""
    from_the_end = 0
    for number in range(np.uint64(used)):
        from_the_end += (used - np.int64(number)) * (stretches[number] == stretch)
    return used - from_the_end


@helper
def _widen(stretches: np.ndarray, used: int, width: float) -> tuple[int, float]:
    """Renumbers the stretches for the next width, and merges those that coincide. Returns `used` and `width`."""
    divisor, wider = 2.0, 2 * width
    if not width:  # from single values: the largest power of two that still keeps them all apart
        gap = np.inf
        for one in range(used):
            for other in range(one):
                gap = min(gap, abs(stretches[one] - stretches[other]))
        divisor = wider = 2.0 ** np.floor(np.log2(gap))
    kept = 0
    for number in range(used):
        stretch = np.floor(stretches[number] / divisor)
        if _find(stretches, kept, stretch) == kept:
            stretches[kept] = stretch
            kept += 1
    return kept, wider


@compiled(allocates=False)
def _fit(
    scaled: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    origins: np.ndarray,
    widths: np.ndarray,
    stretches: np.ndarray,
    used: np.ndarray,
) -> None:
    """Compiled: each value may change the bins for the next."""
    for row in rows:
        for dimension in range(len(counts)):
            stretch = _stretch_of(scaled[row, dimension], origins[dimension], widths[dimension])
            if _find(stretches[dimension], used[dimension], stretch) == used[dimension]:
                stretches[dimension, used[dimension]] = stretch
                used[dimension] += 1
                while used[dimension] > counts[dimension]:
                    used[dimension], widths[dimension] = _widen(
                        stretches[dimension], used[dimension], widths[dimension]
                    )


@compiled(allocates=False)
def _look_up(
    scaled: np.ndarray,
    origins: np.ndarray,
    widths: np.ndarray,
    stretches: np.ndarray,
    used: np.ndarray,
    bins: np.ndarray,
) -> None:
    for row in range(len(scaled)):
        for dimension in range(len(used)):
            stretch = _stretch_of(scaled[row, dimension], origins[dimension], widths[dimension])
            number = _find(stretches[dimension], used[dimension], stretch)
            bins[row, dimension] = number if number < used[dimension] else 0
