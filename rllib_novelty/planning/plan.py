"""Sets an experiment's trials against those that a folder already holds."""

import itertools
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from novelty_envs.documents import InputError
from rllib_novelty.config.identity import EXTENT, identity_of, shown
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.planning.experiment import Experiment, Place
from rllib_novelty.planning.folder_names import folder_name
from rllib_novelty.planning.outline import Outline
from rllib_novelty.planning.stored import StoredRun, StoredStudy
from rllib_novelty.runs import code_version, record
from rllib_novelty.runs.files import PARTIAL, refuse_links
from rllib_novelty.runs.initial import initial_checkpoint
from rllib_novelty.runs.manifest import Manifest, Point
from rllib_novelty.runs.record import Record
from rllib_novelty.upgrade import FORMAT

log = logging.getLogger(__name__)


@dataclass
class PlannedTrial:
    name: str  # of its folder
    config: TrialConfig
    state: str  # "new", "resume", "finished" or "unreadable"
    error: str | None = None  # why it is unreadable
    stored: StoredRun | None = None
    points: list[Point] = field(default_factory=list)  # of the grid, which name it
    defaults_of: int = FORMAT  # the format whose defaults a new one has

    @property
    def steps_done(self) -> int:
        return self.stored.trained_steps if self.stored else 0

    def record(self) -> Record:
        past: dict = {"defaults_of": self.defaults_of}
        if self.stored:
            past = {"code": self.stored.record.code, "defaults_of": self.stored.record.defaults_of}
        return Record.of(
            self.config, name=self.name, point=self.points[0].model_copy(update={"steps": None}), **past
        )


class Plan(NamedTuple):
    trials: list[PlannedTrial]
    manifest: Manifest


def going_on(run: StoredRun, config: TrialConfig) -> PlannedTrial:
    """An outside environment may list its agents in another order than it did. Each keeps its own weights."""
    agents = {key: value for key, value in run.config.env_definition.items() if key == "agents"}
    reads = {} if config.reads_known else {"reads": run.config.reads | config.reads}
    config = config.model_copy(update={"env_definition": config.env_definition | agents} | reads)
    return PlannedTrial(run.name, config, "finished" if run.has_reached(config.steps) else "resume", stored=run)


def starting(config: TrialConfig, label: str, study: StoredStudy, taken: set[str]) -> PlannedTrial:
    candidates = itertools.chain([label], (f"{label}~{number}" for number in itertools.count(2)))
    taken.add(name := next(candidate for candidate in candidates if candidate not in taken))
    if name in study.unreadable:
        return PlannedTrial(name, config, "unreadable", study.unreadable.pop(name))
    refuse_links(folder := study.root / name)
    if folder.is_file() or any(path.name != PARTIAL for path in folder.glob("*")):
        raise InputError(f"{folder} is in the way: it is not empty, and has no {record.FILE}")
    if config.init_from:
        initial_checkpoint(config)
    return PlannedTrial(name, config, "new")


def _trials_for(experiment: Experiment, configs: list[TrialConfig], study: StoredStudy) -> list[PlannedTrial]:
    """For each place. Those with one hash and one length are one trial, which resumes a stored run if it can."""
    keys = [(identity_of(config).hash, config.steps) for config in configs]
    first = {key: index for index, key in reversed(list(enumerate(keys)))}
    trials: dict[tuple[str, int], PlannedTrial] = {}
    free = set(study.runs)
    for must_be_as_long in (True, False):
        for key in sorted(first.keys() - trials.keys(), key=lambda key: (-key[1], first[key])):
            runs = [run for run in study.runs_of(configs[first[key]]) if run.name in free]
            if runs := [run for run in runs if run.config.steps == key[1] or not must_be_as_long]:
                trials[key] = going_on(runs[0], configs[first[key]])
                free.remove(runs[0].name)
    taken = set(study.runs)
    for key in sorted(first.keys() - trials.keys(), key=first.__getitem__):
        place, config = experiment.places[first[key]], configs[first[key]]
        stored_axes = (name for point in study.points if point.variant == place.variant for name in point.axes)
        axes = sorted({*experiment.outline.axes_of(place.variant), *stored_axes})
        trials[key] = starting(config, folder_name(config, axes, place.task, place.variant), study, taken)
    return [trials[key] for key in keys]


def _in_outline(point: Point, outline: Outline) -> Point:
    """With what the config says of its task and its variant now."""
    tasks, variants = list(outline.tasks), list(outline.variants)
    update = {"place": variants.index(point.variant)} if point.variant in variants else {}
    of_task = {"task_place": tasks.index(point.task), "score": outline.tasks[point.task].score} if tasks else {}
    return point.model_copy(update=update | of_task)


def _point(place: Place, config: TrialConfig, trial: PlannedTrial, outline: Outline) -> Point:
    planned, wanted = trial.config.settings(), config.settings()
    keys = [key for key in wanted | planned if key not in EXTENT and not key.startswith("adapter.")]
    own = {key: value for key in keys if (value := shown(key, wanted[key])) != shown(key, planned[key])}
    names = {"task": place.task, "variant": place.variant, "axes": list(outline.axes_of(place.variant))}
    return _in_outline(Point(trial=trial.name, steps=config.steps, settings=own, **names), outline)


def _warn(study: StoredStudy, manifest: Manifest) -> None:
    current = code_version.current()
    if others := [run for run in study.runs.values() if not all(map(current.is_same_code, run.record.code))]:
        log.warning(
            "%s of the %s runs in %s come from other code than this: the package or a library has changed since. "
            "Each one's %s lists its versions. To train them again, give another --out.",
            *(len(others), len(study.runs), study.root, record.FILE),
        )
    if leaving := sorted({point.trial for point in study.points}.intersection(manifest.others)):
        log.warning(
            "%s stored runs, such as %s, are no trial of this config. They leave the report, their folders stay, "
            "and a config that has them brings them back.",
            *(len(leaving), leaving[0]),
        )
    for cause in study.unreadable.values():
        log.warning("%s. That folder is left as it is.", cause)


def plan(experiment: Experiment, root: Path) -> Plan:
    """Reads, and writes nothing."""
    study, outline = StoredStudy(root), experiment.outline
    configs = study.configs_of(experiment)
    study.refuse_other_meanings(experiment, configs)
    trials, points = _trials_for(experiment, configs, study), []
    for place, config, trial in zip(experiment.places, configs, trials, strict=True):
        points.append(_point(place, config, trial, outline))
        trial.points.append(points[-1])
    # `--task` and `--variant` leave the other points as they are.
    tasks, variants = experiment.unasked
    unasked = [point for point in study.points if point.task in tasks or point.variant in variants]
    points += [_in_outline(point, outline) for point in unasked if point.task in (outline.tasks or [""])]
    manifest = Manifest(points=points, others=sorted(study.runs.keys() - {point.trial for point in points}))
    for warning in experiment.warnings(configs):
        log.warning("%s.", warning)
    _warn(study, manifest)
    return Plan(list({trial.name: trial for trial in trials}.values()), manifest)
