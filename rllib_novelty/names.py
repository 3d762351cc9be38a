"""The built-in learners, schemes, sharings, estimators and recipes. Each list stands here, and only here."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

KINDS = "lifelong", "episodic"


class BuiltInLearner(NamedTuple):
    """It is named like a user's, so that reading a config imports no torch."""

    builder: str
    section: str  # of a config, which has its keys


LEARNERS = {
    "ppo": BuiltInLearner("rllib_novelty.algorithms.ppo:PpoLearner", "ppo"),
    "happo": BuiltInLearner("rllib_novelty.algorithms.happo:HappoLearner", "ppo"),
    "pqn": BuiltInLearner("rllib_novelty.algorithms.pqn:PqnLearner", "pqn"),
    "replay": BuiltInLearner("rllib_novelty.algorithms.qmix:ReplayLearner", "replay"),
    "improved-eoi": BuiltInLearner("rllib_novelty.methods.eoi:ImprovedEoi", "ppo"),
    "cds": BuiltInLearner("rllib_novelty.methods.cds:Cds", "replay"),
    "maven": BuiltInLearner("rllib_novelty.methods.maven:Maven", "replay"),
}
MIXERS = {"qplex": "rllib_novelty.methods.qplex:Qplex"}  # beside `vdn` and `qmix`
BUFFERS = {
    "uniform": "rllib_novelty.data.replay_buffer:ReplayBuffer",
    "prioritised": "rllib_novelty.methods.prioritised:PrioritisedBuffer",
}
TEAM_BONUSES = {"eoi": "rllib_novelty.methods.eoi:Eoi", "laies": "rllib_novelty.methods.laies:Laies"}


class Scheme(NamedTuple):
    """How an agent's two kinds of novelty combine."""

    factors: tuple[str, ...]  # the kinds that it needs, in the order of the formula's arguments
    formula: Callable[..., Any]
    estimators: Mapping[str, str] = {}  # a published bonus brings its own, whatever `novelty` names


SCHEMES = {
    "none": Scheme((), lambda: 0.0),
    "lifelong": Scheme(("lifelong",), lambda lifelong: lifelong),
    "episodic": Scheme(("episodic",), lambda episodic: episodic),
    "hybrid": Scheme(KINDS, np.multiply),
    "additive": Scheme(KINDS, np.add),
    "icm": Scheme(("lifelong",), lambda lifelong: lifelong, {"lifelong": "icm"}),
    "noveld": Scheme(KINDS, np.multiply, {"lifelong": "noveld", "episodic": "first-sight"}),
    "ngu": Scheme(KINDS, np.multiply, {"lifelong": "ngu", "episodic": "ngu"}),
}


def _team_sum(novelty: np.ndarray) -> np.ndarray:
    return np.broadcast_to(novelty.sum(axis=0), novelty.shape)


# From each agent's novelty [agent, time, env] to what each is rewarded for. `mace` adds its influence term to that.
SHARINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "local": lambda novelty: novelty,
    "sum": _team_sum,
    "mace": _team_sum,
}
PLAIN_SHARINGS = "local", "sum"  # where all agents have the same novelty, these differ only by a factor


class BuiltIn(NamedTuple):
    """An estimator. It is named like a user's, so that reading a config imports no torch."""

    builder: str  # in `bonuses/estimators/`, unless it has a package. It takes an `EstimatorSetup`
    counts: bool = False  # it needs observations that can be counted
    remembers: bool = False  # it keeps the whole observations of the running episodes


ESTIMATORS = {
    "lifelong": {
        "count": BuiltIn("counts:lifelong_count", counts=True),
        "entry-count": BuiltIn("entries:EntryCounts"),
        "feature-rarity": BuiltIn("rarity:rarity"),
        "rnd": BuiltIn("rnd:rnd"),
        "icm": BuiltIn("icm:Icm"),
        "noveld": BuiltIn("rnd:NovelD"),
        "ngu": BuiltIn("ngu:LifelongModulator"),
        "simhash": BuiltIn("rllib_novelty.methods.simhash:SimHash"),
    },
    "episodic": {
        "first-visit": BuiltIn("counts:first_visits", counts=True),
        "inverse-count": BuiltIn("counts:inverse_counts", counts=True),
        "first-sight": BuiltIn("counts:first_visits"),
        "entry-first-visit": BuiltIn("entries:EntryFirstVisits"),
        "feature-first-visit": BuiltIn("rarity:first_visits"),
        "distance": BuiltIn("embedding:distance", remembers=True),
        "reachability": BuiltIn("reachability:reachability", remembers=True),
        "e3b": BuiltIn("embedding:e3b", remembers=True),
        "ngu": BuiltIn("ngu:PseudoCounts", remembers=True),
    },
}
# Two pairs that cut observations into features. The first is for what the team has in common, and the second for
# what one agent sees.
BY_FEATURE = {"lifelong": "feature-rarity", "episodic": "feature-first-visit"}
BY_ENTRY = {"lifelong": "entry-count", "episodic": "entry-first-visit"}
WITHOUT_A_WINDOW = BY_FEATURE["episodic"], BY_ENTRY["episodic"]  # they keep features, and no observations

