"""The sections of a config, with the paper's values for GridWorld as their defaults."""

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
        raise ValueError(f"unknown name '{value}'. Did you mean '{nearest(name, names)}'?")

    return BeforeValidator(check)


NoneAsNull = BeforeValidator(lambda value: None if str(value).lower() == "none" else value)


class Novelty(Document):
    lifelong: Annotated[str, one_of(ESTIMATORS["lifelong"], own="MyBonus")] = "count"
    episodic: Annotated[str, one_of(ESTIMATORS["episodic"], own="MyBonus")] = "first-visit"
    team: Annotated[Annotated[str, one_of(TEAM_BONUSES, own="MyBonus")] | None, NoneAsNull] = None
    window: Annotated[Whole | None, NoneAsNull] = Field(None, ge=1)
    coef: NotNegativeSchedule = 10.0
    influence_coef: Real = Field(0.1, ge=0)
    normalise_rnd: bool = False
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

    num_envs: Whole = Field(128, ge=1)
    rollout_length: Whole = Field(300, ge=1)
    gamma: Real = Field(0.99, ge=0, le=1)
    recurrent: bool = False
    chunk_length: Annotated[Whole | None, NoneAsNull] = Field(None, ge=1)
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
    grad_clip: Real = Field(10.0, gt=0)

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

    lr: PositiveSchedule = 7e-4
    epochs: Whole = Field(10, ge=1)
    minibatches: Whole = Field(1, ge=1)
    gae_lambda: Real = Field(0.97, ge=0, le=1)
    clip: Real = Field(0.2, gt=0)
    entropy_coef: NotNegativeSchedule = 0.05
    entropy_floor: Real = Field(0.0, ge=0, lt=1)
    kept_wins: Whole = Field(0, ge=0, le=1000)
    shared_draws: Real = Field(0.0, ge=0, le=1)
    scouts: Real = Field(0.0, ge=0, le=0.5)
    optimistic: bool = False
    critic: Annotated[str, one_of(("own", "central", "state"))] = "own"
    team_critic: bool = False
    extra_loss: Annotated[Annotated[str, one_of((), own="my_loss")] | None, NoneAsNull] = None
    bonus_critic: bool = False
    bonus_weight: Annotated[Real | None, NoneAsNull] = Field(None, ge=0)
    bonus_critic_recedes: bool = False
    normalise_values: bool = False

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

    mixer: Mixer = "vdn"
    lr: PositiveSchedule = 1e-3
    epochs: Whole = Field(4, ge=1)
    minibatches: Whole = Field(4, ge=1)
    trace: Real = Field(0.5, ge=0, le=1)  # the lambda of Q(lambda)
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

    mixer: Mixer = "qmix"
    lr: PositiveSchedule = 1e-3
    trace: Real = Field(0.6, ge=0, le=1)
    epsilon: NotNegativeSchedule = [[0.0, 1.0], [1e5, 0.05]]
    buffer_episodes: Whole = Field(5000, ge=1)
    buffer_mb: Real = Field(200.0, gt=0, le=1000)
    batch_episodes: Whole = Field(128, ge=1)
    episodes_per_update: Real = Field(8.0, ge=0.01)
    target_every: Whole = Field(200, ge=1)
    last_action: bool = True
    agent_index: bool = True

    @model_validator(mode="after")
    def _a_minibatch_fits(self) -> Self:
        if self.batch_episodes > self.buffer_episodes:
            raise ValueError(f"batch_episodes: {self.batch_episodes} is more than buffer_episodes")
        return self

    @property
    def weighs_bonus(self) -> bool:
        return True


class Model(Document):
    network: Annotated[str, one_of(("mlp", "cnn"), own="build")] = "mlp"
    channels: Annotated[str, one_of(("first", "last"))] | None = None  # the axis that has an image's channels
    hidden: Whole = Field(64, ge=2, le=512)
    depth: Whole = Field(2, ge=1, le=16)
    memory: Annotated[str, one_of(("gru", "mingru"))] = "gru"  # with `ppo.recurrent`
    layer_norm: bool = True
    sines: bool = True
    symlog: bool = False
    standardise: bool = False
    latent_size: Whole = Field(0, ge=0, le=256)


class Evaluation(Document):
    every: Annotated[Whole | None, NoneAsNull] = Field(None, ge=1)  # environment steps
    episodes: Whole = Field(100, ge=1, le=100_000)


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
