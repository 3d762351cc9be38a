"""Telling rows of numbers apart by a hash table. Sorting them would take as long as a network's pass over them."""

import numpy as np

from novelty_envs.compiling import compiled, helper

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, which scatters the bits of what it multiplies
HALF = np.uint64(32)


def empty_slots(capacity: int) -> np.ndarray:
    """A table for so many rows."""
    return np.full(1 << (2 * capacity).bit_length(), -1, np.int32)


@helper(forceinline=True)
def slot_of(row: np.ndarray, known: np.ndarray, slots: np.ndarray) -> np.uint64:
    """The slot with the index of an equal row of `known`, or else the empty one that is due. Rows are uint32."""
    digest, mask = np.uint64(0), np.uint64(len(slots) - 1)
    for index in range(len(row)):  # no term waits for the last, so this vectorises
        term = (row[index] + np.uint64(index + 1)) * GOLDEN
        digest += (term ^ term >> HALF) * np.uint64(2 * index + 1)
    slot = digest * GOLDEN >> HALF & mask
    while slots[slot] >= 0:
        other, differences = known[np.uint32(slots[slot])], np.uint32(0)
        for index in range(len(row)):
            differences |= other[index] ^ row[index]
        if not differences:
            break
        slot = (slot + np.uint64(1)) & mask
    return slot


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of the first copy of each row [n, size], in rising order, and each row's new number."""
    kept, numbers = np.empty((2, len(rows)), np.int32)
    count = _number(np.ascontiguousarray(rows).view(np.uint32), empty_slots(len(rows)), kept, numbers)
    return kept[:count], numbers


@compiled(allocates=False)
def _number(rows: np.ndarray, slots: np.ndarray, kept: np.ndarray, numbers: np.ndarray) -> int:
    count = 0
    for index in range(len(rows)):
        slot = slot_of(rows[index], rows, slots)
        if slots[slot] < 0:
            slots[slot], kept[count], numbers[index] = index, index, count
            count += 1
        else:
            numbers[index] = numbers[slots[slot]]
    return count


def drop_unused(rows: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that `numbers` name, and the same numbers for those."""
    used, renumbered = np.empty(len(rows), np.intp), np.empty(numbers.shape, np.int32)
    count = _renumber(numbers.astype(np.uint32).ravel(), np.zeros(len(rows), np.int32), used, renumbered.ravel())
    return rows.take(used[:count], axis=0), renumbered


@compiled(allocates=False)
def _renumber(numbers: np.ndarray, new_numbers: np.ndarray, used: np.ndarray, renumbered: np.ndarray) -> int:
    """Compiled: it runs for each minibatch, and NumPy would take five passes."""
    for number in numbers:
        new_numbers[number] = 1
    count = np.uint32(0)
    for row in range(len(new_numbers)):
        used[count], new_numbers[row], count = row, count, np.uint32(count + new_numbers[row])
    for index in range(len(numbers)):
        renumbered[index] = new_numbers[numbers[index]]
    return int(count)


def digests(observations: np.ndarray) -> np.ndarray:
    """64 bits for each observation, [n, 1], so that long ones cost no more to remember than cells."""
    factors = np.random.default_rng(0).integers(2**63, size=observations.shape[1], dtype=np.uint64) * 2 + 1
    sums = np.empty((len(observations), 1), np.uint64)
    _weigh(np.ascontiguousarray(observations).view(np.uint32), factors, sums)
    return sums


@compiled(allocates=False)
def _weigh(rows: np.ndarray, factors: np.ndarray, sums: np.ndarray) -> None:
    """`rows @ factors`, for which NumPy would first widen every number."""
    for row in range(len(rows)):
        total = np.uint64(0)
        for index in range(len(factors)):
            total += np.uint64(rows[row, index]) * factors[index]
        sums[row, 0] = total
