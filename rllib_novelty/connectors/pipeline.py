"""The connectors of a trial, in order."""

from functools import partial

from ray.rllib.connectors.connector_pipeline_v2 import ConnectorPipelineV2
from ray.rllib.connectors.connector_v2 import ConnectorV2

from novelty_envs.batched import Description
from rllib_novelty.bonuses.adaptive import AdaptiveBonus
from rllib_novelty.bonuses.estimators import build_estimator
from rllib_novelty.bonuses.influence import NoveltyLevels
from rllib_novelty.bonuses.posteriors import CountedPosterior, NeuralPosterior
from rllib_novelty.bonuses.schemes import SCHEMES
from rllib_novelty.config.schema import Bonus, TrialConfig
from rllib_novelty.connectors.advantages import EstimateAdvantages
from rllib_novelty.connectors.influence import AddInfluence
from rllib_novelty.connectors.novelty import AdaptNovelty, ApplyScheme, EstimateNovelty, ShareNovelty
from rllib_novelty.seeding import Stream, generator


def _influence(config: TrialConfig, env: Description) -> AddInfluence:
    """The posterior is counted on GridWorld, and a network elsewhere."""
    coef, agents = config.novelty.influence_coef, range(env.num_agents)
    if env.tabular:
        return AddInfluence([CountedPosterior(env.num_actions) for _ in agents], NoveltyLevels(), coef)
    rngs = [partial(generator, config.seed, Stream.POSTERIOR, agent) for agent in agents]
    return AddInfluence([NeuralPosterior(env, rng) for rng in rngs], None, coef)


def bonus_connectors(bonus: Bonus, env: Description, gamma: float) -> list[ConnectorV2]:
    """From steps to the rewards to learn from, MACE's term aside."""
    novelty, agents = bonus.novelty, range(env.num_agents)
    estimators = {
        kind: [build_estimator(kind, novelty, env, bonus.seed, agent) for agent in agents]
        for kind in SCHEMES[bonus.scheme].factors
    }
    scoring = [EstimateNovelty(estimators, env.novelty_columns), ApplyScheme(bonus.scheme)]
    if bonus.scheme != "adaptive":
        return [*scoring, ShareNovelty(bonus.sharing, novelty.coef)]
    team = [AdaptiveBonus(novelty.level, novelty.episodic_share, novelty.recede, gamma) for _ in agents]
    coef = 1 if bonus.sharing == "local" else 1 / env.num_agents  # a sum would outgrow the level
    return [*scoring, AdaptNovelty(team), ShareNovelty(bonus.sharing, coef)]


def build_pipeline(config: TrialConfig, env: Description) -> ConnectorPipelineV2:
    return ConnectorPipelineV2(
        connectors=[
            *bonus_connectors(config, env, config.ppo.gamma),
            *([_influence(config, env)] if config.sharing == "mace" else []),
            EstimateAdvantages(config.ppo.gamma, config.ppo.gae_lambda),
        ]
    )
