"""Nested dicts of arrays as safetensors bytes. No pickle: a checkpoint outlives Ray and is safe to download."""

import logging
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

FILE = "checkpoint-{}.safetensors"  # of the iteration
CHECKSUM = "checksum"
EMPTY = "{}"  # the leaf that keeps an empty dict in the tree

log = logging.getLogger(__name__)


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


def files(folder: Path) -> list[Path]:
    """A trial's checkpoints, newest first."""
    return sorted(folder.glob(FILE.format("[0-9]" * 8)), reverse=True)


def iteration_of(path: Path) -> int:
    return int(path.stem[-8:])


def newest(folder: Path) -> tuple[bytes | None, int, list[Path]]:
    """The newest sound checkpoint, its iteration, and the damaged ones after it."""
    damaged: list[Path] = []
    for path in files(folder):
        try:
            return (content := path.read_bytes()), int(unpack(content)["batches"]), damaged
        except DamagedCheckpointError as error:
            log.warning("%s is damaged (%s). Going back to the checkpoint before it, if any.", path, error)
            damaged.append(path)
    return None, 0, damaged
