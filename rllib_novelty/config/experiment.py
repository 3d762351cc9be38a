"""From a config file, a preset or a dict to the trials of its grid."""

import functools
import itertools
import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from novelty_envs import user_code
from novelty_envs.batched import Description, Task
from novelty_envs.catalog import env_names, load_task, task_from
from novelty_envs.documents import InputError, nearest, read_mapping, validate
from novelty_envs.outside.gymnasium_ids import is_gymnasium_id
from novelty_envs.overcooked.layout import shipped_layouts
from novelty_envs.random_play import runs_past
from rllib_novelty.config import limits
from rllib_novelty.config.defaults import defaults_for
from rllib_novelty.config.idle import idle_keys
from rllib_novelty.config.keys import dotted, nested
from rllib_novelty.config.presets import preset_files
from rllib_novelty.config.schema import CODE_KEYS, Bonus, TrialConfig
from rllib_novelty.config.sections import OPEN_SECTIONS
from rllib_novelty.config.variants import read_variants

MAX_TRIALS = 10_000
ENV_SECTIONS = "env_config", "adapter"

Source = str | Path | Mapping[str, Any]


class Experiment:
    """Settings that all trials share, and the axes along which they differ."""

    def __init__(
        self,
        source: Source,
        overrides: Mapping[str, Any] | None = None,
        grid: Mapping[str, Sequence[Any]] | None = None,
    ) -> None:
        self.name, document, folder = _read(source)
        written_axes = document.pop("grid_search", None) or {}
        written_variants = document.pop("variants", None)
        if not isinstance(written_axes, dict):
            raise InputError("grid_search: expected keys with lists of values, as in `seed: [0, 1]`")
        fixed, varied = anchor(dotted(dict(overrides or {})), Path()), _axes(dict(grid or {}), Path())
        if both := fixed.keys() & varied.keys():
            raise InputError(f"{min(both)}: given twice, as one value and as a grid")
        self.shared = anchor(dotted(document), folder) | fixed
        self.axes = {key: axis for key, axis in _axes(written_axes, folder).items() if key not in fixed} | varied
        self.variants = read_variants(written_variants, [*self.axes, *fixed], lambda keys: anchor(keys, folder))
        if any("env" not in self.shared | self.axes | own for own in self.variants.values() or [{}]):
            raise InputError("env: is required, as in `env: grid/pass`")
        if (size := math.prod(map(len, self.axes.values())) * (len(self.variants) or 1)) > MAX_TRIALS:
            raise InputError(f"the grid has {size:,} trials, over the limit of {MAX_TRIALS:,}")
        self._load = functools.cache(_load)
        self._sources: dict[str, user_code.Sources] = {}  # by the code that a trial names
        self._descriptions: dict[int, Description] = {}  # by the id of a trial
        self._runs_past = functools.cache(lambda task, steps: runs_past(task_from(json.loads(task)), steps))
        points = [dict(zip(self.axes, point, strict=True)) for point in itertools.product(*self.axes.values())]
        self.trials = [self.resolve(own | point) for own in self.variants.values() or [{}] for point in points]
        self.variant_names = [name for name in list(self.variants) or [""] for _ in points]  # for each trial
        self._refuse_repeats()

    @property
    def varied(self) -> set[str]:
        """The keys in which trials may differ."""
        return set(self.axes).union(*self.variants.values())

    def written(self) -> list[tuple[str, Any]]:
        """Every key that the user has given, with each of its values."""
        in_axes = [(key, value) for key, axis in self.axes.items() for value in axis]
        return [*self.shared.items(), *in_axes, *(item for own in self.variants.values() for item in own.items())]

    def resolve(self, point: dict[str, Any], stored: TrialConfig | None = None) -> TrialConfig:
        """The trial at one point of the grid. Of a `stored` trial's files, those not named here are never read."""
        settings = self.shared | point
        written = self.written() if stored else []
        foreign = {key for key, value in point.items() if stored and (key, value) not in written}
        if stored and any(key == "env" or key.startswith("adapter.") for key in foreign):
            family, definition, description = _facts(stored.task())
        else:
            sections = {section: nested(settings).get(section) for section in ENV_SECTIONS}
            family, definition, description = self._load(settings["env"], json.dumps(sections, default=str))
        defaults = defaults_for(family, description, settings)
        config = validate(TrialConfig, nested(defaults | settings) | {"env_definition": definition})
        if stored and foreign & set(CODE_KEYS):
            config = config.with_sources(dict.fromkeys(stored.own_code().values(), "") | stored.sources)
        else:
            if (code := repr(config.own_code())) not in self._sources:
                self._sources[code] = config.with_sources({}).sources
            config = config.model_copy(update={"sources": self._sources[code]})
        limits.check_trial(config, description)
        if not stored:
            self._check_episodic_memory(config, description)
            self._descriptions[id(config)] = description
        return config

    def _check_episodic_memory(self, config: TrialConfig, env: Description) -> None:
        """Most episodes end long before their limit, so one is played to see. Training has the same limit."""
        if (room := limits.longest_remembered(config, env)) is None or config.env_definition["family"] == "smac":
            return
        if self._runs_past(json.dumps(config.env_definition), room):
            raise limits.state_too_large(
                f"an episode of random play made over {room:,} distinct observations. In {config.ppo.num_envs} "
                "environments that is"
            )

    def idle_keys(self, trial: TrialConfig) -> dict[str, str]:
        return idle_keys(trial, self._descriptions[id(trial)])

    def remarks(self) -> list[str]:
        """What the user has written that changes no trial, or may not mean what it seems to."""
        idle = [self.idle_keys(trial) for trial in self.trials]
        remarks = [
            f"{key} has no effect here: {idle[0][key]}"
            for key in dict(self.written())
            if all(key in own for own in idle)
        ]
        if self.shared.get("scheme", "") is None:
            remarks.append("scheme is blank or null, which is taken for `none`: there is no bonus")
        return remarks

    def out_of_reach(self) -> str | None:
        """Why a worker could not find the code that is named, if it could not."""
        for key, value in self.written():
            for name in value if isinstance(value, list) else [value]:
                if isinstance(name, str) and name.startswith("__main__:") and not key.startswith(OPEN_SECTIONS):
                    return (
                        f"{key}: {name} lives in the calling script or notebook, which workers do not have. "
                        f"Put it in a file, and name it as {name.replace('__main__', 'that_file.py')}"
                    )
        return None

    def _refuse_repeats(self) -> None:
        settings = [trial.settings() for trial in self.trials]
        for key, axis in self.axes.items():
            if len({repr(trial[key]) for trial in settings}) < len(axis):
                raise InputError(f"grid_search: {key} lists a value twice")


