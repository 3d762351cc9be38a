"""Where an environment's family, or its size, calls for other defaults than those of the sections."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from novelty_envs.batched import Description
from novelty_envs.family import Family
from rllib_novelty.algorithms.config import Common
from rllib_novelty.config.keys import KEYS
from rllib_novelty.config.sections import SECTIONS, Novelty
from rllib_novelty.names import (
    AS_PUBLISHED,
    BY_FEATURE,
    LEARNERS,
    METHODS,
    PLAIN_SHARINGS,
    RECIPES,
    ROBUST_FOR_REALS,
    WITHOUT_A_WINDOW,
)

VECTOR = {"ppo.num_envs": 128, "ppo.rollout_length": 32}
COEF_FACTORS = {"noveld": 0.2, "ngu": 0.002}
SMALL_OBSERVATION = 10  # numbers, at most
FOR_SMALL_OBSERVATIONS = {"ppo.entropy_floor": 0.6, "ppo.epochs": 2}  # such repeat, so an epoch costs little
LARGE_OBSERVATION = 10_000  # numbers. An image of 84 x 84 x 3 has 21,168
LARGE_ENVS, LARGE_ROLLOUT, LARGE_BATCH = 4, 128, 50_000_000  # the last counts the numbers that a batch observes
BATCH_KEYS, FEW = ("ppo.num_envs", "ppo.rollout_length"), 8
PAPERS_SCHEMES = "none", "lifelong", "episodic", "additive", "hybrid"
GREY_OR_COLOUR = 1, 3  # channels


def _for_large_observations(env: Description) -> dict[str, Any]:
    """A smaller batch and a shorter episodic memory, so that both keep within the limits."""
    per_step = LARGE_ENVS * env.num_agents * env.row_size
    length = max(min(LARGE_ROLLOUT, LARGE_BATCH // per_step), 1)
    network = {"model.network": "cnn"} if len(env.shape) in (2, 3) else {}
    return {"ppo.num_envs": LARGE_ENVS, "ppo.rollout_length": length, "novelty.window": length} | network


def smaller_batches(common: Common) -> Iterator[dict[str, int]]:
    """Each has half the steps of the one before: fewer environments, and then shorter rollouts."""
    batch = dict(zip(BATCH_KEYS, (common.num_envs, common.rollout_length), strict=True))
    for key in BATCH_KEYS:
        while batch[key] >= 2 * FEW:
            yield (batch := batch | {key: batch[key] // 2})


def default_recipe(family: Family, env: str) -> str:
    return "paper" if family.is_papers(env) else "robust"


def paper_defaults(family: Family, scheme: Any) -> dict[str, Any]:
    """A published bonus has a size of its own, which its default coefficient brings to that of the others."""
    coef = family.defaults.get("novelty.coef", Novelty().coef)
    return {**family.defaults, "novelty.coef": coef * COEF_FACTORS.get(_name(scheme), 1)}


def default_coef(family: Family, recipe: str, scheme: str) -> float:
    return (paper_defaults(family, scheme) | RECIPES[recipe])["novelty.coef"]


def _is_like_robust(recipe: str) -> bool:
    """The others keep their sources' settings on every task."""
    return recipe != "paper" and recipe not in AS_PUBLISHED


