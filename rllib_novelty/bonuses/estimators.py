"""From an estimator's name in the config to one agent's estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from novelty_envs.batched import Description
from novelty_envs.user_code import is_reference
from rllib_novelty.bonuses.counts import EpisodicCount, LifelongCount, first_visit, inverse_root
from rllib_novelty.bonuses.embedding import EmbeddingNovelty, elliptical, least_distance
from rllib_novelty.bonuses.reachability import Reachability
from rllib_novelty.bonuses.rnd import Rnd
from rllib_novelty.bonuses.steps import Estimator
from rllib_novelty.bonuses.user_estimator import UserEstimator
from rllib_novelty.config.schema import COUNTING, Novelty
from rllib_novelty.seeding import Stream, generator


@dataclass(frozen=True)
class EstimatorSetup:
    """What one agent's estimator is built from."""

    size: int  # of an observation, as novelty sees it
    num_actions: int
    continuous: bool  # an action is a vector of `num_actions` numbers, which only stock PPO allows
    window: int | None  # `novelty.window`
    normalise_rnd: bool
    scale: Callable[[np.ndarray], np.ndarray]  # observations [n, size] -> a network's inputs, about [-1, 1]
    keys_of: Callable[[np.ndarray], np.ndarray] | None  # observations -> [n, k] int32, if they can be counted
    rng: Callable[..., np.random.Generator]  # `rng()`, `rng(0)`, `rng(1)`, ... are this estimator's own streams

    def build(self, name: str) -> Estimator:
        """A built-in estimator, which a user's own may build on."""
        if name == "rnd":
            return Rnd(self.scale, self.size, self.rng(), self.normalise_rnd)
        if name == "reachability":
            return Reachability(self.scale, self.size, self.window, self.rng)
        if name in ("distance", "e3b"):
            formula = least_distance if name == "distance" else elliptical
            return EmbeddingNovelty(self.scale, self.size, self.num_actions, self.window, formula, self.rng())
        if name not in COUNTING:
            raise ValueError(f"no built-in estimator is called '{name}'")
        if self.keys_of is None:
            raise ValueError(f"{name} counts cells, and these observations are continuous")
        if name == "count":
            return LifelongCount(self.keys_of)
        return EpisodicCount(self.keys_of, self.window, first_visit if name == "first-visit" else inverse_root)


def build_estimator(kind: str, novelty: Novelty, env: Description, seed: int, agent: int) -> Estimator:
    """`kind` is `lifelong` or `episodic`."""
    name = getattr(novelty, kind)
    setup = EstimatorSetup(
        size=env.view_size or len(env.scale),
        num_actions=env.num_actions,
        continuous=env.continuous,
        window=novelty.window,
        normalise_rnd=novelty.normalise_rnd,
        scale=np.copy if env.view_size else env.scaled,
        keys_of=env.keys_of,
        rng=partial(generator, seed, Stream[kind.upper()], agent),
    )
    return UserEstimator(kind, name, novelty.sources, setup) if is_reference(name) else setup.build(name)
