"""Sets an experiment's trials against those that a folder already holds."""

import itertools
import json
import logging
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from novelty_envs import user_code
from novelty_envs.documents import InputError
from rllib_novelty.config.experiment import Experiment
from rllib_novelty.config.schema import HARDWARE, STOCK, TrialConfig
from rllib_novelty.runs import record
from rllib_novelty.runs.files import PARTIAL
from rllib_novelty.runs.initial import initial_checkpoint
from rllib_novelty.runs.record import NewerFormatError, Record, Role

# These say how far a trial goes and on what hardware, not what it is.
MAY_CHANGE = ("steps", *HARDWARE)
LONGEST_VALUE, LONGEST_NAME = 60, 200  # in a folder's name: characters, and bytes. File systems allow 255

log = logging.getLogger(__name__)

_NOT_IN_A_NAME = re.compile(r"[^\w.+-]+")


@dataclass(frozen=True)
class PlannedTrial:
    name: str  # of its folder
    config: TrialConfig
    varied: list[str]
    state: str  # "new", "resume", "finished" or "unreadable"
    error: str | None = None  # why it is unreadable
    roles: list[Role] = field(default_factory=lambda: [Role()])  # the points of the grid that it stands for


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
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"{key}={_NOT_IN_A_NAME.sub('-', text)[:LONGEST_VALUE]}"


def _folder_name(config: TrialConfig, keys: list[str], variant: str = "") -> str:
    """A name that is too long is cut, and ends in a checksum of the whole."""
    settings = config.settings()
    parts = [_label("variant", variant)] if variant else []
    name = ",".join(parts + [_label(key, settings[key]) for key in keys or (() if variant else ("scheme", "seed"))])
    if len(encoded := name.encode()) <= LONGEST_NAME:
        return name
    return f"{encoded[: LONGEST_NAME - 9].decode(errors='ignore')}~{zlib.crc32(encoded):08x}"


def _read_records(root: Path) -> tuple[dict[str, Record], dict[str, str]]:
    """By folder name: the records, and the causes of those that cannot be read."""
    stored, unreadable = {}, {}
    for path in sorted(root.glob(f"*/{record.FILE}")):
        try:
            if (held := Record.read(path.parent)).config.learner != STOCK:
                stored[path.parent.name] = held
        except NewerFormatError:
            raise
        except InputError as error:
            unreadable[path.parent.name] = str(error)
    return stored, unreadable


def _names_by_point(root: Path, stored: dict[str, Record], varied: list[str]) -> dict[str, str]:
    """Of a folder and a copy of it, the one that still has the name that `train` gave it goes on."""
    twins: dict[str, list[str]] = {}
    for name, held in stored.items():
        twins.setdefault(_point(held.config, varied), []).append(name)
    names = {}
    for point, own in twins.items():
        originals = [
            name
            for name in own
            if name == (stored[name].name or _folder_name(stored[name].config, stored[name].varied))
        ]
        if len(own) > 1 and len(originals) != 1:
            raise InputError(f"{' and '.join(own)} in {root} hold the same trial. Move all but one away")
        names[point] = (originals or own)[0]
        for copy in set(own) - {names[point]}:
            log.warning("%s is a copy of %s, and is left as it is.", root / copy, names[point])
    return names


def _essence(experiment: Experiment, config: TrialConfig) -> str:
    """What is left of a trial without the keys that cannot change it."""
    idle = experiment.idle_keys(config)
    return json.dumps(
        [{key: value for key, value in part.items() if key not in idle} for part in config.identity()],
        sort_keys=True,
    )


def _in_stored_order(config: TrialConfig, stored: TrialConfig) -> TrialConfig:
    """An outside environment may list its agents in another order than it did. Each keeps its own weights."""
    if config.env_definition["family"] != "outside":
        return config
    agents = {"agents": stored.env_definition["agents"]}
    return config.model_copy(update={"env_definition": config.env_definition | agents})


