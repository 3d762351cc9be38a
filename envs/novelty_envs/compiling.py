"""The two ways in which this project's functions are compiled.

A first run waits for the compiler, which takes at least a tenth of a second for each function, and far longer for
array expressions, for assignments between arrays and for most of NumPy's functions. So kernels are plain loops, and
leave all that is not slow to their callers in Python.
"""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

from novelty_envs.imports import imported_by

PACKAGES = "novelty_envs", "rllib_novelty"


@functools.cache
def _source_of(module: str) -> str:
    """Empty for a name that is no module of this project."""
    package, *inside = module.split(".")
    path = Path(sys.modules[package].__path__[0])
    files = path.joinpath(*inside).with_suffix(".py"), path.joinpath(*inside, "__init__.py")
    return "".join(file.read_text(encoding="utf-8") for file in files if file.is_file())


@functools.cache
def _digest_with_imports(module: str) -> str:
    """Of a module's source, and that of every module of this project that it imports, however indirectly."""
    sources, waiting = {}, [module] if module.startswith(PACKAGES) else []
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name] = _source_of(name)
            # The linter keeps a module's imports above its first definition. Parsing the rest would be slow.
            head, _, _ = sources[name].partition("\n\n\n")
            waiting += [other for other in imported_by(head) if other.startswith(PACKAGES)]
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()


class _Cache(FunctionCache):
    """numba's own cache watches only a kernel's file, though it compiles in constants and helpers from others."""

    def __init__(self, function: Callable) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = (
            self._cache_file._source_stamp,
            _digest_with_imports(str(function.__module__)),
        )


def compiled(function: Callable | None = None, *, allocates: bool = True, **options: Any) -> Any:
    """For a function that Python calls: `numba.njit`, with its cache wherever one can be written.

    One that makes no array can say so, and then spends no time on counting references to those that it is given.
    """
    options |= {"no_cfunc_wrapper": True, "_nrt": allocates}

    def decorate(function: Callable) -> Any:
        kernel = njit(**options)(function)
        with contextlib.suppress(RuntimeError):  # no folder can be written: each process then compiles for itself
            kernel._cache = _Cache(function)
        return kernel

    return decorate(function) if function else decorate


def helper(function: Callable | None = None, **options: Any) -> Any:
    """For a function that kernels call. It is compiled into them, and stays plain Python for anyone else.

    It cannot make an array. Nor may it have the `reassoc` or `arcp` flag. A caller that was just compiled uses the
    function's own machine code, and one from the cache uses a copy that was optimised a second time. With those
    flags the two round differently, and one seed would give two runs.
    """
    decorate = register_jitable(**{"fastmath": False, "error_model": "numpy", "_nrt": False} | options)
    return decorate(function) if function else decorate


@contextlib.contextmanager
def compile_times() -> Iterator[list[float]]:
    """Once the block has ended, the list has the seconds that it spent compiling, or loading compiled code."""
    seconds: list[float] = []
    with event.install_timer("numba:compiler_lock", seconds.append):
        yield seconds
