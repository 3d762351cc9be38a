"""The connectors of a trial, in order."""

from ray.rllib.connectors.connector_pipeline_v2 import ConnectorPipelineV2

from novelty_envs.batched import Description
from rllib_novelty.bonuses.estimators import build_estimator
from rllib_novelty.bonuses.schemes import SCHEMES
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.advantages import EstimateAdvantages
from rllib_novelty.connectors.novelty import ApplyScheme, EstimateNovelty, ShareNovelty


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
            EstimateAdvantages(config.ppo.gamma, config.ppo.gae_lambda),
        ]
    )
