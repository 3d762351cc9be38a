"""The matrix products that take most of a run's time. NumPy's `@` is their plain twin.

At 64 units a general BLAS spends as long on packing its operands as on multiplying them. These keep a tile of the
result in vector registers. numba has no vector type, so the tiles are written in LLVM's.

numba's cache does not notice a change in another file: after changing this one, delete `__pycache__`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from novelty_envs.compiling import compiled

# Any value gives the right result. These fill the registers of AVX-512, and of AVX2 or NEON.
LANES = 16 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 8
ROWS = 4  # of a tile, which takes LANES registers
WIDTH = LANES * LANES // ROWS
LINE = 64  # bytes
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
        rows, last = (
            (builder.add(first, first.type(n)) for n in range(count)),
            builder.sub(self.rows, first.type(1)),
        )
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
    """An intrinsic's signature and code, for float32 matrices and then a tile's corner. Vectors are read and
    written along the rows of the last two matrices."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: list) -> None:
        matrices = (_Matrix(context, builder, *pair) for pair in zip(kinds, values, strict=False))
        emit(builder, *matrices, *values[-2:])

    fits = all(kind.dtype == types.float32 for kind in kinds) and all(kind.layout == "C" for kind in kinds[-2:])
    return (types.void(*kinds, types.intp, types.intp), generate) if fits else None


def _lanes(builder: ir.IRBuilder, one: ir.Value, other: ir.Value, picked: list[int]) -> ir.Value:
    return builder.shuffle_vector(one, other, ir.Constant(ir.VectorType(ir.IntType(32), len(picked)), picked))


def _add_product(builder: ir.IRBuilder, total: ir.Value, one: ir.Value, other: ir.Value) -> None:
    builder.store(builder.fadd(builder.load(total), builder.fmul(one, other, flags=FAST), flags=FAST), total)


def _emit_outer(
    builder: ir.IRBuilder, left: _Matrix, right: _Matrix, total: _Matrix, row: Any, column: Any
) -> None:
    """ROWS x WIDTH: each number of `left` times a row of `right`."""
    rows = total.rows_from(row, ROWS)
    sums = [cgutils.alloca_once_value(builder, total.read(own, column, WIDTH)) for own in rows]
    with cgutils.for_range(builder, left.columns) as loop:
        vector = right.read(loop.index, column, WIDTH)
        for own, partial in zip(rows, sums, strict=True):
            single = builder.insert_element(vector, left.read(own, loop.index), ir.IntType(32)(0))
            _add_product(builder, partial, _lanes(builder, single, single, [0] * WIDTH), vector)
    for own, partial in zip(rows, sums, strict=True):
        total.write(own, column, builder.load(partial))


def _emit_turn(builder: ir.IRBuilder, source: _Matrix, target: _Matrix, row: Any, column: Any) -> None:
    """LANES x LANES of `source`, transposed. Each round parts the even lanes of two rows from the odd."""
    vectors = [source.read(own, row, LANES) for own in source.rows_from(column, LANES)]
    for _ in range(LANES.bit_length() - 1):
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
        vectors = [_lanes(builder, *pair, list(range(odd, 2 * LANES, 2))) for odd in (0, 1) for pair in pairs]
    for own, vector in zip(target.rows_from(row, LANES), vectors, strict=True):
        target.write(own, column, vector)


@intrinsic
def _outer(context: Any, left: Any, right: Any, total: Any, row: Any, column: Any) -> tuple | None:
    return _emitter(_emit_outer, left, right, total)


@intrinsic
def _turn(context: Any, source: Any, target: Any, row: Any, column: Any) -> tuple | None:
    return _emitter(_emit_turn, source, target)


@compiled
def aligned(shape: tuple) -> np.ndarray:
    """`np.empty`, from the start of a cache line. A vector that straddles two takes twice as long to load."""
    size = 1
    for length in shape:
        size *= length
    spare = np.empty(size + LINE // 4, np.float32)
    start = (LINE - np.int64(spare.ctypes.data) % LINE) // 4
    return spare[start : start + size].reshape(shape)


@compiled
def whole_tiles(rows: int, columns: int) -> np.ndarray:
    """Zeros for `add_dots` to add to, with spare columns up to the end of a tile."""
    total = aligned((rows, -(-columns // WIDTH) * WIDTH))
    total.fill(0)
    return total


@compiled
def add_product(left: np.ndarray, right: np.ndarray, total: np.ndarray) -> None:
    """`total += left @ right`"""
    whole = total.shape[1] // WIDTH * WIDTH
    for column in range(0, whole, WIDTH):
        for row in range(0, len(total), ROWS):
            _outer(left, right, total, row, column)
    for row in range(len(total) if whole < total.shape[1] else 0):
        rest = total[row, whole:]
        for inner in range(len(right)):
            factor, terms = left[row, inner], right[inner, whole:]
            for column in range(len(rest)):
                rest[column] += factor * terms[column]


@compiled
def multiply(left: np.ndarray, right: np.ndarray, product: np.ndarray) -> None:
    """`product[:] = left @ right`"""
    product.fill(0)
    add_product(left, right, product)


@compiled
def add_dots(left: np.ndarray, right: np.ndarray, total: np.ndarray) -> None:
    """`total += left @ right.T`, for rows whose length is a multiple of 16. Spare columns repeat the last."""
    turned = aligned((right.shape[1], -(-total.shape[1] // LANES) * LANES))
    for column in range(0, turned.shape[1], LANES):
        for row in range(0, len(turned), LANES):
            _turn(right, turned, row, column)
    add_product(left, turned, total)
