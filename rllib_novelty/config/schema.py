"""The keys of one trial, their defaults and their limits."""

import json
import math
from collections.abc import Callable
from pathlib import PureWindowsPath
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from novelty_envs import user_code
from novelty_envs.batched import Description, Task
from novelty_envs.catalog import env_names, task_from
from novelty_envs.documents import Document, InputError, Real, Whole, nearest
from novelty_envs.outside.adapter import Adapter

SCHEMES = ("none", "lifelong", "episodic", "hybrid", "additive")
SHARINGS = ("local", "sum", "mace")
LIFELONG = ("count", "rnd")
EPISODIC = ("first-visit", "inverse-count", "distance", "reachability", "e3b")
COUNTING = ("count", "first-visit", "inverse-count")
KINDS = "lifelong", "episodic"
ESTIMATOR_METHODS = "score", "learn", "get_state", "set_state"
HARDWARE = "num_env_runners", "num_gpus"  # they change no result

SOLVED_RATE, SOLVED_STREAK = 0.9, 5  # a task is solved at this success rate, so many iterations in a row

NEAR_STEPS, FAR_STEPS = 5, 25  # what `reachability` learns to tell apart

CORES_PER_GAME, BYTES_PER_GAME = 0.25, 0.75e9  # for a process of StarCraft II. These are estimates

MAX_BATCH = 2_000_000  # agent steps in one iteration
MAX_UNITS = 64_000_000  # activations of one layer over one agent's batch
MAX_OBSERVED = 200_000_000  # numbers in one iteration's observations
MAX_REMEMBERED = 20_000_000  # agent steps in the episodes that run side by side

# Where an environment family departs from the defaults below, which are GridWorld's.
_LEARNED = {
    "novelty.lifelong": "rnd",
    "novelty.episodic": "distance",
    "novelty.coef": 1,
    "ppo.num_envs": 32,
    "steps": 5_000_000,
}
FAMILY_DEFAULTS: dict[str, dict[str, Any]] = {
    "grid": {},
    "overcooked": _LEARNED,
    "smac": _LEARNED,
    "smac-sim": _LEARNED,
    "outside": _LEARNED | {"adapter.max_steps": Adapter().max_steps},
}


def _one_of(*names: str, or_code: bool = False) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if or_code and user_code.is_reference(value):
            return value
        name = str(value).strip().lower()
        if or_code and name.endswith(".py"):
            raise ValueError(f"name the class too, as in {value}:MyBonus")
        if name not in names:
            raise ValueError(f"unknown name '{value}'. Did you mean '{nearest(name, names)}'?")
        return name

    return check


_NoneAsNull = BeforeValidator(lambda value: None if str(value).lower() == "none" else value)


class Novelty(Document):
    lifelong: Annotated[str, BeforeValidator(_one_of(*LIFELONG, or_code=True))] = "count"
    episodic: Annotated[str, BeforeValidator(_one_of(*EPISODIC, or_code=True))] = "first-visit"
    window: Annotated[Whole | None, _NoneAsNull] = Field(None, ge=1)
    coef: Real = Field(10.0, ge=0)
    influence_coef: Real = Field(0.1, ge=0)
    normalise_rnd: bool = False
    sources: user_code.Sources = {}  # of the two estimators' files, if any. It is no setting

    def with_sources(self, stored: user_code.Sources) -> Self:
        """A file in `stored` is taken from there. Any other is read and run, to see that it holds an estimator."""
        sources: user_code.Sources = {}
        for name in filter(user_code.is_reference, (self.lifelong, self.episodic)):
            if (file := user_code.file_of(name) or name) in stored:
                sources |= {file: stored[file]} if file != name else {}
                continue
            sources |= user_code.read_sources([name])
            if lacking := [one for one in ESTIMATOR_METHODS if not hasattr(user_code.load(name, sources), one)]:
                raise InputError(f"{name} is no estimator: it lacks {', '.join(lacking)}")
        return self.model_copy(update={"sources": sources})

    def check_against(self, env: Description, name: str) -> None:
        for kind in KINDS:
            if getattr(self, kind) in COUNTING and not env.keys_of:
                raise InputError(
                    f"novelty.{kind}: {getattr(self, kind)} counts cells, and {name} has continuous observations. "
                    f"Use {'rnd' if kind == 'lifelong' else 'distance, reachability or e3b'}"
                    + ", or set adapter.countable if they take few values"
                    * bool(env.seats)
                )
        if self.episodic == "reachability" and env.max_steps <= FAR_STEPS:
            raise InputError(f"novelty.episodic: reachability learns from episodes of over {FAR_STEPS} steps")


class Ppo(Document):
    lr: Real = Field(7e-4, gt=0)
    epochs: Whole = Field(10, ge=1)
    num_envs: Whole = Field(128, ge=1)
    rollout_length: Whole = Field(300, ge=1)
    gamma: Real = Field(0.99, ge=0, le=1)
    gae_lambda: Real = Field(0.97, ge=0, le=1)
    clip: Real = Field(0.2, gt=0)
    entropy_coef: Real = Field(0.05, ge=0)
    grad_clip: Real = Field(10.0, gt=0)
    optimistic: bool = False
    recurrent: bool = False


class Model(Document):
    hidden: Whole = Field(64, ge=2, le=512)
    layer_norm: bool = True
    sines: bool = True


