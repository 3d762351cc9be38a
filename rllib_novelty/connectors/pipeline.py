"""The connectors of a trial, in order."""

from functools import partial

from ray.rllib.connectors.connector_pipeline_v2 import ConnectorPipelineV2
from ray.rllib.connectors.connector_v2 import ConnectorV2

from novelty_envs.batched import Description
from rllib_novelty.bonuses.estimators import build_estimator
from rllib_novelty.bonuses.influence import NoveltyLevels
from rllib_novelty.bonuses.posteriors import CountedPosterior, NeuralPosterior
from rllib_novelty.bonuses.schemes import SCHEMES
from rllib_novelty.config.schema import Bonus, TrialConfig
from rllib_novelty.connectors.advantages import EstimateAdvantages
from rllib_novelty.connectors.influence import AddInfluence
from rllib_novelty.connectors.novelty import ApplyScheme, EstimateNovelty, ShareNovelty
from rllib_novelty.seeding import Stream, generator


def _influence(config: TrialConfig, env: Description) -> AddInfluence:
    """The posterior is counted on GridWorld, and a network elsewhere."""
    coef, agents = config.novelty.influence_coef, range(env.num_agents)
    if env.tabular:
        return AddInfluence([CountedPosterior(env.num_actions) for _ in agents], NoveltyLevels(), coef)
    rngs = [partial(generator, config.seed, Stream.POSTERIOR, agent) for agent in agents]
    return AddInfluence([NeuralPosterior(env, rng) for rng in rngs], None, coef)


def bonus_connectors(bonus: Bonus, env: Description) -> list[ConnectorV2]:
    """From steps to the rewards to learn from, MACE's term aside."""
    estimators = {
        kind: [build_estimator(kind, bonus.novelty, env, bonus.seed, agent) for agent in range(env.num_agents)]
        for kind in SCHEMES[bonus.scheme].factors
    }
    return [
        EstimateNovelty(estimators, env.novelty_columns),
        ApplyScheme(bonus.scheme),
        ShareNovelty(bonus.sharing, bonus.novelty.coef),
    ]


def build_pipeline(config: TrialConfig, env: Description) -> ConnectorPipelineV2:
    return ConnectorPipelineV2(
        connectors=[
            *bonus_connectors(config, env),
            *([_influence(config, env)] if config.sharing == "mace" else []),
            EstimateAdvantages(config.ppo.gamma, config.ppo.gae_lambda),
        ]
    )
