"""How the compiled passes want their arrays: in blocks of rows, each laid out [feature, row]."""

import weakref

import numpy as np
import torch

from novelty_envs.compiling import compiled

BLOCK = 64  # rows, which stay in the processor's cache from a network's input to its output
STRIP = 96  # features of a block, which fit in the processor's first cache
WIDE = 32  # features. With fewer, the first layer is the smaller part of a pass

_varies: dict[int, np.ndarray] = {}  # by the id of a batch's rows, for all its minibatches: the features that vary


def aligned(*shape: int) -> np.ndarray:
    """`np.empty`, from the start of a cache line. A vector that straddles two takes twice as long to load."""
    return torch.empty(shape, dtype=torch.float32, device="cpu").numpy()


class Blocks:
    """Inputs [row, size] as [block, size + 1, BLOCK]. The last feature is 1, and stands for a layer's bias."""

    def __init__(
        self, rows: np.ndarray, picked: np.ndarray | None = None, features: np.ndarray | None = None
    ) -> None:
        """Of the `picked` rows and those `features`, or else of all."""
        picked = np.arange(len(rows)) if picked is None else picked
        features = np.arange(rows.shape[1]) if features is None else features
        self.num_rows, self.array = len(picked), aligned(-(-len(picked) // BLOCK), len(features) + 1, BLOCK)
        rows = np.require(rows, np.float32, ["C", "W"])
        _lay_out(rows, picked.astype(np.uint32), features.astype(np.uint32), self.array)

    def narrowed(self, layer: np.ndarray) -> np.ndarray:
        """The first layer [out, in + 1], for the features that are here."""
        return layer

    def widen(self, gradient: np.ndarray) -> None:
        """In place, from the transposed gradient of that layer in the first rows to the whole layer's."""


@compiled(allocates=False)
def _lay_out(rows: np.ndarray, picked: np.ndarray, features: np.ndarray, blocks: np.ndarray) -> None:
    """The last block is filled up with the last row."""
    for block in range(len(blocks)):
        for start in range(0, len(features), STRIP):
            own, strip = features[start : start + STRIP], blocks[block, start : start + STRIP]
            for column in range(BLOCK):
                row = rows[picked[min(block * BLOCK + column, len(picked) - 1)]]
                for feature in range(len(own)):
                    strip[feature, column] = row[own[feature]]
        blocks[block, len(features)] = 1


class VaryingBlocks(Blocks):
    """Without the features that are the same in every row, as most of Overcooked's are. Those join the bias."""

    def __init__(self, rows: np.ndarray, picked: np.ndarray) -> None:
        if id(rows) not in _varies:
            _varies[id(rows)] = (
                (rows != rows[0]).any(axis=0) if rows.shape[1] >= WIDE else np.ones(rows.shape[1], bool)
            )
            weakref.finalize(rows, _varies.pop, id(rows))
        varies = _varies[id(rows)]
        self._varying, self._is_whole = np.flatnonzero(varies), bool(varies.all())
        self._columns = np.append(self._varying, len(varies))  # of a layer, with its bias
        self._constants = np.append(np.where(varies, 0, rows[0]), 1).astype(np.float32)
        super().__init__(rows, picked, self._varying)

    def narrowed(self, layer: np.ndarray) -> np.ndarray:
        if self._is_whole:
            return layer
        narrow = layer.take(self._columns, axis=1)
        narrow[:, -1] = layer @ self._constants
        return narrow

    def widen(self, gradient: np.ndarray) -> None:
        if not self._is_whole:
            narrow = gradient[: len(self._varying) + 1].copy()
            np.multiply(self._constants[:, None], narrow[-1], out=gradient)
            gradient[self._varying] = narrow[:-1]
