"""run.json: what a trial is, what made it, and how far it got."""

import functools
import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from novelty_envs.catalog import task_from
from novelty_envs.documents import InputError
from novelty_envs.stepping import random_return
from rllib_novelty.config.schema import STOCK, TrialConfig
from rllib_novelty.config.secrets import withheld, without_secrets
from rllib_novelty.config.sections import OPEN_SECTIONS
from rllib_novelty.runs import places
from rllib_novelty.runs.code_version import CodeVersion
from rllib_novelty.runs.files import refuse_links, replace
from rllib_novelty.runs.manifest import Manifest, NewerFormatError, Point, read_json
from rllib_novelty.upgrade import FORMAT
from rllib_novelty.upgrade.folders import upgraded_record

FILE = "run.json"
OWN_FILES = "run.*", "metrics*", "checkpoint-*", "visits-*", "events.*", "output.*"
Status = Literal["running", "finished", "interrupted", "failed"]


@functools.cache
def _from_random_play(definition: str) -> tuple[float, float]:
    return float(f"{random_return(task_from(json.loads(definition))):.3g}"), 0.0


class TaskFacts(BaseModel):
    """What a report needs to know of the task, on a machine that may lack its package."""

    milestones: list[str] = []
    goal_reward: float | None = None
    score_range: tuple[float, float] | None = None
    cells: int | None = None  # that an agent can stand in
    judged: bool = True  # it says whether an episode succeeded

    @classmethod
    def of(cls, config: TrialConfig) -> TaskFacts:
        if (definition := config.env_definition)["family"] == STOCK:
            return cls(judged=False)
        env = config.task().describe()
        cells = int((~env.floor.walls).sum()) if env.floor else None
        scale = _from_random_play(json.dumps(definition.get("compiled", definition))) if env.only_costs else None
        rewards = {"goal_reward": env.goal_reward, "score_range": scale or env.score_range}
        return cls.model_validate(rewards | {"milestones": env.milestones, "cells": cells, "judged": env.judged})


class Record(BaseModel):
    format: int = FORMAT
    status: Status = "running"
    error: str | None = None
    iterations: int | None = None  # the rows of metrics that it had when it was last stopped
    config: TrialConfig
    defaults_of: int = FORMAT  # the format whose defaults its settings have
    name: str | None = None  # that `train` gave its folder
    point: Point = Point()  # that it was made for. It goes by this name where no manifest has it
    task: TaskFacts = TaskFacts()
    code: list[CodeVersion] = []  # each version that has trained it, in order
    former_points: list[Point] | None = Field(None, exclude=True)  # given by `upgraded_record`

    @property
    def is_being_written(self) -> bool:
        """Whether its last line of metrics may be half written: it runs, was killed, or met a full disk."""
        return self.status in ("running", "failed")

    @property
    def batch_steps(self) -> int | None:
        """The steps of every iteration. Stock PPO's may differ."""
        return None if self.config.learner == STOCK else self.config.batch_steps

    def points_in(self, manifest: Manifest, folder_name: str) -> list[Point]:
        """Those of its study that name it."""
        points = [point for point in manifest.points if point.trial == folder_name]
        if points or folder_name in manifest.others:
            return points
        own = [self.point] if self.former_points is None else self.former_points
        return [point.model_copy(update={"trial": folder_name}) for point in own]

    def publishable(self, text: str) -> str:
        """An error or a trial's output, without this machine's folders and the config's secrets."""
        return places.without_folders(without_secrets(text, self.config.options))

    def as_bytes(self, folder: Path) -> bytes:
        data = self.model_dump(mode="json")
        config, definition = data["config"], data["config"]["env_definition"]
        config |= {section: withheld(config[section]) for section in (*OPEN_SECTIONS, "rllib_settings")}
        definition |= {"env_config": withheld(definition["env_config"])} if "env_config" in definition else {}
        data |= {"config": places.stored(config, folder), "error": self.error and self.publishable(self.error)}
        return json.dumps(data, indent=2, ensure_ascii=False).encode() + b"\n"

    def write(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        replace(folder / FILE, self.as_bytes(folder))

    @classmethod
    def of(cls, config: TrialConfig, **others: Any) -> Record:
        return cls(config=config, task=TaskFacts.of(config), **others)

    @classmethod
    def read(cls, folder: Path) -> Record:
        """All reading of a trial's folder begins here."""
        path = folder / FILE
        refuse_links(*(own for pattern in OWN_FILES for own in folder.glob(pattern)))
        try:
            data = read_json(path)
            data["config"] = places.restored(data["config"], folder)
            return cls.model_validate(upgraded_record(data, TaskFacts.of))
        except NewerFormatError:
            raise
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"{path} cannot be read: {'.'.join(map(str, problem['loc']))}: {problem['msg']}"
            ) from None
        except KeyError as error:
            raise InputError(f"{path} cannot be read: it lacks {error}") from None
        except (ValueError, TypeError, AttributeError, OSError, RecursionError) as error:
            raise InputError(f"{path} cannot be read: {error}") from None
