"""Level-Based Foraging, under its Gymnasium ids."""

from novelty_envs.batched import Task
from novelty_envs.family import COMPILED_COPY, LEARNED_NOVELTY, MANY_SHORT_ROLLOUTS, Family, Request, malformed_id
from novelty_envs.foraging import ids
from novelty_envs.foraging.task import Foraging
from novelty_envs.on_package import on_either_back_end

STANDARD = tuple(
    f"lbforaging:Foraging-{task}-v3"
    for task in (
        "8x8-2p-2f-coop",
        "2s-8x8-2p-2f-coop",
        "10x10-3p-3f",
        "2s-10x10-3p-3f",
        "15x15-3p-5f",
        "15x15-4p-3f",
        "15x15-4p-5f",
    )
)


def _load(request: Request) -> Task | None:
    if not ids.is_meant(request.name):
        return None
    if not (keywords := ids.keywords(request.name)):
        raise malformed_id(request.name, ids.PATTERN, STANDARD)
    if request.env_config.get("grid_observation", keywords["grid_observation"]):
        return None  # images are the package's alone
    return on_either_back_end(request, request.for_the_copy().task(Foraging, keywords), request.name)


FORAGING = Family(
    "foraging",
    Foraging,
    _load,
    names=lambda: STANDARD,
    defaults=LEARNED_NOVELTY,
    robust_defaults=MANY_SHORT_ROLLOUTS,
    idle_keys=COMPILED_COPY,
    state_is_ours=True,
)
