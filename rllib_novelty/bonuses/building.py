"""From the estimators' names in a config to one agent's estimators, and to the team's bonus."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from novelty_envs.batched import Description
from novelty_envs.user_code import is_reference
from rllib_novelty.bonuses.estimators.entries import EntryCounts, SameWalk
from rllib_novelty.bonuses.estimators.rarity import FeatureNovelty
from rllib_novelty.bonuses.setup import EstimatorSetup
from rllib_novelty.bonuses.user_estimator import UserEstimator, UserTeamBonus
from rllib_novelty.config.schema import Bonus
from rllib_novelty.data.steps import Estimator
from rllib_novelty.names import BY_ENTRY, BY_FEATURE, TEAM_BONUSES
from rllib_novelty.seeding import Stream, generator

OfObservations = Callable[[np.ndarray], np.ndarray]


def _for_each_part(function: OfObservations, parts: int) -> OfObservations:
    """For observations that hold those of several agents side by side."""
    return function if parts == 1 else lambda joint: np.hstack([function(part) for part in np.hsplit(joint, parts)])


def setup_for(kind: str, bonus: Bonus, env: Description, agent: int) -> EstimatorSetup:
    if bonus.novelty.observation == "state" and kind != "team":
        env = env.as_its_state()
    parts = env.num_agents if bonus.novelty.observation == "team" and kind != "team" else 1
    size = env.view_size or len(env.scale)
    unbounded = range(size) if env.view_size else env.unbounded
    cells = dict(zip(env.positions, env.floor.walls.shape, strict=True)) if env.floor and env.positions else {}
    return EstimatorSetup(
        size=parts * size,
        num_actions=env.num_actions,
        continuous=env.continuous,
        window=bonus.novelty.window,
        normalise_rnd=bonus.novelty.normalise_rnd,
        scale=_for_each_part(np.copy if env.view_size else env.scaled, parts),
        keys_of=_for_each_part(env.keys_of, parts) if env.keys_of else None,
        rng=partial(generator, bonus.seed, Stream[kind.upper()], agent),
        agent=agent,
        num_agents=env.num_agents,
        config=bonus.estimator_config,
        kind=kind,
        state_size=env.state_size,
        state_scale=env.state_scale,
        external_state=tuple(env.external_state or range(env.state_size)),
        unbounded=tuple(part * size + entry for part in range(parts) for entry in unbounded),
        has_tight_bounds=env.has_tight_bounds,
        constant=tuple(np.flatnonzero(np.tile(env.low == env.high, parts)).tolist()),
        cells={part * size + entry: count for part in range(parts) for entry, count in cells.items()},
    )


def build_estimator(kind: str, bonus: Bonus, env: Description, agent: int) -> Estimator:
    name, setup = bonus.estimators[kind], setup_for(kind, bonus, env, agent)
    return UserEstimator(kind, name, bonus.sources, setup) if is_reference(name) else setup.build(name)


def build_estimators(bonus: Bonus, env: Description, agent: int) -> dict[str, Estimator]:
    """Those that the scheme uses, by kind. Two that count the same features share one walk through the batch."""
    if bonus.estimators == BY_FEATURE and bonus.scheme == "hybrid":
        product = FeatureNovelty(setup_for("lifelong", bonus, env, agent), by_rarity=True, first_only=True)
        return {"lifelong": product, "episodic": SameWalk(product)}
    if bonus.estimators == BY_ENTRY:
        counts = EntryCounts(setup_for("lifelong", bonus, env, agent))
        counts.prefers_new, counts.needs_old = True, bonus.scheme != "hybrid"
        return {"lifelong": counts, "episodic": SameWalk(counts)}
    return {kind: build_estimator(kind, bonus, env, agent) for kind in bonus.estimators}


def build_team_bonus(bonus: Bonus, env: Description) -> UserTeamBonus:
    """It sees whole observations, as the policies do, whatever `adapter.novelty_view` says."""
    whole = replace(env, view_size=0, keys_of=None) if env.view_size else env
    name = str(bonus.novelty.team)
    return UserTeamBonus("team", TEAM_BONUSES.get(name, name), bonus.sources, setup_for("team", bonus, whole, 0))
