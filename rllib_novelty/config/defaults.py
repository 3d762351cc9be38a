"""Where an environment's family, or its size, calls for other defaults than those of the sections."""

from typing import Any

from novelty_envs.batched import Description
from novelty_envs.outside.adapter import Adapter
from rllib_novelty.config import limits
from rllib_novelty.config.sections import Novelty
from rllib_novelty.names import RECIPES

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
BATCHES = {("robust", "outside"): {"ppo.rollout_length": 100}}  # by recipe and family, where they differ
COEF_FACTORS = {"noveld": 0.2, "ngu": 0.002}
LARGE_OBSERVATION = 10_000  # numbers. An image of 84 x 84 x 3 has 21,168
LARGE_ENVS, LARGE_ROLLOUT = 4, 128


def _for_large_observations(env: Description) -> dict[str, Any]:
    """A smaller batch and a shorter episodic memory, so that both keep within the limits."""
    per_step = LARGE_ENVS * env.num_agents * env.row_size
    length = max(min(LARGE_ROLLOUT, limits.MAX_OBSERVED // 4 // per_step), 1)
    network = {"model.network": "cnn"} if len(env.shape) in (2, 3) else {}
    return {"ppo.num_envs": LARGE_ENVS, "ppo.rollout_length": length, "novelty.window": length} | network


def bonus_defaults(family: str, settings: dict[str, Any]) -> dict[str, Any]:
    """A published bonus has a size of its own, which its default coefficient brings to that of the others."""
    coef = FAMILY_DEFAULTS[family].get("novelty.coef", Novelty().coef)
    factor = COEF_FACTORS.get(str(settings.get("scheme")).strip().lower(), 1)
    return FAMILY_DEFAULTS[family] | {"novelty.coef": coef * factor}


def defaults_for(family: str, env: Description, settings: dict[str, Any]) -> dict[str, Any]:
    """`settings` are the user's, under dotted keys."""
    recipe = str(settings.get("recipe")).strip().lower()
    defaults = bonus_defaults(family, settings) | RECIPES.get(recipe, {}) | BATCHES.get((recipe, family), {})
    if not settings.get("ppo.bonus_critic", True):
        defaults.pop("ppo.bonus_weight", None)  # which goes with that critic
    if len(env.scale) > LARGE_OBSERVATION:
        defaults |= _for_large_observations(env)
        if (defaults | settings)["novelty.episodic"] == "entry-first-visit":
            del defaults["novelty.window"]  # it keeps no observations
    return defaults
