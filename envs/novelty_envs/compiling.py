"""The one way in which this project's functions are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(function: Callable | None = None, **options: Any) -> Any:
    """`numba.njit`, with its cache wherever one can be written.

    A function that another compiled function calls must not have the `reassoc` or `arcp` flag. A caller that was
    just compiled uses the function's own machine code, and one from the cache uses a copy that was optimised a
    second time. With those flags the two round differently, and one seed would give two runs.
    """

    def decorate(function: Callable) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # a read-only install and no writable home: each process then compiles for itself
            return njit(**options)(function)

    return decorate(function) if function else decorate
