"""Nested dicts of arrays as safetensors bytes. No pickle: a checkpoint outlives Ray and is safe to download."""

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

CHECKSUM = "checksum"
EMPTY = "{}"  # the leaf that keeps an empty dict in the tree


class DamagedCheckpointError(ValueError):
    pass


def _leaves(state: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for key, value in state.items():
        if isinstance(value, dict):
            yield from _leaves(value or {EMPTY: 0}, f"{prefix}{key}/")
        else:
            yield prefix + key, np.asarray(value, order="C")


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    checksum = 0
    for key, array in sorted(arrays.items()):
        checksum = zlib.crc32(array.tobytes(), zlib.crc32(f"{key}{array.dtype}{array.shape}".encode(), checksum))
    return checksum


def pack(state: dict[str, Any]) -> bytes:
    arrays = dict(_leaves(state))
    return save(arrays | {CHECKSUM: np.array(_checksum(arrays))})


def unpack(data: bytes) -> dict[str, Any]:
    try:
        arrays = load(data)
    except SafetensorError as error:
        raise DamagedCheckpointError(str(error)) from None
    if arrays.pop(CHECKSUM, None) != _checksum(arrays):
        raise DamagedCheckpointError("its checksum does not match")
    state: dict[str, Any] = {}
    for path, array in arrays.items():
        *branches, leaf = path.split("/")
        node = state
        for branch in branches:
            node = node.setdefault(branch, {})
        if leaf != EMPTY:
            node[leaf] = array
    return state
