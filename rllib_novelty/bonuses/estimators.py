"""From an estimator's name in the config to one agent's estimator."""

from functools import partial

from novelty_envs.batched import Description
from rllib_novelty.bonuses.counts import EpisodicCount, LifelongCount, first_visit, inverse_root
from rllib_novelty.bonuses.embedding import EmbeddingNovelty, elliptical, least_distance
from rllib_novelty.bonuses.reachability import Reachability
from rllib_novelty.bonuses.rnd import Rnd
from rllib_novelty.bonuses.steps import Estimator
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.seeding import Stream, generator


def build_estimator(kind: str, config: TrialConfig, env: Description, agent: int) -> Estimator:
    """`kind` is `lifelong` or `episodic`."""
    name, window, size = getattr(config.novelty, kind), config.novelty.window, len(env.scale)
    rng = partial(generator, config.seed, Stream[kind.upper()], agent)
    if name == "rnd":
        return Rnd(env.scaled, size, rng(), config.novelty.normalise_rnd)
    if name == "reachability":
        return Reachability(env.scaled, size, window, rng)
    if name in ("distance", "e3b"):
        formula = least_distance if name == "distance" else elliptical
        return EmbeddingNovelty(env.scaled, size, env.num_actions, window, formula, rng())
    assert env.cells_of is not None, "the config has checked this"
    if name == "count":
        return LifelongCount(env.cells_of, env.num_cells)
    return EpisodicCount(env.cells_of, window, first_visit if name == "first-visit" else inverse_root)
