"""From an estimator's name in the config to one agent's estimator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from novelty_envs.batched import Description
from rllib_novelty.bonuses.counts import EpisodicCount, LifelongCount, first_visit, inverse_root
from rllib_novelty.bonuses.embedding import EmbeddingNovelty, elliptical, least_distance
from rllib_novelty.bonuses.reachability import Reachability
from rllib_novelty.bonuses.rnd import Rnd
from rllib_novelty.bonuses.steps import Estimator
from rllib_novelty.config.schema import Novelty
from rllib_novelty.seeding import Stream, generator


@dataclass(frozen=True)
class EstimatorSetup:
    """What one agent's estimator is built from."""

    size: int  # of an observation, as novelty sees it
    num_actions: int
    window: int | None  # `novelty.window`
    scale: Callable[[np.ndarray], np.ndarray]  # observations [n, size] -> a network's inputs, about [-1, 1]
    keys_of: Callable[[np.ndarray], np.ndarray] | None  # observations -> [n, k] int32, if they can be counted
    rng: Callable[..., np.random.Generator]  # `rng()`, `rng(0)`, `rng(1)`, ... are this estimator's own streams


def build_estimator(kind: str, novelty: Novelty, env: Description, seed: int, agent: int) -> Estimator:
    """`kind` is `lifelong` or `episodic`."""
    name = getattr(novelty, kind)
    setup = EstimatorSetup(
        size=env.view_size or len(env.scale),
        num_actions=env.num_actions,
        window=novelty.window,
        scale=np.copy if env.view_size else env.scaled,
        keys_of=env.keys_of,
        rng=partial(generator, seed, Stream[kind.upper()], agent),
    )
    if name == "rnd":
        return Rnd(setup.scale, setup.size, setup.rng(), novelty.normalise_rnd)
    if name == "reachability":
        return Reachability(setup.scale, setup.size, setup.window, setup.rng)
    if name in ("distance", "e3b"):
        formula = least_distance if name == "distance" else elliptical
        return EmbeddingNovelty(setup.scale, setup.size, setup.num_actions, setup.window, formula, setup.rng())
    assert setup.keys_of is not None, "the config has checked this"
    if name == "count":
        return LifelongCount(setup.keys_of)
    return EpisodicCount(setup.keys_of, setup.window, first_visit if name == "first-visit" else inverse_root)
