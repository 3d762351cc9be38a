"""The global random generators of Python, NumPy and torch, from which much research code draws."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seeds them all, and afterwards leaves them as they were. Torch's are left alone until they are in use."""
    torch = sys.modules.get("torch")
    of_torch = [torch.default_generator, *torch.cuda.default_generators] if torch else []
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    torch_states = [generator.get_state() for generator in of_torch]
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    for generator in of_torch:
        generator.manual_seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
        for generator, state in zip(of_torch, torch_states, strict=True):
            generator.set_state(state)
