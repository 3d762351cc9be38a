"""run.json: what a trial is, what made it, and how far it got."""

import functools
import json
import subprocess
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from novelty_envs.documents import InputError
from rllib_novelty.config.schema import STOCK, TrialConfig

FILE = "run.json"
Status = Literal["running", "finished", "interrupted", "failed"]


@functools.cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("rllib-novelty", "ray", "torch", "numpy", "numba")}


@functools.cache
def _commit() -> str | None:
    """This package's, where it runs from a clone."""
    clone = Path(__file__).parents[2]
    if not (clone / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return subprocess.run(command, cwd=clone, capture_output=True, text=True, check=False).stdout.strip() or None


class NewerFormatError(InputError):
    """A later release wrote the folder."""


class TaskFacts(BaseModel):
    """What a report needs to know of the task, on a machine that may lack its package."""

    milestones: list[str] = []
    prize: float | None = None
    cells: int | None = None  # that an agent can stand in
    judged: bool = True  # it says whether an episode succeeded


class Role(BaseModel):
    """A point of the grid that a run stands for. Where trials cannot differ, one run has several."""

    variant: str = ""
    place: int = 0  # of the variant, in the config
    keys: dict[str, Any] = {}  # what the variant sets
    config: TrialConfig | None = None  # where that differs from the run's own, in keys that have no effect


class Record(BaseModel):
    format: Literal[1, 2] = 2
    status: Status
    error: str | None = None
    iterations: int | None = None  # the rows of metrics that it had when it was last stopped
    config: TrialConfig
    varied: list[str]  # the grid's keys, in which other trials in the same folder may differ
    name: str | None = None  # that `train` gave its folder
    roles: list[Role] = [Role()]
    task: TaskFacts = TaskFacts()
    versions: dict[str, str]
    git_commit: str | None

    @property
    def is_being_written(self) -> bool:
        """Whether its last line of metrics may be half written: it runs, was killed, or met a full disk."""
        return self.status in ("running", "failed")

    @property
    def batch_steps(self) -> int | None:
        """The steps of every iteration. Stock PPO's may differ."""
        return None if self.config.learner == STOCK else self.config.batch_steps

    def as_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"

    @classmethod
    def new(cls, config: TrialConfig, varied: list[str]) -> "Record":
        known = {"config": config, "varied": varied, "versions": _versions(), "git_commit": _commit()}
        if config.env_definition["family"] == STOCK:
            return cls.model_validate(known | {"status": "running"})
        env = config.task().describe()
        cells = int((~env.floor.walls).sum()) if env.floor else None
        task = TaskFacts(milestones=list(env.milestones), prize=env.prize, cells=cells, judged=env.judged)
        return cls.model_validate(known | {"status": "running", "task": task})

    @classmethod
    def read(cls, folder: Path) -> "Record":
        path = folder / FILE
        try:
            return cls.model_validate(json.loads(path.read_bytes()))
        except ValidationError as error:
            problem = error.errors()[0]
            if problem["loc"] == ("format",):
                raise NewerFormatError(f"{path} cannot be read: a newer rllib-novelty wrote it") from None
            raise InputError(
                f"{path} cannot be read: {'.'.join(map(str, problem['loc']))}: {problem['msg']}"
            ) from None
        except (ValueError, OSError, RecursionError) as error:
            raise InputError(f"{path} cannot be read: {error}") from None
