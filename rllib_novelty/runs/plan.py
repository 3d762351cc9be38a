"""Sets an experiment's trials against those that a folder already holds."""

import itertools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from novelty_envs.documents import InputError
from rllib_novelty.config.experiment import Experiment
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.runs import record
from rllib_novelty.runs.record import Record
from rllib_novelty.runs.trial_folder import PARTIAL

# These say how far a trial goes and on what hardware, not what it is.
MAY_CHANGE = ("steps", "num_env_runners", "num_gpus")


@dataclass(frozen=True)
class PlannedTrial:
    name: str  # of its folder
    config: TrialConfig
    varied: list[str]
    state: str  # "new", "resume" or "finished"


def _identity(config: TrialConfig, varied: list[str]) -> dict[str, Any]:
    """An environment file is known by its content, so that a project can move; in a grid, by its name too."""
    settings = {key: value for key, value in config.settings().items() if key in varied or key not in MAY_CHANGE}
    name = Path(config.env).name if "env" in varied else None
    return settings | {"env": (name, config.env_definition)}


def _check(folder: Path, stored: TrialConfig, experiment: Experiment, varied: list[str]) -> None:
    """A stored trial belongs to the experiment if it is what the experiment gives at that point of the grid."""
    held = stored.settings()
    wanted = experiment.resolve(
        {key: held[key] for key in varied}, stored.env_definition if "env" in varied else None
    )
    ours, theirs = _identity(wanted, varied), _identity(stored, varied)
    for key in [key for key in ours if ours[key] != theirs[key]] + ["steps"] * (wanted.steps < stored.steps):
        if key == "env" and wanted.env == stored.env:
            difference = f"env: {wanted.env} has been edited since {folder} was trained on it"
        else:
            difference = f"{key} is {wanted.settings()[key]} here, but {held[key]} in {folder}"
        raise InputError(f"{difference}. Give another --out, or the same settings")


def _label(key: str, value: Any) -> str:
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

    def key_of(config: TrialConfig) -> int:
        identity = _identity(config, varied)
        return hash(json.dumps([identity[key] for key in varied], sort_keys=True))

    names, taken = {key_of(held.config): name for name, held in stored.items()}, set(stored)
    trials = []
    for config in experiment.trials:
        if name := names.pop(key_of(config), ""):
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
