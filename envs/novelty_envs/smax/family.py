"""SMAX's scenarios."""

from collections.abc import Mapping
from typing import Any

from novelty_envs.extras.package import imported
from novelty_envs.family import LEARNED_NOVELTY, MANY_SHORT_ROLLOUTS, NO_SINES, NO_SYMLOG, Family, Request
from novelty_envs.smax.scenarios import SCENARIOS
from novelty_envs.smax.task import CUSTOM, Smax


def _load(request: Request) -> Smax | None:
    family, _, name = request.name.lower().partition("/")
    return request.task(Smax, {"name": name}) if family == "smax" and name in (*SCENARIOS, CUSTOM) else None


def _check_installed(definition: Mapping[str, Any]) -> None:
    if definition["backend"] == "package":
        imported("jaxmarl", extra="jaxmarl")


SMAX = Family(
    "smax",
    Smax,
    _load,
    names=lambda: [f"smax/{name}" for name in SCENARIOS],
    defaults=LEARNED_NOVELTY,
    robust_defaults=MANY_SHORT_ROLLOUTS,
    idle_keys=NO_SINES | NO_SYMLOG,
    check_installed=_check_installed,
)
