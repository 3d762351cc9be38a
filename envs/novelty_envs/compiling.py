"""The two ways in which this project's functions are compiled.

A first run waits for the compiler, which takes at least a tenth of a second for each function, and far longer for
array expressions, for assignments between arrays and for most of NumPy's functions. So kernels are plain loops, and
leave all that is not slow to their callers in Python.
"""

from collections.abc import Callable
from typing import Any

from numba import njit
from numba.extending import register_jitable


def compiled(function: Callable | None = None, *, allocates: bool = True, **options: Any) -> Any:
    """For a function that Python calls: `numba.njit`, with its cache wherever one can be written.

    One that makes no array can say so, and then spends no time on counting references to those that it is given.
    """
    options |= {"no_cfunc_wrapper": True, "_nrt": allocates}

    def decorate(function: Callable) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # a read-only install and no writable home: each process then compiles for itself
            return njit(**options)(function)

    return decorate(function) if function else decorate


def helper(function: Callable | None = None, **options: Any) -> Any:
    """For a function that kernels call. It is compiled into them, and stays plain Python for anyone else.

    It cannot make an array. Nor may it have the `reassoc` or `arcp` flag. A caller that was just compiled uses the
    function's own machine code, and one from the cache uses a copy that was optimised a second time. With those
    flags the two round differently, and one seed would give two runs.
    """
    decorate = register_jitable(**{"fastmath": False, "error_model": "numpy", "_nrt": False} | options)
    return decorate(function) if function else decorate
