"""The sections of a config, with the paper's values for GridWorld as their defaults.

A comment that starts with `#:` describes a key for docs/reference/keys.md, which docs/keys.py writes.
"""

import math
from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, PlainValidator, TypeAdapter, ValidationError, model_validator

from novelty_envs import user_code
from novelty_envs.documents import Document, Real, Whole, nearest
from novelty_envs.outside.adapter import Adapter
from rllib_novelty.config.schedules import NotNegativeSchedule, PositiveSchedule, Schedule
from rllib_novelty.names import ESTIMATORS, TEAM_BONUSES


def one_of(names: Collection[str], own: str | None = None) -> BeforeValidator:
    """With `own`, a user's code may stand in place of a name, and `own` is an example of what to call it."""

    def check(value: Any) -> str:
        if own and user_code.is_reference(value):
            return value
        name = str(value).strip().lower()
        if value is None or not name:
            raise ValueError(f"is blank. Give one of {', '.join(names)}, or leave the key out")
        if name in names:
            return name
        if own and name.endswith(".py"):
            raise ValueError(f"name the {'class' if own[0].isupper() else 'function'} too, as in {value}:{own}")
        if not names:
            raise ValueError(f"expected file.py:{own}, got '{value}'")
        or_own = f" For one of your own, write file.py:{own}" if own else ""
        raise ValueError(f"unknown name '{value}'. Did you mean '{nearest(name, names)}'?{or_own}")

    return BeforeValidator(check)


NoneAsNull = BeforeValidator(lambda value: None if str(value).lower() == "none" else value)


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
    influence_coef: Real = Field(0.1, ge=0)  #: The coefficient of [MACE's term](../methods/published.md#mace).
    normalise_rnd: bool = False  #: Divide RND's error by its running standard deviation.
    #: What the estimators see: the agent's `own` observation, or the whole `team`'s.
    observation: Annotated[str, one_of(("own", "team"))] = "own"


def _true_false_or_type(value: Any) -> bool | str:
    if str(value).strip().lower() == "type":
        return "type"
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise ValueError(f"expected true, false or type, got {value!r:.60}") from None


