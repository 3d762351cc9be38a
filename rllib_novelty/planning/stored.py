"""The runs that a study's folder already holds, and whether an experiment may resume them."""

import contextlib
import json
from collections import ChainMap, defaultdict
from pathlib import Path, PurePath

from novelty_envs import user_code
from novelty_envs.documents import InputError
from rllib_novelty.config.defaults import BATCH_KEYS
from rllib_novelty.config.identity import MEASURING, NAMED_FILE, digest_of, identity_of, shown
from rllib_novelty.config.idle import idle_keys
from rllib_novelty.config.schema import STOCK, TrialConfig
from rllib_novelty.planning.experiment import Experiment, Place
from rllib_novelty.planning.outline import Keys
from rllib_novelty.runs import record
from rllib_novelty.runs.files import refuse_links
from rllib_novelty.runs.manifest import Manifest, NewerFormatError
from rllib_novelty.upgrade import FORMAT
from rllib_novelty.upgrade.configs import former_defaults

FREE = "seed", "steps", *MEASURING  # a name keeps its meaning when these change


class StoredRun:
    def __init__(self, folder: Path) -> None:
        self.folder, self.name, self.record = folder, folder.name, record.Record.read(folder)
        self.config, self.identity = self.record.config, identity_of(self.record.config)
        self.trained_steps = (self.record.iterations or 0) * self.config.batch_steps

    def has_reached(self, steps: int) -> bool:
        """Whether nothing is left to train for a trial of so many steps."""
        is_past = self.record.status in ("finished", "interrupted") and self.trained_steps >= steps
        return is_past or (self.record.status == "finished" and self.config.steps >= steps)


class StoredStudy:
    def __init__(self, root: Path) -> None:
        if (root / record.FILE).exists():
            raise InputError(f"{root} is one trial's folder. Give --out the folder above it")
        self.root, self.unreadable, found = root, dict[str, str](), []  # the causes are by folder name
        for path in sorted(root.glob(f"*/{record.FILE}")):
            try:
                refuse_links(path.parent)
                found.append(StoredRun(path.parent))
            except NewerFormatError:
                raise
            except InputError as error:
                self.unreadable[path.parent.name] = str(error)
        self.runs, manifest = {run.name: run for run in found if run.config.learner != STOCK}, Manifest.read(root)
        self.points = [point for name, run in self.runs.items() for point in run.record.points_in(manifest, name)]
        self._by_values: dict[str, list[StoredRun]] = defaultdict(list)
        for run in sorted(self.runs.values(), key=lambda run: (run.name != run.record.name, len(run.name))):
            self._by_values[digest_of(run.identity.values)].append(run)  # so that a user's copy comes last
        # By each point's names: the format whose defaults its run has, if that is an earlier one, with those.
        self._eras: dict[tuple[str, str], dict[str, tuple[int, Keys]]] = defaultdict(dict)
        for name, run in self.runs.items():
            era = run.record.defaults_of, former_defaults(run.record.defaults_of, run.config.settings())
            for point in run.record.points_in(manifest, name) or [run.record.point] if era[0] < FORMAT else ():
                self._eras[point.task, point.variant][repr(era)] = era

    def runs_of(self, config: TrialConfig) -> list[StoredRun]:
        wanted = identity_of(config)
        return [run for run in self._by_values[digest_of(wanted.values)] if not wanted.differences(run.identity)]

    def configs_of(self, experiment: Experiment) -> list[TrialConfig]:
        """A stored run resumes with the defaults of its time. A new trial has today's, and is refused beside it."""
        eras = {}  # by task

        def as_stored(place: Place) -> TrialConfig | None:
            own, *others = self._eras.get(place[:2], {}), *self._eras.values()  # it may have been renamed
            for format_, former in (own or ChainMap(*others)).values():
                with contextlib.suppress(InputError):  # the defaults are another task's
                    then = experiment.resolve(former | place.keys, format_)
                    if any(run.record.defaults_of == format_ for run in self.runs_of(then)):
                        eras[place.task, then.env] = format_, former
                        return then
            return None

        configs, lacking = experiment.configs(as_stored), defaultdict[str, Keys](dict)  # by task
        for place, config in zip(experiment.places, configs, strict=True):
            if (place.task, config.env) in eras and not self.runs_of(config):
                format_, former = eras[place.task, config.env]
                then = experiment.resolve(former | place.keys, format_)
                if identity_of(config).differences(identity_of(then)):
                    keys = former | {key: then.settings()[key] for key in BATCH_KEYS}
                    needless = *place.keys, *idle_keys(then), *(["recipe"] if then.recipe == config.recipe else [])
                    keys = {key: keys[key] for key in keys if key not in needless}
                    lacking[place.task or shown("env", config.env)] |= keys
        for task, keys in lacking.items():
            raise InputError(
                f"the runs of {task} in {self.root} have the defaults of an earlier release, and a new trial "
                "beside them would have today's. Give another --out, or add these keys to the config: "
                f"{json.dumps(keys)}"
            )
        return configs

    def refuse_other_meanings(self, experiment: Experiment, configs: list[TrialConfig]) -> None:
        """A stored point's names and grid values must mean what they did."""
        axes = {*experiment.outline.varied, *(key for point in self.points for key in point.axes)} - {*FREE}
        wanted: dict[tuple, dict[str, TrialConfig]] = defaultdict(dict)  # by label, with one seed of each

        def label(task: str, variant: str, settings: Keys) -> tuple:
            return task, variant, *(repr(shown(key, settings[key])) for key in sorted(axes))

        for place, config in zip(experiment.places, configs, strict=True):
            wanted[label(place.task, place.variant, config.settings())][repr(place.keys | {"seed": 0})] = config
        for point, run in ((point, self.runs[point.trial]) for point in self.points):
            candidates = wanted[label(point.task, point.variant, point.config_of(run.config).settings())]
            differences = [_difference(experiment, config, run) for config in candidates.values()]
            if differences and all(differences):
                names = {"tasks": point.task, "variants": point.variant}
                under = " with ".join(f"{axis}: {name}" for axis, name in names.items() if name)
                under = under and f"{under} was trained otherwise. "
                raise InputError(f"{under}{differences[0]}. Give another --out, or the same settings")


def _difference(experiment: Experiment, wanted: TrialConfig, run: StoredRun) -> str | None:
    """The first thing in which a stored trial is not the wanted one, in words."""
    ours, settings, stored = identity_of(wanted), wanted.settings(), run.config.settings()
    keys = [key for key in ours.differences(run.identity) if key not in FREE]
    for key in sorted(keys, key=lambda key: key not in dict(experiment.outline.written())):
        if (here := shown(key, settings[key])) != (there := shown(key, stored[key])):
            return f"{key} is {here} here, but {there} in {run.folder}"
    for key in keys:
        file, name = user_code.file_of(settings[key]), ours.changed_content(key, run.identity)
        if name == NAMED_FILE or (file and name and name.endswith(".py")):
            edited = PurePath(file).parent / name if file and name else settings[key]
            return f"{key}: {edited} has been edited since {run.folder} was trained on it"
        return f"{key}: {settings[key]} has changed in {name} since {run.folder} was trained on it"
    return None
