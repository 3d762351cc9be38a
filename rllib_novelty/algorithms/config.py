"""The keys that every learner has, and what the rest of the package may ask of a learner's keys.

Keys stand in files of their own, beside their learners, so that reading a config imports no torch.
"""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, PlainValidator, TypeAdapter, ValidationError, model_validator

from novelty_envs.batched import Description
from novelty_envs.documents import Document, Real, Whole
from rllib_novelty.config.fields import NoneAsNull, UnfitError, one_of
from rllib_novelty.config.schedules import NotNegativeSchedule, PositiveSchedule, Schedule
from rllib_novelty.names import MIXERS


def _true_false_or_type(value: Any) -> bool | str:
    if str(value).strip().lower() == "type":
        return "type"
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise ValueError(f"expected true, false or type, got {value!r:.60}") from None


def require_discrete_actions(config: Any, env: Description) -> None:
    """For a learner that takes the highest of an agent's action values."""
    if env.continuous:
        kind = "Box" if env.num_reals else "MultiDiscrete"
        raise UnfitError(
            f"learner: {config.built_in_learner} takes only Discrete actions, and {config.env} has {kind} ones. "
            "Use ppo"
        )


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
    #: Shared weights get the sum of their agents' gradients, and not the mean.
    sum_gradients: bool = False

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
    replays: ClassVar[bool] = False  # it learns from stored episodes, and so weighs their bonus only then
    in_rllibs_words: ClassVar[dict[str, str]] = {}  # by the name of a setting of RLlib's, the key that it is

    lr: PositiveSchedule
    bonus_weight: Real | None
    grad_clip: Real = Field(10.0, gt=0)  #: The largest norm of a gradient.

    @classmethod
    def defaults_for(cls, learner: str, env: Description) -> dict[str, Any]:
        return dict(cls.defaults)

    def check(self, config: Any, env: Description) -> None:
        """Raises `InputError` if the learner cannot run that `TrialConfig` on that task."""

    def idle_keys(self, config: Any) -> dict[str, str]:
        """The keys that have no effect on this learner in that `TrialConfig`, with the reasons."""
        return {}

    @property
    def actor_takes(self) -> tuple[bool, bool]:
        """Whether an actor's inputs include the agent's index, where weights are shared, and its last action."""
        return True, False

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
        """The minibatches that each batch is split into."""
        return getattr(self, "minibatches", 1)


Mixer = Annotated[str, one_of(("none", "vdn", "qmix", *MIXERS), own="MyMixer")]


class QLearning(Updates):
    """What the two learners of action values have in common."""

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

    def check(self, config: Any, env: Description) -> None:
        require_discrete_actions(config, env)

    @property
    def critic_sees(self) -> str:
        return "own" if self.mixer in ("none", "vdn") else "state"

    @property
    def chance_of_random_action(self) -> Schedule:
        return self.epsilon
