"""How an agent's lifelong and episodic novelty combine, and how a team shares the result."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Scheme(NamedTuple):
    factors: tuple[str, ...]  # the kinds of novelty that it needs, in the order of the formula's arguments
    formula: Callable[..., np.ndarray | float]


SCHEMES = {
    "none": Scheme((), lambda: 0.0),
    "lifelong": Scheme(("lifelong",), lambda lifelong: lifelong),
    "episodic": Scheme(("episodic",), lambda episodic: episodic),
    "hybrid": Scheme(("lifelong", "episodic"), lambda lifelong, episodic: lifelong * episodic),
    "additive": Scheme(("lifelong", "episodic"), lambda lifelong, episodic: lifelong + episodic),
}


def shared(novelty: np.ndarray, sharing: str) -> np.ndarray:
    """The novelty [agent, time, env] that each agent is paid for."""
    return novelty if sharing == "local" else np.broadcast_to(novelty.sum(axis=0), novelty.shape)