# A recipe is a set of defaults, which any key overrides.
RECIPES: dict[str, dict[str, Any]] = {
    "paper": {"pqn.bonus_weight": None, "replay.bonus_weight": None},
    "robust": {
        "novelty.lifelong": "entry-count",
        "novelty.episodic": "entry-first-visit",
        "novelty.coef": 1,
        "ppo.bonus_critic": True,
        "ppo.bonus_weight": 0.3,
        "ppo.bonus_critic_recedes": True,
        "ppo.normalise_values": True,
        "ppo.team_critic": True,
        "ppo.entropy_coef": 0.01,
        "ppo.kept_wins": 8,
        "ppo.shared_draws": 0.5,
        "ppo.scouts": 0.125,
        "ppo.optimiser": "soap",
        "ppo.epochs": 1,
        "ppo.minibatches": 8,
        "ppo.gae_lambda": 0.95,
        "ppo.lr": [[0, 3e-3], [10e6, 6e-4]],
        "ppo.chunk_length": 50,
        "model.memory": "mingru",
        "model.symlog": True,
    },
}

# Where an action has real numbers. Their entropy is a sum with no upper bound, and a step moves their mean further.
ROBUST_FOR_REALS = {"ppo.entropy_coef": 0.001, "ppo.lr": [[0, 1.2e-3], [10e6, 3e-4]]}

# The published methods' own settings, as their authors' code has them. docs/methods/published.md has the formulas.
METHODS: dict[str, dict[str, Any]] = {
    "eoi": {"estimator_config.sharpness": 0.2},
    "improved-eoi": {
        "estimator_config.sharpness": 0.1,
        "estimator_config.episode_ratio": 0.4,
        "estimator_config.explore_ratio": 0.2,
    },
    "cds": {
        "estimator_config.beta": 0.05,
        "estimator_config.beta1": 0.5,
        "estimator_config.beta2": 1.0,
        "estimator_config.l1_weight": 0.1,
        "replay.agent_index": False,
    },
    "maven": {
        "estimator_config.mi_weight": 0.001,
        "estimator_config.hypernetwork": True,
        "estimator_config.bandit": "policy",
        "estimator_config.discriminator": "gru",
        "model.latent_size": 16,
    },
    "laies": {"estimator_config.largest_effect": 0.006, "estimator_config.team_weight": 0.02},
}

# The standard learners, with no bonus. docs/methods/baselines.md names their sources and each departure.
OF_MAPPOS_AUTHORS = {
    "scheme": "none",
    "ppo.share_weights": True,
    "ppo.num_envs": 32,
    "ppo.rollout_length": 100,
    "ppo.chunk_length": 10,
    "ppo.epochs": 5,
    "ppo.lr": 5e-4,
    "ppo.gae_lambda": 0.95,
    "ppo.entropy_coef": 0.01,
    "ppo.normalise_values": True,
    "model.symlog": True,
}
OF_EPYMARL = {
    "scheme": "none",
    "learner": "replay",
    "replay.batch_episodes": 32,
    "replay.episodes_per_update": 1,
    "replay.lr": 5e-4,
    "replay.trace": 0,
    "replay.epsilon": [[0, 1], [5e4, 0.05]],
    "replay.td_coef": 1,
    "replay.bootstrap_time_limits": False,
    "replay.standardise_rewards": True,
    "model.symlog": True,
}
AS_PUBLISHED: dict[str, dict[str, Any]] = {
    "ippo": OF_MAPPOS_AUTHORS,
    "mappo": OF_MAPPOS_AUTHORS | {"ppo.critic": "state", "ppo.team_critic": True},
    "happo": OF_MAPPOS_AUTHORS | {"ppo.critic": "state", "learner": "happo", "ppo.share_weights": False},
    **{mixer: OF_EPYMARL | {"replay.mixer": mixer} for mixer in ("vdn", "qmix", "qplex")},
    "cds": OF_EPYMARL | {"learner": "cds", "replay.mixer": "qplex", "replay.buffer": "prioritised"},
    "maven": OF_EPYMARL | {"learner": "maven"},
}
# EOI and LAIES get `robust`'s learner, on which each is the one way to explore.
WITHOUT_EXPLORING = RECIPES["robust"] | {"scheme": "none", "ppo.kept_wins": 0}
RECIPES |= AS_PUBLISHED | {
    "eoi": WITHOUT_EXPLORING | {"novelty.team": "eoi", "novelty.least_weight": 1, "ppo.bonus_weight": 0.25},
    "improved-eoi": WITHOUT_EXPLORING | {"learner": "improved-eoi"},
    "laies": WITHOUT_EXPLORING | {"novelty.team": "laies"},
}
