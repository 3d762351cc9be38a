"""The sections of a config. Those of the learners stand beside them, in `algorithms/`.

A comment that starts with `#:` describes a key for docs/reference/keys.md, which docs/keys.py writes.
"""

from typing import Annotated

from pydantic import Field

from novelty_envs.documents import Document, Real, Whole
from novelty_envs.outside.adapter import Adapter
from rllib_novelty.algorithms.ppo_config import Ppo
from rllib_novelty.algorithms.pqn_config import Pqn
from rllib_novelty.algorithms.qmix_config import Replay
from rllib_novelty.config.fields import NoneAsNull, one_of
from rllib_novelty.config.schedules import NotNegativeSchedule
from rllib_novelty.names import ESTIMATORS, TEAM_BONUSES


class Novelty(Document):
    #: The [lifelong estimator](../methods/paper.md#the-estimators), or `file.py:Class`.
    lifelong: Annotated[str, one_of(ESTIMATORS["lifelong"], own="MyBonus")] = "count"
    #: The episodic estimator, or `file.py:Class`.
    episodic: Annotated[str, one_of(ESTIMATORS["episodic"], own="MyBonus")] = "first-visit"
    #: [A bonus for the whole team](../guides/own-bonus.md#a-bonus-for-the-team): `eoi`, `laies` or `file.py:Class`.
    team: Annotated[Annotated[str, one_of(TEAM_BONUSES, own="MyBonus")] | None, NoneAsNull] = None
    #: How many observations the episodic memory holds. `null` is the whole episode.
    window: Annotated[Whole | None, NoneAsNull] = Field(None, ge=1)
    coef: NotNegativeSchedule = 10.0  #: The coefficient of the bonus, or a schedule.
    #: The share of its weight that the bonus keeps [once exploring ends](../methods/robust.md#when-exploring-ends).
    #: With 0, PPO then stops computing it.
    least_weight: Real = Field(0.05, ge=0, le=1)
    influence_coef: Real = Field(0.1, ge=0)  #: The coefficient of [MACE's term](../methods/published.md#mace).
    normalise_rnd: bool = False  #: Divide RND's error by its running standard deviation.
    #: What the estimators see: the agent's `own` observation, the whole `team`'s, or the global `state`.
    observation: Annotated[str, one_of(("own", "team", "state"))] = "own"


class Model(Document):
    #: `mlp`, `cnn` or [`file.py:function`](../guides/own-learner.md#a-network).
    network: Annotated[str, one_of(("mlp", "cnn"), own="build")] = "mlp"
    #: `first` or `last`: the axis that has an image's channels. By default its shape decides.
    channels: Annotated[str, one_of(("first", "last"))] | None = None
    hidden: Whole = Field(64, ge=2, le=512)  #: The units in a layer, and in a memory.
    depth: Whole = Field(2, ge=1, le=16)  #: The MLP's hidden layers.
    memory: Annotated[str, one_of(("gru", "mingru"))] = "gru"  #: `gru` or `mingru`, with `ppo.recurrent`.
    layer_norm: bool = True  #: LayerNorm after each hidden layer.
    sines: bool = True  #: On GridWorld, add sines and cosines of the position to the input.
    symlog: bool = False  #: Squash the dimensions that have no bounds, by a logarithm.
    standardise: bool = False  #: Standardise the MLP's inputs by their running mean and standard deviation.
    #: The size of [each episode's latent](../guides/own-learner.md#change-how-the-team-acts). 0 is none.
    latent_size: Whole = Field(0, ge=0, le=256)


class Evaluation(Document):
    #: The environment steps between [evaluations](metrics.md#evaluation). With `null`, there is only the last.
    every: Annotated[Whole | None, NoneAsNull] = Field(None, ge=1)
    episodes: Whole = Field(100, ge=1, le=100_000)  #: The episodes in each half of an evaluation.


SECTIONS: dict[str, type[Document]] = {
    "adapter": Adapter,
    "novelty": Novelty,
    "ppo": Ppo,
    "pqn": Pqn,
    "replay": Replay,
    "model": Model,
    "evaluation": Evaluation,
}
OPEN_SECTIONS = "env_config", "estimator_config"  # their keys are for an environment, or for a user's estimator
