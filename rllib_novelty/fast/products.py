"""The matrix products that take most of a run's time. NumPy's `@` is their reference.

At 64 units a general BLAS spends as long on packing its operands as on multiplying them. These keep a tile of the
result in vector registers. numba has no vector type, so the tiles are written in LLVM's.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from novelty_envs.compiling import helper
from rllib_novelty.fast.blocks import BLOCK, aligned

# Any value gives the right result. These fill the registers of AVX-512, and of AVX2 or NEON.
LANES = 16 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 8
ROWS = 4  # of a tile, which takes LANES registers
WIDTH = LANES * LANES // ROWS
FAST = ("contract",)


class _Matrix:
    """Emits reads and writes of a float32 matrix."""

    def __init__(self, context: Any, builder: ir.IRBuilder, kind: types.Array, value: ir.Value) -> None:
        self._emit, self._kind = (context, builder), kind
        self._array = context.make_array(kind)(context, builder, value)
        self.rows, self.columns = cgutils.unpack_tuple(builder, self._array.shape)

    def rows_from(self, first: ir.Value, count: int) -> list[ir.Value]:
        """Past the edge, a tile does the last row again."""
        builder = self._emit[1]
        rows = (builder.add(first, first.type(n)) for n in range(count))
        last = builder.sub(self.rows, first.type(1))
        return [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]

    def _place(self, row: ir.Value, column: ir.Value, kind: ir.Type) -> ir.Value:
        pointer = cgutils.get_item_pointer(*self._emit, self._kind, self._array, [row, column])
        return self._emit[1].bitcast(pointer, kind.as_pointer())

    def read(self, row: ir.Value, column: ir.Value, lanes: int = 0) -> ir.Value:
        kind = ir.VectorType(ir.FloatType(), lanes) if lanes else ir.FloatType()
        return self._emit[1].load(self._place(row, column, kind), align=4)

    def write(self, row: ir.Value, column: ir.Value, value: ir.Value) -> None:
        self._emit[1].store(value, self._place(row, column, value.type), align=4)


def _emitter(emit: Callable[..., None], *kinds: Any) -> tuple | None:
    """An intrinsic's signature and code, for float32 matrices. Vectors are read and written along the rows of the
    last two."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list) -> None:
        emit(builder, *(_Matrix(context, builder, *pair) for pair in zip(kinds, values, strict=True)))

    fits = all(kind.dtype == types.float32 for kind in kinds) and all(kind.layout == "C" for kind in kinds[-2:])
    return (types.void(*kinds), generate) if fits else None


@contextmanager
def _tiles(builder: ir.IRBuilder, matrix: _Matrix, rows: int, columns: int) -> Iterator[tuple[ir.Value, ir.Value]]:
    """Emits a loop over the corners of the tiles whose columns all lie in the matrix."""
    number = matrix.rows.type
    last = builder.sub(matrix.columns, number(columns - 1))
    with (
        cgutils.for_range_slice(builder, number(0), last, number(columns)) as (column, _),
        cgutils.for_range_slice(builder, number(0), matrix.rows, number(rows)) as (row, _),
    ):
        yield row, column


def _lanes(builder: ir.IRBuilder, one: ir.Value, other: ir.Value, picked: list[int]) -> ir.Value:
    return builder.shuffle_vector(one, other, ir.Constant(ir.VectorType(ir.IntType(32), len(picked)), picked))


def _accumulate(builder: ir.IRBuilder, total: ir.Value, one: ir.Value, other: ir.Value) -> None:
    builder.store(builder.fadd(builder.load(total), builder.fmul(one, other, flags=FAST), flags=FAST), total)


def _emit_product(builder: ir.IRBuilder, left: _Matrix, right: _Matrix, total: _Matrix, *, adds: bool) -> None:
    """In tiles of ROWS x WIDTH: each number of `left` times a row of `right`."""
    zeros = ir.Constant(ir.VectorType(ir.FloatType(), WIDTH), None)
    with _tiles(builder, total, ROWS, WIDTH) as (row, column):
        rows = total.rows_from(row, ROWS)
        sums = [
            cgutils.alloca_once_value(builder, total.read(source_row, column, WIDTH) if adds else zeros)
            for source_row in rows
        ]
        with cgutils.for_range(builder, left.columns) as loop:
            vector = right.read(loop.index, column, WIDTH)
            for target_row, running in zip(rows, sums, strict=True):
                single = builder.insert_element(vector, left.read(target_row, loop.index), ir.IntType(32)(0))
                _accumulate(builder, running, _lanes(builder, single, single, [0] * WIDTH), vector)
        for target_row, running in zip(rows, sums, strict=True):
            total.write(target_row, column, builder.load(running))


