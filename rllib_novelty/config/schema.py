"""One trial, with every key resolved."""

import math
from typing import Annotated, Any, Self

from pydantic import Field, JsonValue, model_validator

from novelty_envs import user_code
from novelty_envs.batched import Description, Task
from novelty_envs.catalog import FAMILIES, task_from
from novelty_envs.documents import Document, InputError, Real, Whole
from novelty_envs.family import Family
from novelty_envs.outside.adapter import Adapter
from rllib_novelty.algorithms.config import Common, Updates
from rllib_novelty.algorithms.ppo_config import Ppo
from rllib_novelty.algorithms.pqn_config import Pqn
from rllib_novelty.algorithms.qmix_config import Replay
from rllib_novelty.config.fields import NoneAsNull, one_of
from rllib_novelty.config.secrets import placeholders_in
from rllib_novelty.config.sections import OPEN_SECTIONS, SECTIONS, Evaluation, Model, Novelty
from rllib_novelty.names import BY_FEATURE, LEARNERS, METHODS, RECIPES, SCHEMES, SHARINGS
from rllib_novelty.upgrade import FORMAT
from rllib_novelty.upgrade.pickles import upgrade_trial_config

STOCK = "stock"  # also the family of an environment that only stock PPO has built, and of which nothing is stored
HARDWARE = "num_env_runners", "num_gpus"  # they change no result
ESTIMATOR_KEYS = "novelty.lifelong", "novelty.episodic", "novelty.team"
LEARNER_KEYS = "learner", "pqn.mixer", "replay.mixer", "replay.buffer", "ppo.extra_loss"
CODE_KEYS = "scheme", "sharing", *ESTIMATOR_KEYS, "model.network", *LEARNER_KEYS  # may name a user's code
NO_SETTINGS = {"env_definition", "learner_base", "sources", "reads", "reads_known", "rllib_settings"}
EVALUATING_PROCESSES = 4  # at most, where each environment is a process
ESTIMATOR_METHODS = "score", "learn", "get_state", "set_state"

Contents = dict[str, str]  # a digest of each thing that one key makes a trial read, by that thing's name


class Settings(dict[str, Any]):
    """Values by dotted key. A key of `env_config` that is not set gives None."""

    def __missing__(self, key: str) -> None:
        return None


class Bonus(Document):
    """All that decides the bonuses, given the steps."""

    #: [How the two kinds of novelty combine](../methods/paper.md#the-reward), or `file.py:function`.
    scheme: Annotated[str, one_of(SCHEMES, own="combine")] = "hybrid"
    #: Whose novelty an agent is rewarded for, or `file.py:function`.
    sharing: Annotated[str, one_of(SHARINGS, own="share")] = "local"
    seed: Whole = Field(0, ge=0)  #: It decides the whole run.
    novelty: Novelty = Novelty()
    adapter: Adapter | None = None
    #: Options for a bonus, a loss or a learner of your own, and for a published method.
    estimator_config: dict[str, JsonValue] = {}
    sources: user_code.Sources = {}  # of the files that `CODE_KEYS` name, and of what those import

    @property
    def estimators(self) -> dict[str, str]:
        """The name of each estimator that the scheme uses, by kind. A user's own scheme is given both."""
        scheme = SCHEMES.get(self.scheme, SCHEMES["hybrid"])
        return {kind: scheme.estimators.get(kind, getattr(self.novelty, kind)) for kind in scheme.factors}

    @property
    def is_one_for_the_team(self) -> bool:
        """The estimators would give every agent the same novelty, so the team has one set of them."""
        return self.novelty.observation != "own" and self.estimators.items() <= BY_FEATURE.items()

    def settings(self) -> dict[str, Any]:
        """The values under dotted keys, as `--set` takes them."""
        values = self.model_dump(exclude=NO_SETTINGS)
        settings = Settings({key: values[key] for key in ("env", "recipe") if key in values})
        for key, value in values.items():
            if key in (*SECTIONS, *OPEN_SECTIONS):
                settings.update({f"{key}.{leaf}": each for leaf, each in (value or {}).items()})
            else:
                settings[key] = value
        return settings

    def own_code(self) -> dict[str, str]:
        """Those of `CODE_KEYS` that name a user's code, with what they name."""
        settings = self.settings()
        return {key: settings[key] for key in CODE_KEYS if user_code.is_reference(settings[key])}

    def read_code(self) -> user_code.Sources:
        """Reads the files that `CODE_KEYS` name, and runs them to see that they have what is named."""
        sources = user_code.read_sources(self.own_code().values())
        for key, name in self.own_code().items():
            found = user_code.load(name, sources)
            lacking = [method for method in ESTIMATOR_METHODS if not hasattr(found, method)]
            if lacking and key in ESTIMATOR_KEYS:
                raise InputError(f"{name} is no estimator: it lacks {', '.join(lacking)}")
        return sources


