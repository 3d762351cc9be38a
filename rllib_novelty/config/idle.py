"""Which settings cannot change a trial, given its others."""

from novelty_envs.user_code import is_reference
from rllib_novelty.algorithms.config import COMMON_KEYS
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.config.sections import SECTIONS
from rllib_novelty.names import KINDS, LEARNERS, METHODS, PLAIN_SHARINGS


def keys_of_other_learners(config: TrialConfig) -> list[str]:
    others = sorted({learner.section for learner in LEARNERS.values()} - {config.section})
    keys = [f"{name}.{key}" for name in others for key in SECTIONS[name].model_fields]
    return [key for key in keys if key not in COMMON_KEYS]


def idle_keys(config: TrialConfig) -> dict[str, str]:
    """Each such key, with the reason. A user's estimator may read any setting that it is handed."""
    used, model = config.estimators, config.model
    has_own = any(map(is_reference, (*used.values(), config.novelty.team, config.ppo.extra_loss, config.learner)))
    by_scheme = f"scheme {config.scheme} does not use it"
    idle = {f"novelty.{kind}": by_scheme for kind in KINDS if used.get(kind) != getattr(config.novelty, kind)}
    idle |= config.family.idle_keys
    if not used:
        idle |= dict.fromkeys(("novelty.influence_coef", "novelty.observation"), by_scheme)
    if not used and not is_reference(config.sharing):
        idle["sharing"] = by_scheme
    if (
        used
        and config.is_one_for_the_team
        and config.updates.bonus_weight is not None
        and config.sharing in PLAIN_SHARINGS
    ):
        idle["sharing"] = "every agent has the same novelty. To compare sharings, set `novelty.observation: own`"
    if not config.has_bonus:
        weights = f"{config.section}.bonus_weight", "novelty.coef", "ppo.bonus_critic"
        idle |= dict.fromkeys(weights, by_scheme)
    if not config.has_bonus or config.updates.bonus_weight is None:
        idle["novelty.least_weight"] = "no bonus has a weight that decays"
    if config.sharing != "mace":
        idle["novelty.influence_coef"] = "only `sharing: mace` uses it"
    if not has_own:
        read = [key for name in config.published_methods for key in METHODS[name]]
        unread = [key for key in map("estimator_config.{}".format, config.estimator_config) if key not in read]
        idle |= dict.fromkeys(unread, "only code of your own reads it")
        if "episodic" not in used:
            idle["novelty.window"] = "no episodic estimator is in use"
        if used.get("lifelong") != "rnd":
            idle["novelty.normalise_rnd"] = "the lifelong estimator in use is not rnd"
    if not config.uses_channels:
        idle["model.channels"] = "no network here tells an image's channels from its sides"
    if model.network != "mlp":
        idle |= dict.fromkeys(("model.depth", "model.standardise"), "only `model.network: mlp` uses it")
    if not config.common.recurrent:
        idle |= dict.fromkeys(("model.memory", "ppo.chunk_length"), "it acts only with `ppo.recurrent`")
    if not config.common.share_weights:
        idle["ppo.sum_gradients"] = "it acts only with `ppo.share_weights`"
    if model.network != "mlp" and not config.common.recurrent:
        idle["model.layer_norm"] = "only `model.network: mlp` and a memory use it"
    if is_reference(model.network) and not config.common.recurrent:
        idle["model.hidden"] = "your network sets its own size"
    idle |= config.updates.idle_keys(config)
    return idle | dict.fromkeys(
        keys_of_other_learners(config), f"learner {config.built_in_learner} does not use it"
    )