def _load(env: str, sections: str) -> tuple[str, dict[str, Any], Description]:
    """`sections` is JSON, so that this can be cached."""
    env_config, adapter = (json.loads(sections)[section] for section in ENV_SECTIONS)
    return _facts(load_task(env, env_config, validate(Bonus, {"adapter": adapter}).adapter))


def _facts(task: Task) -> tuple[str, dict[str, Any], Description]:
    return task.family, task.model_dump(mode="json"), task.describe()


def _is_installable(name: Any, path: Path) -> bool:
    """Whether it is for another package to say if the name exists."""
    lacks_kitchens = str(name).startswith("overcooked/") and not shipped_layouts() and not path.suffix
    return not path.is_file() and (is_gymnasium_id(name) or lacks_kitchens)


def _read(source: Source) -> tuple[str, dict[str, Any], Path]:
    """The experiment's name, its keys, and the folder that its paths start from."""
    if isinstance(source, Mapping):
        return "experiment", dict(source), Path()
    path, presets = Path(source).expanduser(), preset_files()
    if str(source) in presets and not path.is_file():
        path = presets[str(source)]
    elif str(source) in env_names() or user_code.is_reference(source) or _is_installable(source, path):
        return re.sub(r"\W+", "-", path.name), {"env": str(source)}, Path()
    elif not path.suffix and not path.is_file():
        meant = nearest(source, [*presets, *env_names()])
        raise InputError(f"'{source}' is neither a file nor a preset. Did you mean '{meant}'?")
    if path.suffix == ".layout" or isinstance((document := read_mapping(path)).get("grid"), str):
        raise InputError(f"{path} is a map. Name it in a config, as `env: {path.name}`")
    return path.stem, document, path.parent


def _placed(key: str, value: Any, folder: Path) -> Any:
    if key == "env":
        return _locate(value, folder)
    if key == "init_from" and isinstance(value, str | Path) and str(value).lower() != "none":
        return str((folder / Path(value).expanduser()).resolve())
    return user_code.anchored(value, folder) if key in CODE_KEYS or key.startswith("adapter.") else value


def anchor(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """With the paths of files made absolute."""
    return {key: _placed(key, value, folder) for key, value in settings.items()}


def _axes(written: dict[str, Any], folder: Path) -> dict[str, list[Any]]:
    axes = {}
    for key, values in dotted(written).items():
        if isinstance(values, str) or not isinstance(values, Sequence):
            raise InputError(f"grid_search: {key} needs a list of values, got {values!r}")
        if not values:
            raise InputError(f"grid_search: the list for {key} is empty")
        axes[key] = [_placed(key, value, folder) for value in values]
    return axes


def _locate(env: Any, folder: Path) -> str:
    """A built-in name in small letters, a factory, or a file's absolute path."""
    if not isinstance(env, str | Path):
        raise InputError(f"env: expected a name or a file, got {env!r}")
    name, path = str(env).strip(), folder / Path(env).expanduser()
    if name.lower() in env_names():
        return name.lower()
    if user_code.is_reference(name):
        return user_code.anchored(name, folder)
    if _is_installable(name, path):
        return name
    if not path.suffix and not path.is_file():
        raise InputError(f"env: unknown environment '{name}'. Did you mean '{nearest(name, env_names())}'?")
    return str(path.resolve())