SECTIONS: dict[str, type[Document]] = {"adapter": Adapter, "novelty": Novelty, "ppo": Ppo, "model": Model}


class _Settings(dict[str, Any]):
    def __missing__(self, key: str) -> None:
        return None


class Bonus(Document):
    """All that decides the bonuses, given the steps."""

    scheme: Annotated[str, BeforeValidator(_one_of(*SCHEMES))] = "hybrid"
    sharing: Annotated[str, BeforeValidator(_one_of(*SHARINGS))] = "local"
    seed: Whole = Field(0, ge=0)
    novelty: Novelty = Novelty()
    adapter: Adapter | None = None


class TrialConfig(Bonus):
    """One trial, fully resolved. It carries its map or its code, so it means the same on any machine."""

    env: str
    env_config: dict[str, JsonValue] = {}
    steps: Whole = Field(30_000_000, ge=1)
    stop_at_success: Annotated[Real | None, _NoneAsNull] = Field(None, gt=0, le=1)
    ppo: Ppo = Ppo()
    model: Model = Model()
    num_env_runners: Whole = Field(0, ge=0)
    num_gpus: Real = Field(0.0, ge=0, le=1)
    env_definition: dict[str, Any]

    @model_validator(mode="after")
    def _runners_have_work(self) -> Self:
        if self.num_env_runners > self.ppo.num_envs:
            raise ValueError(f"num_env_runners: {self.num_env_runners} is more than ppo.num_envs")
        return self

    @model_validator(mode="after")
    def _networks_fit(self) -> Self:
        if (size := self.batch_steps * self.model.hidden) > MAX_UNITS and self.batch_steps <= MAX_BATCH:
            raise ValueError(
                f"ppo.num_envs x ppo.rollout_length x model.hidden is {size:,}, over the limit of {MAX_UNITS:,}"
            )
        return self

    @property
    def batch_steps(self) -> int:
        return self.ppo.num_envs * self.ppo.rollout_length

    @property
    def bundles(self) -> list[dict[str, float]]:
        """What the trial asks of Ray: a core for itself and its learner, and one for each EnvRunner."""
        return self.bundles_with(1.0)

    def bundles_with(self, share: float) -> list[dict[str, float]]:
        """Each process that samples in StarCraft II also reserves `share` of what its games should get."""
        sampling = {"CPU": 1.0}
        if self.env_definition["family"] == "smac" and share:
            games = share * math.ceil(self.ppo.num_envs / max(self.num_env_runners, 1))
            sampling = {"CPU": 1.0 + math.ceil(games * CORES_PER_GAME), "memory": games * BYTES_PER_GAME}
        main = {"CPU": 1.0} if self.num_env_runners else sampling
        return [main | {"GPU": self.num_gpus} if self.num_gpus else main] + [sampling] * self.num_env_runners

    @property
    def runs_user_code(self) -> bool:
        return any(map(user_code.is_reference, self.settings().values()))

    def task(self) -> Task:
        return task_from(self.env_definition)

    def settings(self) -> dict[str, Any]:
        """The values under dotted keys, as `--set` takes them. A key of `env_config` that is not set gives None."""
        settings = _Settings(env=self.env)
        for key, value in self.model_dump(exclude={"env_definition": True, "novelty": {"sources"}}).items():
            if key in (*SECTIONS, "env_config"):
                settings.update({f"{key}.{leaf}": each for leaf, each in (value or {}).items()})
            else:
                settings[key] = value
        return settings

    def identity(self) -> tuple[dict[str, Any], dict[str, str]]:
        """What stays the same when files move: the settings with bare file names, and by key what files hold."""
        settings = _Settings(user_code.portable(self.settings()))
        if self.env not in env_names():
            settings["env"] = PureWindowsPath(settings["env"]).name  # which reads both kinds of slash
        definition = self.env_definition | {
            "sources": sorted(map(user_code.meaning, self.env_definition.get("sources", {}).values()))
        }
        contents = {"env": json.dumps(user_code.portable(definition), sort_keys=True)}
        for kind in KINDS:
            if file := user_code.file_of(getattr(self.novelty, kind)):
                contents[f"novelty.{kind}"] = user_code.meaning(self.novelty.sources[file])
        return settings, contents

    def check_against(self, env: Description) -> None:
        """Refuse what this environment cannot serve, or what would not fit in memory."""
        self.novelty.check_against(env, self.env)
        if self.stop_at_success and not env.judged:
            raise InputError("stop_at_success: say what counts as success, with adapter.success")
        if self.sharing == "mace" and env.num_agents == 1:
            raise InputError(f"sharing: mace pays for influence on teammates, and {self.env} has one agent")
        side_by_side = self.ppo.num_envs * env.num_agents
        for keys, size, limit in (
            ("ppo.rollout_length", side_by_side * self.ppo.rollout_length, MAX_BATCH),
            ("max_steps", side_by_side * env.max_steps, MAX_REMEMBERED),
            (
                "ppo.rollout_length x observation size",
                side_by_side * self.ppo.rollout_length * env.row_size,
                MAX_OBSERVED,
            ),
        ):
            if size > limit:
                raise InputError(f"ppo.num_envs x {keys} x agents is {size:,}, over the limit of {limit:,}")
