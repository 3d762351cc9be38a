"""Runs have metrics only where a batch ends. Those whose batches differ are compared where these end together."""

import math
from collections.abc import Collection

TOGETHER = 0.98  # the least share of the latest end that the earliest has


def are_together(ends: Collection[float]) -> bool:
    return min(ends) >= TOGETHER * max(ends)


def shared_end(steps: int, batch_sizes: Collection[int]) -> int:
    """The least budget, from `steps` on, that trials with these batches all end at about the same step."""
    ends = [math.ceil(steps / size) * size for size in batch_sizes]
    return steps if are_together(ends) else shared_end(max(ends), batch_sizes)
