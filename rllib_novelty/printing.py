"""What a user's code prints in a worker, which has no terminal."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from novelty_envs.documents import InputError

MAX_OUTPUT = 5_000_000  # bytes


def _refuse_breakpoint(*arguments: Any, **options: Any) -> None:
    raise InputError("breakpoint() cannot stop in a worker. Add --debug, which trains in your own process")


def _point_output_at(descriptors: list[int]) -> None:
    for own, stream, descriptor in zip((1, 2), (sys.stdout, sys.stderr), descriptors, strict=True):
        stream.flush()
        os.dup2(descriptor, own)


@contextmanager
def captured(receive: Callable[[str], object]) -> Iterator[None]:
    """Hands `receive` the end of all that the process prints meanwhile, through `logging` or from C too."""
    hook, sys.breakpointhook, former = sys.breakpointhook, _refuse_breakpoint, [os.dup(1), os.dup(2)]
    with tempfile.TemporaryFile() as file:
        _point_output_at([file.fileno()] * 2)
        try:
            yield
        finally:
            sys.breakpointhook = hook
            _point_output_at(former)
            for descriptor in former:
                os.close(descriptor)
            file.seek(max(file.seek(0, os.SEEK_END) - MAX_OUTPUT, 0))
            receive(file.read().decode(errors="replace"))
