"""Less of Python's garbage collection, for the processes that are wholly ours: the command and its workers."""

import atexit
import gc

ALLOCATIONS = 100_000  # of objects that are still alive, between two collections. Python's default is 700


def collect_seldom() -> None:
    """Ray, torch and matplotlib make a million objects as they load, all of which stay.

    By default Python searches them for garbage again and again, and once more at exit, which takes seconds.
    """
    gc.set_threshold(ALLOCATIONS)
    atexit.register(gc.freeze)