def _role(experiment: Experiment, variant: str, config: TrialConfig | None) -> Role:
    if not variant:
        return Role(config=config)
    keys = {
        key: Path(value).name if key in ("env", "init_from") and value else value
        for key, value in experiment.variants[variant].items()
    }
    plain = json.loads(json.dumps(user_code.portable(keys), default=str))
    return Role(variant=variant, place=list(experiment.variants).index(variant), keys=plain, config=config)


def _check_variants(folder: Path, held: Record, experiment: Experiment) -> None:
    """Or one label would stand for two things."""
    for role in held.roles:
        if role.variant in experiment.variants and role.keys != _role(experiment, role.variant, None).keys:
            raise InputError(
                f"variants: {role.variant} was {role.keys} when {folder} was trained. "
                "Give another --out or another name, or the same settings"
            )


def _with_earlier_roles(trial: PlannedTrial, held: Record, experiment: Experiment) -> None:
    """A run goes on standing for the points that a smaller grid leaves out, but not under a name that is gone."""

    def point(role: Role) -> tuple[str, str]:
        return role.variant, _point(role.config or trial.config, trial.varied)

    current = set(map(point, trial.roles))
    for role in held.roles:
        if role.variant in (experiment.variants or [""]) and point(role) not in current:
            trial.roles.append(role)


def plan(experiment: Experiment, root: Path) -> list[PlannedTrial]:
    """Reads, and writes nothing. A stored trial keeps its folder's name when the grid gains an axis.

    Points of the grid that cannot differ get one trial, unless each has a folder already.
    """
    if (root / record.FILE).exists():
        raise InputError(f"{root} is one trial's folder. Give --out the folder above it")
    stored, unreadable = _read_records(root)
    varied = sorted(experiment.varied.union(*(held.varied for held in stored.values())))
    for name, held in stored.items():
        _check_variants(root / name, held, experiment)
        _check(root / name, held.config, experiment, varied)
    names, taken = _names_by_point(root, stored, varied), set(stored)

    def new_trial(config: TrialConfig, variant: str) -> PlannedTrial:
        label = _folder_name(config, sorted(experiment.axes) if variant else varied, variant)
        candidates = itertools.chain([label], (f"{label}~{number}" for number in itertools.count(2)))
        taken.add(name := next(candidate for candidate in candidates if candidate not in taken))
        if name in unreadable:
            return PlannedTrial(name, config, varied, "unreadable", unreadable.pop(name), roles=[])
        if (root / name).is_file() or any(path.name != PARTIAL for path in (root / name).glob("*")):
            raise InputError(f"{root / name} is in the way: it is not empty, and has no {record.FILE}")
        if config.init_from:
            initial_checkpoint(config)
        return PlannedTrial(name, config, varied, "new", roles=[])

    points = [(_point(config, varied), _essence(experiment, config), config) for config in experiment.trials]
    by_point: dict[str, PlannedTrial] = {}
    by_essence: dict[str, PlannedTrial] = {}
    for point, essence, config in points:
        if (name := names.get(point, "")) and point not in by_point:
            done = stored[name].status == "finished" and stored[name].config.steps == config.steps
            config = _in_stored_order(config, stored[name].config)
            by_point[point] = PlannedTrial(name, config, varied, "finished" if done else "resume", roles=[])
            by_essence.setdefault(essence, by_point[point])
    trials: dict[str, PlannedTrial] = {}
    for (point, essence, config), variant in zip(points, experiment.variant_names, strict=True):
        if point not in by_point and essence not in by_essence:
            by_essence[essence] = new_trial(config, variant)
        trial = by_point.get(point) or by_essence[essence]
        trial.roles.append(_role(experiment, variant, None if config == trial.config else config))
        trials[trial.name] = trial
    for name in trials.keys() & stored.keys():
        _with_earlier_roles(trials[name], stored[name], experiment)
    for cause in unreadable.values():
        log.warning("%s. That folder is left as it is.", cause)
    return list(trials.values())
