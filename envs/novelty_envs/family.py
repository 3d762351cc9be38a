"""What a family of environments says for itself. `catalog.py` lists the families."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from novelty_envs.documents import Document, InputError, hint, validate
from novelty_envs.outside.adapter import Adapter

# The paper's defaults wherever observations are too many to count.
LEARNED_NOVELTY = {
    "novelty.lifelong": "rnd",
    "novelty.episodic": "distance",
    "novelty.coef": 1,
    "ppo.num_envs": 32,
    "steps": 5_000_000,
}
MANY_SHORT_ROLLOUTS = {"ppo.num_envs": 128, "ppo.rollout_length": 64}  # for compiled tasks with random starts
NO_SINES = {"model.sines": "only GridWorld's positions have sines"}
NO_SYMLOG = {"model.symlog": "every dimension of the observation has bounds"}
COMPILED_COPY = NO_SINES | NO_SYMLOG | {"env_config.render_mode": "a compiled copy always draws to an array"}


def malformed_id(name: str, pattern: str, known: Iterable[str]) -> InputError:
    return InputError(f"env: '{name}' is not of the form {pattern}.{hint(name, known)}")


class Request(NamedTuple):
    """An environment as a user names it."""

    name: str  # or a file's path
    env_config: Mapping[str, Any]
    adapter: Adapter | None

    @property
    def needs_package(self) -> bool:
        """For a task that has a compiled copy: whether only the real package can serve this."""
        backend = self.env_config.get("backend", "compiled")
        if backend not in ("compiled", "package"):
            raise InputError(f"env_config.backend should be 'compiled' or 'package', got {backend!r}")
        return backend == "package" or self.adapter not in (None, Adapter())

    def without(self, *keys: str) -> Request:
        return self._replace(env_config={key: value for key, value in self.env_config.items() if key not in keys})

    def for_the_copy(self) -> Request:
        return self.without("backend", "render_mode")._replace(adapter=None)

    def task(self, kind: type[Document], definition: Mapping[str, Any]) -> Any:
        """A built-in task, in whose `definition` the keys of `env_config` take the place of its own."""
        if self.adapter:
            raise InputError(
                f"adapter: is for an environment given as file.py:factory or module:factory, not {self.name}"
            )
        try:
            return validate(kind, {**definition, **self.env_config})
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None


@dataclass(frozen=True)
class Family:
    name: str  # which its tasks have as their `family`
    task: type[Document]  # a `Task`. A run stores its fields, and builds it again from those
    load: Callable[[Request], Any]  # gives the task, or None for a request that is not this family's
    names: Callable[[], Iterable[str]] = tuple  # of its built-in tasks
    defaults: Mapping[str, Any] = field(default_factory=dict)  # where they differ from GridWorld's, by dotted key
    robust_defaults: Mapping[str, Any] = field(default_factory=dict)  # the batch's shape under `recipe: robust`
    is_papers: Callable[[str], bool] = lambda name: False  # whether a task has the paper's recipe by default
    idle_keys: Mapping[str, str] = field(default_factory=dict)  # those that change nothing here, with the reason
    state_is_ours: bool = False  # its package has no global state, so published critics see all observations
    runs_user_code: bool = False
    process_needs: Mapping[str, float] = field(default_factory=dict)  # if each copy is a process: Ray's resources
    check_installed: Callable[[Mapping[str, Any]], None] = lambda definition: None  # before any training

    def has_name(self, name: str) -> bool:
        """Whether it is spelled as one of this family's names, be there such a task or not."""
        return name.lower().startswith(f"{self.name}/") and not Path(name).suffix
