"""The connectors of a trial, in order."""

from functools import partial

from ray.rllib.connectors.connector_pipeline_v2 import ConnectorPipelineV2

from novelty_envs.batched import Description
from rllib_novelty.bonuses.estimators import build_estimator
from rllib_novelty.bonuses.influence import NoveltyLevels
from rllib_novelty.bonuses.posteriors import CountedPosterior, NeuralPosterior
from rllib_novelty.bonuses.schemes import SCHEMES
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.advantages import EstimateAdvantages
from rllib_novelty.connectors.influence import AddInfluence
from rllib_novelty.connectors.novelty import ApplyScheme, EstimateNovelty, ShareNovelty
from rllib_novelty.seeding import Stream, generator


def _influence(config: TrialConfig, env: Description) -> AddInfluence:
    """The posterior is counted where observations can be, and a network elsewhere."""
    coef, agents = config.novelty.influence_coef, range(env.num_agents)
    if env.num_cells:
        return AddInfluence([CountedPosterior(env.num_actions) for _ in agents], NoveltyLevels(), coef)
    sizes = len(env.scale), env.num_actions, env.num_agents - 1
    rngs = [partial(generator, config.seed, Stream.POSTERIOR, agent) for agent in agents]
    return AddInfluence([NeuralPosterior(env.scaled, *sizes, rng) for rng in rngs], None, coef)


def build_pipeline(config: TrialConfig, env: Description) -> ConnectorPipelineV2:
    estimators = {
        kind: [build_estimator(kind, config, env, agent) for agent in range(env.num_agents)]
        for kind in SCHEMES[config.scheme].factors
    }
    return ConnectorPipelineV2(
        connectors=[
            EstimateNovelty(estimators),
            ApplyScheme(config.scheme),
            ShareNovelty(config.sharing, config.novelty.coef),
            *([_influence(config, env)] if config.sharing == "mace" else []),
            EstimateAdvantages(config.ppo.gamma, config.ppo.gae_lambda),
        ]
    )
