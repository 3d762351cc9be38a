"""Sets an experiment's trials against those that a folder already holds."""

import itertools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from novelty_envs import user_code
from novelty_envs.documents import InputError
from rllib_novelty.config.experiment import Experiment
from rllib_novelty.config.schema import HARDWARE, TrialConfig
from rllib_novelty.runs import record
from rllib_novelty.runs.files import PARTIAL
from rllib_novelty.runs.record import Record

# These say how far a trial goes and on what hardware, not what it is.
MAY_CHANGE = ("steps", *HARDWARE)


@dataclass(frozen=True)
class PlannedTrial:
    name: str  # of its folder
    config: TrialConfig
    varied: list[str]
    state: str  # "new", "resume" or "finished"


def _identity(config: TrialConfig) -> tuple[dict[str, Any], dict[str, str]]:
    """With the environment's keys filled in, in case it has gained one since the trial was stored."""
    return config.model_copy(update={"env_definition": config.task().model_dump(mode="json")}).identity()


def _check(folder: Path, stored: TrialConfig, experiment: Experiment, varied: list[str]) -> None:
    """A stored trial belongs to the experiment if it is what the experiment gives at that point of the grid."""
    wanted = experiment.resolve({key: value for key, value in stored.settings().items() if key in varied}, stored)
    is_same = wanted.env_definition == stored.env_definition
    (given, content), (held, old) = (
        config.identity() if is_same else _identity(config) for config in (wanted, stored)
    )
    keys = [key for key in given | held if given[key] != held[key] and key not in ("env", *MAY_CHANGE)]
    for key in (key for key in content if content[key] != old.get(key)):
        keys.insert(0 if given[key] != held[key] else len(keys), key)
    if key := next(iter(keys), "steps" if wanted.steps < stored.steps else ""):
        edited = f"{key}: {wanted.settings()[key]} has been edited since {folder} was trained on it"
        differs = f"{key} is {given[key]} here, but {held[key]} in {folder}"
        raise InputError(
            f"{edited if given[key] == held[key] else differs}. Give another --out, or the same settings"
        )


def _point(config: TrialConfig, varied: list[str]) -> str:
    """Where a trial lies in the grid. A file counts by its name and its content, not by its folder."""
    settings, contents = _identity(config) if "env" in varied else config.identity()
    return json.dumps([(settings.get(key), contents.get(key)) for key in varied])


def _label(key: str, value: Any) -> str:
    value = user_code.portable(value)
    if key == "env":
        value = Path(value).stem if Path(value).is_absolute() else value
    text = value if isinstance(value, str) else json.dumps(value)
    return f"{key}={re.sub(r'[^0-9A-Za-z._+-]+', '-', text)[:60]}"


def plan(experiment: Experiment, root: Path) -> list[PlannedTrial]:
    """Reads, and writes nothing. A stored trial keeps its folder's name when the grid gains an axis."""
    stored = {path.parent.name: Record.read(path.parent) for path in sorted(root.glob(f"*/{record.FILE}"))}
    if (root / record.FILE).exists():
        raise InputError(f"{root} is one trial's folder. Give --out the folder above it")
    varied = sorted(set(experiment.axes).union(*(held.varied for held in stored.values())))
    for name, held in stored.items():
        _check(root / name, held.config, experiment, varied)

    names, taken = {_point(held.config, varied): name for name, held in stored.items()}, set(stored)
    trials = []
    for config in experiment.trials:
        if name := names.pop(_point(config, varied), ""):
            done = stored[name].status == "finished" and stored[name].config.steps == config.steps
            trials.append(PlannedTrial(name, config, varied, "finished" if done else "resume"))
            continue
        settings = config.settings()
        label = ",".join(_label(key, settings[key]) for key in varied or ("scheme", "seed"))
        candidates = itertools.chain([label], (f"{label}~{number}" for number in itertools.count(2)))
        taken.add(name := next(candidate for candidate in candidates if candidate not in taken))
        if (root / name).is_file() or any(path.name != PARTIAL for path in (root / name).glob("*")):
            raise InputError(f"{root / name} is in the way: it is not empty, and has no {record.FILE}")
        trials.append(PlannedTrial(name, config, varied, "new"))
    return trials
