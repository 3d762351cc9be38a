"""Grids that people draw with characters."""

from typing import Any

import numpy as np


def tidy(drawing: Any, marks: str, max_side: int) -> str:
    """The drawing without the blank space around it, checked to be a rectangle of known marks."""
    if not isinstance(drawing, str) or not drawing.strip():
        raise ValueError("expected the rows as text, one on each line (in YAML, indented under `grid: |`)")
    rows = [row.strip() for row in drawing.strip().splitlines()]
    widths = [len(row) for row in rows]
    if max(len(rows), *widths) > max_side:
        raise ValueError(f"{len(rows)} x {max(widths)} cells is over the limit of {max_side} x {max_side}")
    width = max(dict.fromkeys(widths), key=widths.count)
    for index, row in enumerate(rows):
        if unknown := set(row) - set(marks):
            column = min(map(row.index, unknown))
            raise ValueError(f"unknown mark {row[column]!r} at {place(index, column)}")
        if len(row) != width:
            raise ValueError(f"row {index} (counting from 0) has {len(row)} columns, others have {width}")
    return "\n".join(rows)


def marks_of(drawing: str) -> np.ndarray:
    """A tidy drawing as characters [row, column]."""
    return np.array([list(row) for row in drawing.splitlines()])


def place(row: int, column: int) -> str:
    return f"row {row}, column {column} (counting from 0)"


def place_of(mark: str, drawing: str) -> str:
    """Where `mark` last stands in a tidy drawing."""
    return place(*np.argwhere(marks_of(drawing) == mark)[-1])


def check_starts(drawing: str, digits: str) -> None:
    """Each agent has one start, marked with `digits` in their order."""
    starts = [digit for digit in digits if digit in drawing]
    if not starts:
        raise ValueError(f"grid: no start. Mark each agent's with a digit: {digits[0]}, {digits[1]}, ...")
    for start, expected in zip(starts, digits, strict=False):
        if start != expected:
            raise ValueError(f"grid: start {start} at {place_of(start, drawing)}, but no start {expected}")
        if drawing.count(start) > 1:
            raise ValueError(f"grid: start {start} is drawn again at {place_of(start, drawing)}")
