"""A task that has a compiled copy, run by the real package. It is the same task on either back end."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from novelty_envs.batched import BatchedEnv, Description
from novelty_envs.family import LEARNED_NOVELTY, MANY_SHORT_ROLLOUTS, NO_SINES, NO_SYMLOG, Family, Request
from novelty_envs.foraging.task import Foraging
from novelty_envs.outside.adapter import Adapter
from novelty_envs.outside.copies import Copies
from novelty_envs.outside.reader import Reader
from novelty_envs.outside.rows import Rows
from novelty_envs.outside.task import Outside
from novelty_envs.particles.task import Particles
from novelty_envs.warehouse.task import Warehouse

Compiled = Foraging | Warehouse | Particles


class _UnscaledRows(Rows):
    """The copy's description scales the observations, so only what novelty sees is scaled here."""

    def __init__(self, task: OnPackage) -> None:
        agents = [
            agent.model_copy(update={"scale": [1.0] * len(agent.scale), "shift": [0.0] * len(agent.scale)})
            for agent in task.agents
        ]
        super().__init__(agents, task.adapter, task.sources, task.view_size)
        self._copy = task.compiled.describe()

    def viewed(self, rows: np.ndarray, columns: list[int]) -> np.ndarray:
        return self._copy.scaled(rows)[:, columns]


class _Mirrored(Copies):
    """The packages have no global state. A compiled copy is set to what they hold, and gives its own."""

    def __init__(self, envs: Sequence[Any], rows: Rows, compiled: Foraging | Warehouse) -> None:
        super().__init__(envs, rows)
        self._mirror: Any = compiled.batched([0] * len(envs))

    def states(self) -> np.ndarray:
        for index, env in enumerate(self._envs):
            self._mirror.take_from(index, env.env.unwrapped)
        return self._mirror.global_state()


class OnPackage(Outside):
    family: Literal["package"] = "package"  # type: ignore[assignment]
    compiled: Annotated[Compiled, Field(discriminator="family")]

    def rows(self) -> Rows:
        return _UnscaledRows(self)

    def describe(self) -> Description:
        copy, outside = self.compiled.describe(), super().describe()
        counts_a_view = self.adapter.countable or (copy.keys_of and self.adapter.novelty_view)
        keys_of = Rows.bits if counts_a_view else copy.keys_of
        of_the_adapter = "milestones", "metrics", "masked", "view_size", "judged", "resumable"
        return dataclasses.replace(
            copy,
            **{name: getattr(outside, name) for name in of_the_adapter},
            own_rows=outside.own_rows,
            own_actions=outside.own_actions,
            max_steps=min(copy.max_steps, outside.max_steps),
            keys_of=outside.keys_of if self.adapter.view_function else keys_of,
        )

    def batched(self, seeds: Sequence[int]) -> BatchedEnv:
        envs, rows = [self.make() for _ in seeds], self.rows()
        is_particles = isinstance(self.compiled, Particles)
        source = Copies(envs, rows) if is_particles else _Mirrored(envs, rows, self.compiled)  # type: ignore[arg-type]
        return Reader(self.factory, source, rows, seeds, self.compiled.describe().state_size)


def on_either_back_end(request: Request, compiled: Compiled, factory: str) -> Compiled | Outside:
    """`factory` makes the task with the package."""
    if not request.needs_package:
        return compiled
    adapter, copy = request.adapter or Adapter(), compiled.describe()
    if adapter.generic:
        return Outside.probe(factory, request.without("backend").env_config, adapter)
    if adapter.max_steps == Adapter().max_steps:
        adapter = adapter.model_copy(update={"max_steps": max(copy.max_steps, adapter.max_steps)})
    if isinstance(compiled, Particles) and compiled.terminate_on_success:
        adapter = adapter.model_copy(update={"success": adapter.success or "terminated"})
    outside = Outside.probe(factory, request.without("backend").env_config, adapter)
    return OnPackage(**dict(outside) | {"family": "package", "compiled": compiled})


ON_PACKAGE = Family(
    "package",
    OnPackage,
    load=lambda request: None,  # the families of the compiled copies do
    defaults=LEARNED_NOVELTY,
    robust_defaults=MANY_SHORT_ROLLOUTS,
    idle_keys=NO_SINES | NO_SYMLOG,
    runs_user_code=True,
)