class TrialConfig(Bonus):
    """It carries its map or its code, so it means the same on any machine."""

    #: A [built-in name, id, map or layout](environments.md), or [your own factory](../guides/own-environment.md).
    env: str
    recipe: Annotated[str, one_of(RECIPES)] = "paper"  #: Whose defaults the other keys have.
    #: Keys that replace those of the map, layout or scenario, or that go to your factory.
    env_config: dict[str, JsonValue] = {}
    #: The budget in environment steps. Compared trials continue until their batches end within 2% of each other.
    steps: Whole = Field(30_000_000, ge=1)
    #: Stop once five iterations in a row reach this success rate.
    stop_at_success: Annotated[Real | None, NoneAsNull] = Field(None, gt=0, le=1)
    #: [The RL algorithm](../methods/learners.md), or `file.py:Class`.
    learner: Annotated[str, one_of((*LEARNERS, STOCK), own="MyLearner")] = "ppo"
    ppo: Ppo = Ppo()
    pqn: Pqn = Pqn()
    replay: Replay = Replay()
    model: Model = Model()
    evaluation: Evaluation = Evaluation()
    #: A trial's folder, whose [weights are the start](configs.md#starting-from-another-run).
    init_from: Annotated[str | None, NoneAsNull] = None
    #: Sampling processes beside the trial's own. They change no result, but for rounding in some networks.
    num_env_runners: Whole = Field(0, ge=0)
    num_gpus: Real = Field(0.0, ge=0, le=1)  #: For the learner, at most 1.

    # The rest is worked out from the settings.
    env_definition: dict[str, Any]
    learner_base: Annotated[str, one_of(LEARNERS)] | None = None  # the built-in one, if the learner is a user's
    reads: dict[str, Contents] = {}  # by key: all that it reads and that is not carried here, such as first weights
    reads_known: bool = True  # if not, it may have read more. Earlier formats did not keep all of it
    rllib_settings: dict[str, JsonValue] = {}  # of a run of `add_novelty`, where they differ from RLlib's defaults

    @model_validator(mode="after")
    def _parts_are_not_empty(self) -> Self:
        if self.num_env_runners > self.common.num_envs:
            raise ValueError(f"num_env_runners: {self.num_env_runners} is more than ppo.num_envs")
        if (count := self.updates.num_minibatches) > (
            self.common.num_chunks if self.common.recurrent else self.batch_steps
        ):
            parts = f"the {'chunks' if self.common.recurrent else 'steps'} of a batch"
            raise ValueError(f"{self.section}.minibatches: {count} is more than {parts}")
        return self

    @model_validator(mode="after")
    def _memory_has_a_layer_on_each_side(self) -> Self:
        if self.common.recurrent and self.model.memory == "mingru" and self.model.depth < 2:
            raise ValueError(
                "model.depth: a minimal GRU stands between two layers. Raise it, or set model.memory: gru"
            )
        return self

    @model_validator(mode="after")
    def _wins_can_be_told(self) -> Self:
        if self.section == "ppo" and self.ppo.kept_wins and self.has_bonus and not self.ppo.bonus_critic:
            raise ValueError("ppo.kept_wins needs the bonus apart from the task's reward. Set ppo.bonus_critic too")
        return self

    @property
    def family(self) -> Family:
        return FAMILIES["outside" if self.env_definition["family"] == STOCK else self.env_definition["family"]]

    @property
    def common(self) -> Common:
        return self.ppo

    @property
    def built_in_learner(self) -> str:
        """The one in use, or the one that a user's builds on."""
        return self.learner_base or ("ppo" if self.learner == STOCK else self.learner)

    @property
    def section(self) -> str:
        """The one that has the learner's keys."""
        return LEARNERS[self.built_in_learner].section

    @property
    def updates(self) -> Updates:
        """The keys of the learner in use."""
        return getattr(self, self.section)

    @property
    def is_scored_greedily(self) -> bool:
        """Papers score a Q-learner by its best actions, and a policy gradient by those that it samples."""
        return self.updates.chance_of_random_action is not None

    @property
    def published_methods(self) -> list[str]:
        return [name for name in METHODS if name in (self.built_in_learner, self.novelty.team)]

    @property
    def batch_steps(self) -> int:
        return self.common.num_envs * self.common.rollout_length

    @property
    def env_runners(self) -> int:
        """A `VectorEnv` is not divided: its factory and its one seed would give each part other episodes."""
        return min(self.num_env_runners, 1) if self.env_definition.get("is_vector") else self.num_env_runners

    @property
    def evaluation_envs(self) -> int:
        """How many play an evaluation side by side."""
        most = EVALUATING_PROCESSES if self.family.process_needs else self.common.num_envs
        return min(self.evaluation.episodes, self.common.num_envs, most)

    @property
    def bundles(self) -> list[dict[str, float]]:
        """What the trial asks of Ray: a core for itself and its learner, and one for each EnvRunner.

        Where environments are processes, as StarCraft II's are, each of those reserves room for its games too.
        """

        def with_room_for(games: int) -> dict[str, float]:
            if not (games and (needs := self.family.process_needs)):
                return {"CPU": 1.0}
            return {"CPU": 1.0 + math.ceil(games * needs["CPU"]), "memory": games * needs["memory"]}

        sampled = math.ceil(self.common.num_envs / max(self.num_env_runners, 1))
        main = with_room_for(self.evaluation_envs + (0 if self.num_env_runners else sampled))
        return [main | {"GPU": self.num_gpus} if self.num_gpus else main] + [
            with_room_for(sampled)
        ] * self.env_runners

    @property
    def has_bonus(self) -> bool:
        return bool(self.estimators or self.novelty.team or self.sharing not in SHARINGS)

    @property
    def keeps_bonus_apart(self) -> bool:
        """The learner weighs it against the task's reward, and so gets the two apart."""
        return self.updates.weighs_bonus and self.has_bonus

    @property
    def learner_needs_state(self) -> bool:
        is_given_it = self.novelty.team or self.learner_base or self.updates.replays
        return bool(is_given_it) or self.updates.critic_sees == "state"

    @property
    def needs_state(self) -> bool:
        """Whether a batch has the global state, if the task has one and the bonus is computed."""
        return self.learner_needs_state or bool(self.estimators and self.novelty.observation == "state")

    @property
    def can_have_a_team_critic(self) -> bool:
        """Its agents share a critic that sees the same for each of them."""
        return self.ppo.critic != "own" and bool(self.common.share_weights) and self.model.network == "mlp"

    @property
    def has_team_critic(self) -> bool:
        """That critic then runs once for the team, with an output for each agent, and is not told whose it is."""
        return self.ppo.team_critic and self.can_have_a_team_critic

    @property
    def options(self) -> dict[str, Any]:
        """What goes to a user's code, by section."""
        return {section: getattr(self, section) for section in OPEN_SECTIONS}

    def refuse_without_secrets(self, *sections: str) -> None:
        for key in placeholders_in({section: self.options[section] for section in sections}):
            raise InputError(f"{key} is a secret, which a run folder does not hold. Give it with --set {key}=...")

    @property
    def all_sources(self) -> user_code.Sources:
        return self.env_definition.get("sources", {}) | self.sources

    @property
    def runs_user_code(self) -> bool:
        return self.family.runs_user_code or bool(self.own_code())

    @property
    def uses_channels(self) -> bool:
        """Whether it matters which axis of an image has its channels."""
        has_context = self.model.latent_size or self.updates.replays
        joins_images = self.ppo.critic == "central" or bool(self.common.share_weights or has_context)
        is_image = len(self.env_definition.get("shape", ())) == 3
        return is_image and (self.model.network == "cnn" or (self.model.network != "mlp" and joins_images))

    def task(self) -> Task:
        if self.env_definition["family"] == STOCK:
            raise InputError(f"{self.env} was run on stock PPO, and its folder serves reports alone")
        return task_from(self.env_definition)

    def module_ids(self, env: Description) -> list[str]:
        """For each agent, the name under which its weights are kept."""
        if self.common.share_weights == "type":
            return [f"type_{number}" for number in env.types]
        return ["shared"] * env.num_agents if self.common.share_weights else env.agents

    def modules(self, env: Description) -> dict[str, list[int]]:
        """The agents that use each set of weights, by its name."""
        modules: dict[str, list[int]] = {}
        for agent, name in enumerate(self.module_ids(env)):
            modules.setdefault(name, []).append(agent)
        return modules

    def __setstate__(self, state: dict[str, Any]) -> None:
        """RLlib's `save_to_path` pickles this class."""
        super().__setstate__(state)
        upgrade_trial_config(self, state)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"format": FORMAT}
