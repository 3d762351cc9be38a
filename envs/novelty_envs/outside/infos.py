"""The numbers in an environment's infos that `adapter.infos` names."""

from collections.abc import Mapping, Sequence

import numpy as np

from novelty_envs.documents import InputError
from novelty_envs.outside.conditions import found_in


def metric_names(keys: Sequence[str]) -> tuple[str, ...]:
    """Some environments report an episode's total so far, and others what happened in this step."""
    return tuple(f"info/{key}/{way}" for way in ("last", "sum") for key in keys)


class InfoMetrics:
    """`values` [metric, env] has each key's last number in the running episode, then its sum. NaN is none yet."""

    def __init__(self, keys: Sequence[str], num_envs: int, warnings: set[str]) -> None:
        self.keys, self._warnings, self._seen = keys, warnings, set[str]()
        self.values = np.full((2 * len(keys), num_envs), np.nan)
        self._last, self._sums = np.split(self.values, 2)

    def add(self, env: int, infos: Mapping, is_over: bool) -> None:
        """One step's infos. A number that several agents have counts as their mean."""
        for index, key in enumerate(self.keys):
            missing = f"adapter.infos: no info has had the key '{key}' so far"
            if found := found_in(infos, key):
                self._last[index, env] = number = sum(_number(value, key) for value in found) / len(found)
                self._sums[index, env] = np.nan_to_num(self._sums[index, env]) + number
                self._seen.add(key)
                self._warnings.discard(missing)
            elif is_over and key not in self._seen:
                self._warnings.add(missing)


def _number(value: object, key: str) -> float:
    """An array, as with an entry for each agent, counts as its mean."""
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or not array.size or not np.isfinite(array).all():
        raise InputError(f"adapter.infos: {key} should be a finite number, got {value!r:.60}")
    return float(array.mean())
