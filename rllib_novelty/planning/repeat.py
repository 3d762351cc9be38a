"""`train RUN_FOLDER`: a stored study's trials once more, from what its folder holds."""

import logging
from collections.abc import Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

from novelty_envs.catalog import is_name
from novelty_envs.documents import InputError, validate
from rllib_novelty.config.identity import EXTENT, reads_of
from rllib_novelty.config.presets import preset_files
from rllib_novelty.config.schema import STOCK, TrialConfig
from rllib_novelty.config.secrets import withheld
from rllib_novelty.config.sections import OPEN_SECTIONS
from rllib_novelty.planning.experiment import chosen
from rllib_novelty.planning.paths import Source
from rllib_novelty.planning.plan import Plan, PlannedTrial, going_on, starting
from rllib_novelty.planning.stored import StoredRun, StoredStudy
from rllib_novelty.runs import manifest, record
from rllib_novelty.runs.manifest import Manifest, Point

log = logging.getLogger(__name__)


def is_stored_study(source: Source) -> bool:
    """A study's folder, or one trial's. A preset or an environment keeps its name, whatever folders there are."""
    if isinstance(source, Mapping) or str(source) in preset_files() or is_name(str(source)):
        return False
    return any(any(Path(source).expanduser().glob(pattern)) for pattern in (record.FILE, f"*/{record.FILE}"))


class Repeat:
    """Each trial has its stored settings, code and maps. No default of this release plays a part."""

    def __init__(
        self,
        source: Source,
        overrides: Mapping[str, Any],
        tasks: Sequence[str],
        variants: Sequence[str],
        trust_code: bool,
    ) -> None:
        self._folder = Path(str(source)).expanduser().resolve()
        self._runs, points = self._read()
        for axis, asked in (("task", tasks), ("variant", variants)):
            names = chosen(axis, asked, dict.fromkeys(filter(None, map(attrgetter(axis), points))))
            points = [point for point in points if getattr(point, axis) in names or not asked]
        self._points = sorted(points, key=attrgetter("task_place", "place"))
        self._configs = {}
        for name in dict.fromkeys(point.trial for point in self._points):
            config = self._runs[name].config
            steps = max(point.steps or config.steps for point in self._points if point.trial == name)
            self._configs[name] = _changed(config, {"steps": steps} | dict(overrides))
            if config.runs_user_code and not trust_code:
                code = next(iter(config.own_code().values()), config.env)
                raise InputError(
                    f"repeating {source} runs the Python code of {Path(code).name}, which its runs hold or "
                    "name. To allow it, add --trust-code, or trust_code=True"
                )
        if "steps" in overrides:
            self._points = [point.model_copy(update={"steps": None}) for point in self._points]
        for name, config in self._configs.items():
            _refuse_other_reads(name, config)

    def _read(self) -> tuple[dict[str, StoredRun], list[Point]]:
        if (self._folder / record.FILE).is_file():
            run = StoredRun(self._folder)
            runs = {run.name: run} if run.config.learner != STOCK else {}
            points = [run.record.point.model_copy(update={"trial": name}) for name in runs]
        else:
            study = StoredStudy(self._folder)
            for cause in study.unreadable.values():
                raise InputError(cause)
            runs, points = study.runs, study.points
            if lacking := sorted({point.trial for point in Manifest.read(self._folder).points} - runs.keys()):
                log.warning(
                    "%s trials of its %s, such as %s, have no folder, and so cannot be repeated.",
                    len(lacking),
                    manifest.FILE,
                    lacking[0],
                )
        if not points:
            raise InputError(f"{self._folder} holds no run that `train` has made")
        return runs, points

    def plan(self, root: Path) -> Plan:
        """The trials keep their folders' names. Those that `root` already has resume."""
        if root.resolve().is_relative_to(self._folder) or root.resolve() == self._folder.parent:
            raise InputError("--out: give a new folder, apart from the study that is repeated")
        study, trials = StoredStudy(root), list[PlannedTrial]()
        if strangers := [name for name in study.runs if name not in self._runs]:
            raise InputError(f"{root / strangers[0]} is of another study. Give another --out")
        for name, config in self._configs.items():
            if name in study.runs and study.runs[name] not in study.runs_of(config):
                raise InputError(f"{root / name} was trained otherwise. Give another --out")
            trial = (
                going_on(study.runs[name], config) if name in study.runs else starting(config, name, study, set())
            )
            trial.points = [point for point in self._points if point.trial == name]
            trial.defaults_of = self._runs[name].record.defaults_of
            trials.append(trial)
        earlier = [point for point in study.points if point.trial not in self._configs]  # of other tasks
        return Plan(trials, Manifest(points=self._points + earlier))


def _changed(config: TrialConfig, overrides: Mapping[str, Any]) -> TrialConfig:
    """With another length or hardware, and with the secrets that its folder lacks."""
    data = config.model_dump()
    for key, value in overrides.items():
        section, _, leaf = key.partition(".")
        if key in EXTENT:
            data[key] = value
        elif section not in OPEN_SECTIONS or withheld(value, key) == value:
            raise InputError(f"{key}: a stored study is repeated as it was. Only {', '.join(EXTENT)} can change")
        elif leaf in data[section]:
            data[section][leaf] = value
            if section == "env_config":
                data["env_definition"][section][leaf] = value
    changed = validate(TrialConfig, data)
    changed.refuse_without_secrets(*OPEN_SECTIONS)
    return changed


def _refuse_other_reads(name: str, config: TrialConfig) -> None:
    """Data files, and modules from Python's path, do not travel with a run. They must be here, and the same."""
    found = reads_of(config)
    for key, contents in config.reads.items():
        for what, digest in contents.items() if key != "init_from" else ():
            if found.get(key, {}).get(what) != digest and not Path(what).is_dir():
                raise InputError(
                    f"{name} reads {what}, by its {key}. A run folder does not hold that, and here it is missing "
                    "or differs. Put a file in the working directory, and a module on Python's path"
                )
