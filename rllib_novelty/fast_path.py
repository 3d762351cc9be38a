"""The one switch between the plain code, which is there to be read and changed, and its fast twins.

Part             Plain                                  Fast
table            `Actors.act`, at every step            the actor's outputs, once for each distinct observation
ppo_loss         `ppo_loss` over samples, by autograd   sums over equal observations, with a gradient by hand
mlp, relu        `forward`, by autograd                 compiled passes
gru, mingru      `Recurrent.recur`, by autograd         compiled loops over time
adam             torch's operators                      one compiled loop

A test holds each twin equal to the plain code. A twin declines what it cannot serve, such as a GPU or a user's
network. The plain code always runs for the parts that RLLIB_NOVELTY_PLAIN names, as in `mlp,table` or with `all`,
and for those whose file in `kernels/` is missing.
"""

import functools
import importlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

switched_off = set(os.environ.get("RLLIB_NOVELTY_PLAIN", "").split(","))


def is_on(part: str) -> bool:
    return part not in switched_off and "all" not in switched_off


@functools.cache
def _module(part: str) -> Any:
    is_there = (Path(__file__).parent / "kernels" / f"{part}.py").exists()
    return importlib.import_module(f"rllib_novelty.kernels.{part}") if is_there else None


def kernels_of(part: str) -> Any:
    """Its module in `kernels/`, or None if the plain code is to run."""
    return _module(part) if is_on(part) else None


def has_twin(part: str) -> Callable[[Function], Function]:
    """The twin has the same name and arguments, and returns `NotImplemented` to decline."""

    def decorate(plain: Any) -> Any:
        @functools.wraps(plain)
        def fastest(*arguments: Any) -> Any:
            kernels = kernels_of(part)
            result = getattr(kernels, plain.__name__)(*arguments) if kernels else NotImplemented
            return plain(*arguments) if result is NotImplemented else result

        return fastest

    return decorate
