"""metrics.csv, which has a row for each iteration. This is its one reader and its one writer."""

import io
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from novelty_envs.documents import InputError

FILE = "metrics.csv"
LEADING_COLUMNS = ["env_steps", "episodes", "success_rate", "return_mean", "seconds"]

Row = dict[str, float]


def _cell(value: float) -> str:
    if math.isnan(value):
        return ""
    is_whole = math.isfinite(value) and value == int(value) and abs(value) < 1e15
    return str(int(value)) if is_whole else f"{value:.7g}"


def as_text(rows: Iterable[Row], columns: Sequence[str], with_header: bool) -> str:
    lines = [",".join(_cell(row.get(name, math.nan)) for name in columns) for row in rows]
    return "".join(f"{line}\n" for line in ([",".join(columns), *lines] if with_header else lines))


def read(
    folder: Path, batch_steps: int | None, is_being_written: bool, is_wanted: Callable[[str], Any] | None = None
) -> pd.DataFrame:
    """The rows, checked to be those of iterations 1, 2, 3, ... A missing file has none.

    While a trial runs, or after it was killed, its last line may be half written. That line is then left out.
    `is_wanted` chooses among the columns, by name.
    """
    path = folder / FILE
    try:
        content = path.read_bytes() if path.exists() else b""
        if is_being_written:
            content = content[: content.rfind(b"\n") + 1]
        text = io.BytesIO(content or ",".join(LEADING_COLUMNS).encode())
        table = pd.read_csv(text, skipinitialspace=True, usecols=is_wanted)
        table = table.dropna(how="all").reset_index(drop=True)  # spreadsheets add empty rows
        table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), float))
        table[LEADING_COLUMNS]
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except ValueError, KeyError:
        raise InputError(f"{path} is not as `train` wrote it: numbers, parted by commas, in UTF-8") from None
    expected = (batch_steps or 0) * np.arange(1, len(table) + 1)
    if batch_steps and len(wrong := np.flatnonzero(table["env_steps"].to_numpy(float) != expected)):
        raise InputError(
            f"{path} lacks rows, or they are out of order: "
            f"row {wrong[0] + 1} should have env_steps {expected[wrong[0]]}"
        )
    if len(table) and table[["episodes", "seconds"]].isna().any(axis=None):
        raise InputError(f"{path} has a row that is cut short")
    return table.loc[:, ~(table.columns.str.startswith("Unnamed: ") & table.isna().all())]