class Common(Document):
    """What a batch is, how far rewards count, and whose networks are one. These serve every learner.

    Users write them as keys of `ppo`, and the code reads them from `TrialConfig.common`.
    """

    num_envs: Whole = Field(128, ge=1)  #: The environments that are stepped side by side, over all EnvRunners.
    rollout_length: Whole = Field(300, ge=1)  #: The steps of each environment in a batch.
    gamma: Real = Field(0.99, ge=0, le=1)  #: The discount.
    recurrent: bool = False  #: Give the networks [a memory](../methods/learners.md#memory).
    #: The fewest steps that a memory's gradients run through. `null` is the whole rollout.
    chunk_length: Annotated[Whole | None, NoneAsNull] = Field(None, ge=1)
    #: `true` for one set of weights for all agents, or `type` for one for each type.
    share_weights: Annotated[bool | str, PlainValidator(_true_false_or_type)] = False

    @property
    def chunk_steps(self) -> int:
        """How far a memory's gradients reach: the fewest steps that divide a rollout, and are enough."""
        whole = self.rollout_length
        enough = range(self.chunk_length, whole // 2 + 1) if self.recurrent and self.chunk_length else ()
        return next((steps for steps in enough if not whole % steps), whole)

    @property
    def num_chunks(self) -> int:
        """In a batch."""
        return self.num_envs * self.rollout_length // self.chunk_steps


COMMON_KEYS = tuple(f"ppo.{key}" for key in Common.model_fields)


class Updates(Document):
    """A learner's own keys, with all that the rest of the package must know of that learner."""

    defaults: ClassVar[dict[str, Any]] = {}  # for keys of other sections
    takes_only_discrete: ClassVar[bool] = False
    in_rllibs_words: ClassVar[dict[str, str]] = {}  # by the name of a setting of RLlib's, the key that it is

    lr: PositiveSchedule
    bonus_weight: Real | None
    grad_clip: Real = Field(10.0, gt=0)  #: The largest norm of a gradient.

    @property
    def critic_sees(self) -> str:
        """What judges the team: "own" observations, or all of them if "central", or the global "state"."""
        return "own"

    @property
    def weighs_bonus(self) -> bool:
        """If so, it gets the bonus apart from the task's reward."""
        return False

    @property
    def chance_of_random_action(self) -> Schedule | None:
        """Where its actors give action values, and not logits."""
        return None

    @property
    def episodes_before_update(self) -> int:
        return 0

    @property
    def num_minibatches(self) -> int:
        """The parts that each batch is dealt into."""
        return getattr(self, "minibatches", 1)


class Ppo(Updates, Common):
    in_rllibs_words = {
        "num_epochs": "epochs",
        "lambda_": "gae_lambda",
        "clip_param": "clip",
        "entropy_coeff": "entropy_coef",
    }

    lr: PositiveSchedule = 7e-4  #: Adam's step size, or a schedule.
    epochs: Whole = Field(10, ge=1)  #: The passes over each batch.
    minibatches: Whole = Field(1, ge=1)  #: The random parts that a batch is dealt into.
    gae_lambda: Real = Field(0.97, ge=0, le=1)  #: The lambda of GAE.
    clip: Real = Field(0.2, gt=0)  #: The clip of the probability ratio, and of the value's change.
    entropy_coef: NotNegativeSchedule = 0.05  #: The entropy's coefficient, or a schedule.
    #: [A floor under the entropy](../methods/robust.md#a-floor-under-the-entropy), as a share of a uniform
    #: policy's.
    entropy_floor: Real = Field(0.0, ge=0, lt=1)
    #: The wins in a batch below which they count as [rare](../methods/robust.md#while-wins-are-rare). 0 switches
    #: that off.
    kept_wins: Whole = Field(0, ge=0, le=1000)
    #: While wins are rare: the largest share of steps on which the agents share a random number.
    shared_draws: Real = Field(0.0, ge=0, le=1)
    #: While wins are rare: the largest share of environments that act at random.
    scouts: Real = Field(0.0, ge=0, le=0.5)
    optimistic: bool = False  #: Set negative advantages to 0.
    #: What the critic sees: the agent's `own` observation, all of them if `central`, or the global `state`.
    critic: Annotated[str, one_of(("own", "central", "state"))] = "own"
    #: A shared `central` or `state` critic runs once for the team, with an output for each agent.
    team_critic: bool = False
    #: `file.py:function`, [a term on each actor's loss](../guides/own-learner.md#a-term-on-one-actors-loss).
    extra_loss: Annotated[Annotated[str, one_of((), own="my_loss")] | None, NoneAsNull] = None
    #: Give the bonus [a critic of its own](../methods/robust.md#a-critic-for-the-bonus).
    bonus_critic: bool = False
    #: The weight of that critic's standardised advantages. With `null`, they are added as they are.
    bonus_weight: Annotated[Real | None, NoneAsNull] = Field(None, ge=0)
    bonus_critic_recedes: bool = False  #: That critic trains for fewer epochs as the bonus decays.
    normalise_values: bool = False  #: Standardise the critics' targets, by PopArt.

    @model_validator(mode="after")
    def _weight_has_its_critic(self) -> Self:
        if self.bonus_weight is not None and not self.bonus_critic:
            raise ValueError("bonus_weight weighs the advantages of the bonus's own critic. Set bonus_critic too")
        return self

    @property
    def critic_sees(self) -> str:
        return self.critic

    @property
    def weighs_bonus(self) -> bool:
        return self.bonus_critic


Mixer = Annotated[str, one_of(("none", "vdn", "qmix"), own="MyMixer")]


class QLearning(Updates):
    """What the two learners of action values have in common."""

    takes_only_discrete = True

    mixer: Mixer
    epsilon: NotNegativeSchedule
    #: An episode's bonuses as a share of the task's reward. With `null`, the bonus is added as it is.
    bonus_weight: Annotated[Real | None, NoneAsNull] = Field(0.3, ge=0)

    @model_validator(mode="after")
    def _epsilon_is_a_chance(self) -> Self:
        values = [value for _, value in self.epsilon] if isinstance(self.epsilon, list) else [self.epsilon]
        if max(values) > 1:
            raise ValueError("epsilon is the chance of a random action, and so at most 1")
        return self

    @property
    def critic_sees(self) -> str:
        return "own" if self.mixer in ("none", "vdn") else "state"

    @property
    def chance_of_random_action(self) -> Schedule:
        return self.epsilon


class Pqn(QLearning):
    defaults = {"ppo.num_envs": 32, "ppo.rollout_length": 64, "ppo.gamma": 0.97}  # its targets move once a batch
    in_rllibs_words = {"num_epochs": "epochs", "lambda_": "trace"}

    mixer: Mixer = "vdn"  #: `none`, `vdn`, `qmix` or `file.py:Class`.
    lr: PositiveSchedule = 1e-3  #: Adam's step size, or a schedule.
    epochs: Whole = Field(4, ge=1)  #: The passes over each batch.
    minibatches: Whole = Field(4, ge=1)  #: The random parts that a batch is dealt into.
    trace: Real = Field(0.5, ge=0, le=1)  #: The lambda of Q(lambda).
    #: The chance of a random action, or a schedule.
    epsilon: NotNegativeSchedule = [[0.0, 1.0], [2e5, 0.2], [1e6, 0.05]]

    @property
    def weighs_bonus(self) -> bool:
        return self.bonus_weight is not None


class Replay(QLearning):
    """With the defaults of PyMARL2 (Hu et al., 2021)."""

    defaults = {
        **{"ppo.num_envs": 32, "ppo.rollout_length": 64, "ppo.share_weights": True},
        **{"ppo.recurrent": True, "ppo.chunk_length": None, "model.memory": "gru", "model.depth": 1},
    }
    in_rllibs_words = {"lambda_": "trace"}

    mixer: Mixer = "qmix"  #: `none`, `vdn`, `qmix` or `file.py:Class`.
    lr: PositiveSchedule = 1e-3  #: Adam's step size, or a schedule.
    trace: Real = Field(0.6, ge=0, le=1)  #: The lambda of Q(lambda), which PyMARL2 calls `td_lambda`.
    epsilon: NotNegativeSchedule = [[0.0, 1.0], [1e5, 0.05]]  #: The chance of a random action, or a schedule.
    buffer_episodes: Whole = Field(5000, ge=1)  #: The most episodes that the buffer holds.
    #: The most megabytes that they take, in memory and in a checkpoint. At most 1,000.
    buffer_mb: Real = Field(200.0, gt=0, le=1000)
    #: The episodes in a minibatch. Updates begin once the buffer has so many.
    batch_episodes: Whole = Field(128, ge=1)
    #: The new episodes for each step of the optimiser. It may be a fraction.
    episodes_per_update: Real = Field(8.0, ge=0.01)
    target_every: Whole = Field(200, ge=1)  #: The episodes between two copies to the target networks.
    last_action: bool = True  #: An agent's last action is an input of its network.
    agent_index: bool = True  #: With shared weights, an agent's index is an input of its network.

    @model_validator(mode="after")
    def _a_minibatch_fits(self) -> Self:
        if self.batch_episodes > self.buffer_episodes:
            raise ValueError(f"batch_episodes: {self.batch_episodes} is more than buffer_episodes")
        return self

    @property
    def weighs_bonus(self) -> bool:
        return True

    @property
    def episodes_before_update(self) -> int:
        return max(self.batch_episodes, math.ceil(self.episodes_per_update))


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
    symlog: bool = False  #: Squash the entries that have no bounds, by a logarithm.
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