def _recipe_defaults(recipe: str, family: Family, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that do not go with one of the user's `settings`. The paper's then hold in their place."""
    defaults = {**RECIPES.get(recipe, {}), **(family.robust_defaults if _is_like_robust(recipe) else {})}
    if _is_off(settings.get("ppo.bonus_critic", True)):
        defaults.pop("ppo.bonus_weight", None)
        defaults.pop("ppo.kept_wins", None)
    if _is_off(settings.get("ppo.kept_wins", defaults.get("ppo.kept_wins"))):
        defaults = {key: value for key, value in defaults.items() if key not in ("ppo.shared_draws", "ppo.scouts")}
    if not _is_off(settings.get("novelty.window")):
        defaults.pop("novelty.episodic", None)
    if not _is_off(settings.get("novelty.normalise_rnd")):
        defaults.pop("novelty.lifelong", None)
    return defaults


def _is_small(env: Description) -> bool:
    return (env.view_size or len(env.scale)) <= SMALL_OBSERVATION


def _for_the_teams_bonus(env: Description, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The robust recipe's bonus. If `settings` ask for any other, each agent keeps estimators of its own.

    So it does with a small observation, whose single dimensions are soon all known, and with a choice of sharing,
    which means nothing where all agents have the same novelty.
    """
    has_state = 0 < env.state_size <= LARGE_OBSERVATION and not env.view_size
    observation = "own" if _is_small(env) or "sharing" in settings else "state" if has_state else "team"
    defaults: dict[str, Any] = {f"novelty.{kind}": name for kind, name in BY_FEATURE.items()}
    is_ours = (
        all(_name(settings.get(key, name)) == name for key, name in defaults.items())
        and _name(settings.get("scheme", "hybrid")) in PAPERS_SCHEMES
        and _name(settings.get("sharing", "local")) in PLAIN_SHARINGS
        and _name(settings.get("novelty.observation", observation)) != "own"
        and all(_is_off(settings.get(key)) for key in ("novelty.window", "novelty.normalise_rnd", "novelty.team"))
    )
    return defaults | {"novelty.observation": observation, "novelty.least_weight": 0} if is_ours else {}


def _is_off(value: Any) -> bool:
    """In any of the spellings that the keys take."""
    return _name(value) in ("none", "false", "f", "no", "n", "off", "0")


def _minibatches_that_fit(defaults: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, int]:
    """A small batch has fewer. With a memory, it has no more than it has environments."""
    given = {**defaults, **settings}
    shape = {
        key: given[f"ppo.{key}"] for key in ("num_envs", "rollout_length", "recurrent") if f"ppo.{key}" in given
    }
    try:
        common = Common.model_validate(shape)
    except ValidationError:  # which the trial's own validation names
        return {}
    most, section = common.num_envs * (1 if common.recurrent else common.rollout_length), _section(given)
    wanted = {"ppo.minibatches": 1, f"{section}.minibatches": SECTIONS[section]().num_minibatches}  # type: ignore
    return {key: min(defaults.get(key, count), most) for key, count in wanted.items() if key in KEYS}


def _name(value: Any) -> str:
    return str(value).strip().lower()


def _built_in_learner(settings: Mapping[str, Any]) -> str:
    """One that is misspelt is named by the trial's own validation."""
    name = _name(settings.get("learner_base", settings.get("learner")))
    return name if name in LEARNERS else "ppo"


def _section(settings: Mapping[str, Any]) -> str:
    return LEARNERS[_built_in_learner(settings)].section


def _of_the_method(settings: Mapping[str, Any], env: Description) -> dict[str, Any]:
    """Those of the learner, and of each published method that `settings` name in any way."""
    learner = _built_in_learner(settings)
    defaults = SECTIONS[_section(settings)].defaults_for(learner, env)  # type: ignore[attr-defined]
    for name in (settings["recipe"], learner, settings.get("novelty.team")):
        defaults |= METHODS.get(_name(name), {})
    return defaults


def _channels(shape: tuple[int, ...]) -> str | None:
    """Which end of an image's shape has its channels, where the shape leaves no doubt."""
    first, middle, last = shape
    if (first == middle) != (middle == last):  # a square
        return "last" if first == middle else "first"
    if first in GREY_OR_COLOUR and first < min(middle, last):
        return "first"
    return "last" if last in GREY_OR_COLOUR and last < min(first, middle) else None


def defaults_for(family: Family, env: Description, settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` are the user's, under dotted keys."""
    recipe = _name(settings.get("recipe", default_recipe(family, settings["env"])))
    defaults = paper_defaults(family, settings.get("scheme")) | _recipe_defaults(recipe, family, settings)
    if _is_like_robust(recipe) and "novelty.team" not in defaults:
        defaults |= _for_the_teams_bonus(env, settings)
    if _is_like_robust(recipe) and _is_small(env):
        defaults |= FOR_SMALL_OBSERVATIONS | dict(family.robust_defaults)
    if env.num_reals and recipe != "paper":
        defaults["model.standardise"] = not env.has_tight_bounds  # ours are scaled well
        defaults |= ROBUST_FOR_REALS if _is_like_robust(recipe) else {}
    if env.is_vector and BATCH_KEYS[0] not in family.robust_defaults:
        defaults |= VECTOR
    defaults |= _of_the_method({**defaults, **settings, "recipe": recipe}, env)
    if _name(settings.get("replay.mixer", defaults.get("replay.mixer"))) == "qplex":
        defaults["replay.optimiser"] = "rmsprop"
    if AS_PUBLISHED.get(recipe, {}).get("ppo.critic") and (family.state_is_ours or not env.state_size):
        defaults["ppo.critic"] = "central"
    if len(env.scale) > LARGE_OBSERVATION:
        defaults |= _for_large_observations(env)
        if settings.get("novelty.episodic", defaults["novelty.episodic"]) in WITHOUT_A_WINDOW:
            del defaults["novelty.window"]
    if len(env.shape) == 3:
        defaults["model.channels"] = env.channels or _channels(env.shape)
    return defaults | _minibatches_that_fit(defaults, settings) | {"recipe": recipe}
