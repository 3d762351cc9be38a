"""The compiled loops of the feature counts: each step of an episode depends on the last.

`now` is the set of places that an observation has, as `features.Tables` describes. One operation on a word of it
tells which of 64 pairs an episode has not reached yet, so a step costs little more than its new features do.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from novelty_envs.compiling import compiled, helper
from rllib_novelty.bonuses.estimators.features import WORD, Binned, Tables
from rllib_novelty.data.steps import Steps

ONE, BITS, NONE = np.uint64(1), np.uint64(WORD), np.iinfo(np.int32).max


class Reached(NamedTuple):
    """The features that each environment's running episode has reached."""

    singles: np.ndarray  # [env, byte]: a bit for each
    pairs: np.ndarray  # [env, place, slot] uint64: the places that it has been together with


def _no_places(tables: Tables) -> np.ndarray:
    return np.zeros(len(tables.dimensions) // WORD + 1, np.uint64)


def walk(
    binned: Binned, tables: Tables, steps: Steps, reached: Reached, earlier: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """[time, env]: the least of `earlier` over the features that a step adds to `reached`, or -1 if there is none.

    `counts` gains one for each of them.
    """
    least, moves = np.full(steps.after.shape, -1, np.int32), (steps.before, steps.after, steps.first, steps.valid)
    room = _no_places(tables), np.empty(len(tables.singles) + 1, np.uint32)
    _walk(*binned, tuple(tables), *moves, *reached, earlier, counts, *room, least)
    return least


def least_counts(binned: Binned, tables: Tables, counts: np.ndarray) -> np.ndarray:
    """For each row, the least count of any of its features."""
    least = np.full(len(binned.fine), NONE, np.int32)
    _least_counts(*binned, tuple(tables), counts, _no_places(tables), least)
    return least


@helper(forceinline=True)
def _flip(now: np.ndarray, place: int) -> None:
    now[np.uint64(place) // BITS] ^= ONE << np.uint64(place) % BITS


@helper
def _set_to(now: np.ndarray, places: np.ndarray, coarse: np.ndarray) -> None:
    now[:] = 0
    for dimension in range(len(places)):
        _flip(now, places[dimension] + coarse[dimension])


@helper(forceinline=True)
def visit(bits: np.ndarray, feature: int) -> bool:
    """Sets the feature's bit, and returns whether this is its first visit."""
    byte, bit = np.uint32(feature >> 3), np.uint8(1 << (feature & 7))
    was_new = not bits[byte] & bit
    bits[byte] |= bit
    return was_new


@compiled(allocates=False)
def _walk(
    fine: np.ndarray,
    coarse: np.ndarray,
    tables: tuple,
    before: np.ndarray,
    after: np.ndarray,
    first: np.ndarray,
    valid: np.ndarray,
    reached_singles: np.ndarray,
    reached_pairs: np.ndarray,
    earlier: np.ndarray,
    counts: np.ndarray,
    now: np.ndarray,
    changed: np.ndarray,
    least: np.ndarray,
) -> None:
    """Only a dimension that has changed its bin can make a feature new."""
    singles, places, dimensions, windows, partners, pairs = tables
    num_words = (len(dimensions) + WORD - 1) // WORD
    for env in range(after.shape[1]):
        alone, together, row_of_now = reached_singles[env], reached_pairs[env], -1
        for time in range(len(after)):
            old, new = np.uint32(before[time, env]), np.uint32(after[time, env])
            if old != row_of_now:
                _set_to(now, places, coarse[old])
                row_of_now = int(old)
            if first[time, env]:  # the start counts as reached
                alone[:], together[:] = 0, 0
                for dimension in range(len(singles)):
                    visit(alone, singles[dimension] + fine[old, dimension])
                    for slot in range(windows.shape[1]):
                        place = places[dimension] + coarse[old, dimension]
                        together[place, slot] = now[windows[dimension, slot]] & partners[dimension, slot]
            if not valid[time, env] or old == new:
                continue

            rarest, num_changed, row_of_now = NONE, 0, int(new)
            for dimension in range(len(singles)):  # with no branch, which the processor would often guess wrong
                changed[np.uint32(num_changed)] = dimension
                num_changed += (fine[old, dimension] != fine[new, dimension]) | (
                    coarse[old, dimension] != coarse[new, dimension]
                )
            for dimension in changed[:num_changed]:
                _flip(now, places[dimension] + coarse[old, dimension])
                _flip(now, places[dimension] + coarse[new, dimension])
                feature = np.uint32(singles[dimension] + fine[new, dimension])
                is_new = visit(alone, feature)
                counts[feature] += is_new
                rarest = min(rarest, earlier[feature] if is_new else NONE)
            for dimension in changed[:num_changed]:
                place = np.uint64(places[dimension] + coarse[new, dimension])
                for slot in range(windows.shape[1] if coarse[old, dimension] != coarse[new, dimension] else 0):
                    word = windows[dimension, slot]
                    fresh = now[word] & partners[dimension, slot] & ~together[place, slot]
                    together[place, slot] |= fresh
                    while fresh:
                        bit, fresh = trailing_zeros(fresh), fresh & (fresh - ONE)
                        feature, other = np.uint32(pairs[place, slot, bit]), word * BITS + bit
                        counts[feature] += 1
                        rarest = min(rarest, earlier[feature])
                        its_slot = np.int64(place // BITS) - windows[dimensions[other], 0]
                        its_slot += num_words if its_slot < 0 else 0
                        together[other, np.uint64(its_slot)] |= ONE << place % BITS
            least[time, env] = -1 if rarest == NONE else rarest


@compiled(allocates=False)
def _least_counts(
    fine: np.ndarray, coarse: np.ndarray, tables: tuple, counts: np.ndarray, now: np.ndarray, least: np.ndarray
) -> None:
    singles, places, _, windows, partners, pairs = tables
    for row in range(len(fine)):
        _set_to(now, places, coarse[row])
        for dimension in range(len(singles)):
            least[row] = min(least[row], counts[singles[dimension] + fine[row, dimension]])
            for slot in range(windows.shape[1]):
                left = now[windows[dimension, slot]] & partners[dimension, slot]
                while left:
                    bit, left = trailing_zeros(left), left & (left - ONE)
                    least[row] = min(
                        least[row], counts[pairs[places[dimension] + coarse[row, dimension], slot, bit]]
                    )
