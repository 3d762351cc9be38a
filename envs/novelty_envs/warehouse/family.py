"""The warehouse, under its Gymnasium ids."""

from novelty_envs.batched import Task
from novelty_envs.family import COMPILED_COPY, LEARNED_NOVELTY, MANY_SHORT_ROLLOUTS, Family, Request, malformed_id
from novelty_envs.on_package import on_either_back_end
from novelty_envs.warehouse import ids
from novelty_envs.warehouse.task import Warehouse

STANDARD = tuple(f"rware:rware-{task}-v2" for task in ("tiny-2ag", "tiny-4ag", "small-4ag"))
PACKAGES_KEYS = "msg_bits", "observation_type", "image_observation_layers", "image_observation_directional"


def _load(request: Request) -> Task | None:
    if not ids.is_meant(request.name):
        return None
    if not (keywords := ids.keywords(request.name)):
        raise malformed_id(request.name, ids.PATTERN, STANDARD)
    given = keywords | dict(request.env_config)
    if any(map(given.get, PACKAGES_KEYS)) or given["max_steps"] is None:
        return None
    if "max_episode_steps" in given:  # Gymnasium's name for it
        keywords["max_steps"] = given["max_episode_steps"]
    compiled = request.for_the_copy().without("max_episode_steps").task(Warehouse, keywords)
    return on_either_back_end(request, compiled, request.name)


WAREHOUSE = Family(
    "warehouse",
    Warehouse,
    _load,
    names=lambda: STANDARD,
    defaults=LEARNED_NOVELTY,
    robust_defaults=MANY_SHORT_ROLLOUTS,
    idle_keys=COMPILED_COPY,
    state_is_ours=True,
)
