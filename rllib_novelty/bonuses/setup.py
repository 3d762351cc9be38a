"""What an estimator is built from."""

import copy
import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rllib_novelty.data.steps import Estimator
from rllib_novelty.names import ESTIMATORS, KINDS


@dataclass(frozen=True)
class EstimatorSetup:
    """What one agent's estimator is built from."""

    size: int  #: of an observation, as novelty sees it
    num_actions: int
    continuous: bool  #: an action is a vector of `num_actions` numbers, as for a Box or a MultiDiscrete
    window: int | None  #: `novelty.window`
    normalise_rnd: bool
    scale: Callable[[np.ndarray], np.ndarray]  #: observations [n, size] -> a network's inputs, about [-1, 1]
    keys_of: Callable[[np.ndarray], np.ndarray] | None  #: observations -> [n, k] int32, if they can be counted
    rng: Callable[..., np.random.Generator]  #: `rng()`, `rng(0)`, `rng(1)`, ... are this estimator's own streams
    agent: int = 0  #: the index of the agent that it belongs to
    num_agents: int = 1
    config: dict[str, Any] = field(default_factory=dict)  #: `estimator_config`
    kind: str = "lifelong"  #: or "episodic" or "team": the key that named it
    state_size: int = 0  #: of the task's global state, if it has one
    state_scale: np.ndarray | float = 1.0  #: the state times this suits a network
    external_state: tuple[int, ...] = ()  #: its dimensions that are not the team's own, or else all
    unbounded: tuple[int, ...] = ()  #: the dimensions that `scale` may leave outside [-1, 1]
    has_tight_bounds: bool = False  #: the values of every dimension are known to fill its bounds
    constant: tuple[int, ...] = ()  #: the dimensions that cannot change
    cells: dict[int, int] = field(default_factory=dict)  #: by dimension that is a position, the cells along it

    def __post_init__(self) -> None:
        object.__setattr__(self, "config", copy.deepcopy(self.config))  # no estimator can change another's

    def build(self, name: str) -> Estimator:
        """A built-in estimator, which a user's own may build on."""
        found = [ESTIMATORS[kind][name] for kind in (self.kind, *KINDS) if name in ESTIMATORS.get(kind, ())]
        if not found:
            raise ValueError(f"no built-in estimator is called '{name}'")
        if found[0].counts and self.keys_of is None:
            raise ValueError(f"{name} counts cells, and these observations are continuous")
        module, _, builder = found[0].builder.partition(":")
        module = module if "." in module else f"{__package__}.estimators.{module}"
        return getattr(importlib.import_module(module), builder)(self)
