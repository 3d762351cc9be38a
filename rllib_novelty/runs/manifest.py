"""study.json: what a study's points are now, and which trial each of them names."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from novelty_envs.documents import InputError
from rllib_novelty.config.keys import nested
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.runs.files import refuse_links
from rllib_novelty.upgrade import FORMAT

FILE = "study.json"


class NewerFormatError(InputError):
    """A later release wrote the folder."""


def read_json(path: Path) -> Any:
    data = json.loads(path.read_bytes())
    if data["format"] > FORMAT:
        raise NewerFormatError(f"{path} cannot be read: a newer rllib-novelty wrote it")
    return data


class Point(BaseModel):
    """A point of the grid. Several name one trial where they cannot differ."""

    trial: str = ""  # its folder
    task: str = ""
    variant: str = ""
    task_place: int = 0  # in the config
    place: int = 0  # of the variant, likewise
    score: tuple[float, float] | None = None  # the task's
    axes: list[str] = []  # the keys of the grid
    steps: int | None = None  # where it is not the trial's own length. A longer trial counts as it was then
    settings: dict[str, Any] = {}  # where they are not the trial's own, in keys that cannot change it

    def config_of(self, trial: TrialConfig) -> TrialConfig:
        update: dict[str, Any] = {"steps": min(self.steps or trial.steps, trial.steps)}
        for name, value in nested(self.settings).items():
            if isinstance(section := getattr(trial, name), BaseModel):
                value = section.model_copy(update=value)
            update[name] = section | value if isinstance(section, dict) else value
        return trial.model_copy(update=update)


class Manifest(BaseModel):
    format: int = FORMAT
    points: list[Point] = []
    others: list[str] = []  # the folders of trials that no point names any longer

    def as_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"

    @classmethod
    def read(cls, root: Path) -> Manifest:
        """An empty one where the folder has none."""
        refuse_links(root / FILE)
        try:
            return cls.model_validate(read_json(root / FILE)) if (root / FILE).is_file() else cls()
        except NewerFormatError:
            raise
        except ValueError, KeyError, TypeError, OSError:
            raise InputError(
                f"{root / FILE} is not as `train` wrote it. Move it away, and `train` writes it again"
            ) from None