def _emit_turn(builder: ir.IRBuilder, source: _Matrix, target: _Matrix) -> None:
    """In tiles of LANES x LANES. Each round parts the even lanes of two rows from the odd."""
    with _tiles(builder, target, LANES, LANES) as (row, column):
        vectors = [source.read(tile_row, row, LANES) for tile_row in source.rows_from(column, LANES)]
        for _ in range(LANES.bit_length() - 1):
            pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
            vectors = [_lanes(builder, *pair, list(range(odd, 2 * LANES, 2))) for odd in (0, 1) for pair in pairs]
        for activations, vector in zip(target.rows_from(row, LANES), vectors, strict=True):
            target.write(activations, column, vector)


@intrinsic
def multiply(context: Any, left: Any, right: Any, product: Any) -> tuple | None:
    """`product[:] = left @ right`, for a product whose columns are whole tiles, as those of a block are."""
    return _emitter(partial(_emit_product, adds=False), left, right, product)


@intrinsic
def add_product(context: Any, left: Any, right: Any, total: Any) -> tuple | None:
    """`total += left @ right`, likewise."""
    return _emitter(partial(_emit_product, adds=True), left, right, total)


@intrinsic
def _turn(context: Any, source: Any, target: Any) -> tuple | None:
    return _emitter(_emit_turn, source, target)


@intrinsic
def zeros_for_block(context: Any) -> tuple:
    """BLOCK zeros, which last until the calling function returns. On its stack, they can be kept in registers."""
    kind = types.Array(types.float32, 1, "C")

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list) -> ir.Value:
        room = cgutils.alloca_once_value(builder, ir.Constant(ir.ArrayType(ir.FloatType(), BLOCK), None))
        array, number = context.make_array(kind)(context, builder), context.get_value_type(types.intp)
        data = builder.bitcast(room, ir.FloatType().as_pointer())
        context.populate_array(
            array, data=data, shape=[number(BLOCK)], strides=[number(4)], itemsize=number(4), meminfo=None
        )
        return array._getvalue()

    return kind(), generate


def whole_tiles(rows: int, columns: int) -> np.ndarray:
    """Zeros, with spare columns up to the end of a tile."""
    total = aligned(rows, -(-columns // WIDTH) * WIDTH)
    total.fill(0)
    return total


def in_tiles(matrix: np.ndarray, rows: int | None = None) -> np.ndarray:
    padded = whole_tiles(rows or len(matrix), matrix.shape[1])
    padded[: len(matrix), : matrix.shape[1]] = matrix
    return padded


def room_to_turn(columns: int) -> np.ndarray:
    """What `add_dots` needs beside a total of so many columns."""
    return whole_tiles(BLOCK, columns)


@helper
def add_dots(left: np.ndarray, right: np.ndarray, total: np.ndarray, room: np.ndarray) -> None:
    """`total += left @ right.T`, for two blocks and a total of `whole_tiles`. Its spare columns repeat the last."""
    _turn(right, room)
    add_product(left, room, total)


@helper
def from_block(block: np.ndarray, rows: np.ndarray, start: int) -> None:
    """From [feature, BLOCK] to `rows` [row, feature], from `start` on and as far as they go."""
    own, turned = rows[start : start + BLOCK], 0
    if len(own) == BLOCK:
        _turn(block, own)
        turned = own.shape[1] // LANES * LANES
    for row in range(len(own)):
        for feature in range(np.uint64(turned), np.uint64(own.shape[1])):
            own[row, feature] = block[feature, row]


@helper
def to_block(rows: np.ndarray, start: int, block: np.ndarray, totals: np.ndarray) -> None:
    """The other way. It pads the block with zeros, and adds each feature's sum to `totals`."""
    own = rows[start : start + BLOCK]
    turned = len(block) // LANES * LANES if len(own) == BLOCK else 0
    _turn(own, block[:turned])
    for row in range(len(own) if turned else 0):
        for feature in range(np.uint64(turned)):
            totals[feature] += own[row, feature]
    for feature in range(np.uint64(turned), np.uint64(len(block))):
        total = np.float32(0)
        for row in range(BLOCK):
            block[feature, row] = value = own[row, feature] if row < len(own) else np.float32(0)
            total += value
        totals[feature] += total
