"""From a config file, a preset or a dict to the trials of its grid."""

import functools
import itertools
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from novelty_envs.batched import Description, Task
from novelty_envs.catalog import env_names, load_task, task_from
from novelty_envs.documents import InputError, nearest, read_mapping, validate
from rllib_novelty.config.presets import preset_files
from rllib_novelty.config.schema import FAMILY_DEFAULTS, TrialConfig, dotted, nested

MAX_TRIALS = 10_000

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
        if not isinstance(written_axes, dict):
            raise InputError("grid_search: expected keys with lists of values, as in `seed: [0, 1]`")
        fixed, varied = _anchor(dotted(dict(overrides or {})), Path()), _axes(dict(grid or {}), Path())
        if both := fixed.keys() & varied.keys():
            raise InputError(f"{min(both)}: given twice, as one value and as a grid")
        self.shared = _anchor(dotted(document), folder) | fixed
        self.axes = {key: axis for key, axis in _axes(written_axes, folder).items() if key not in fixed} | varied
        if "env" not in self.shared | self.axes:
            raise InputError("env: is required, as in `env: grid/pass`")
        if (size := math.prod(map(len, self.axes.values()))) > MAX_TRIALS:
            raise InputError(f"the grid has {size:,} trials, over the limit of {MAX_TRIALS:,}")
        self._load = functools.cache(lambda env, env_config: _facts(load_task(env, json.loads(env_config))))
        self.trials = [
            self.resolve(dict(zip(self.axes, point, strict=True)))
            for point in itertools.product(*self.axes.values())
        ]
        self._refuse_repeats()

    def resolve(self, point: dict[str, Any], env_definition: dict[str, Any] | None = None) -> TrialConfig:
        """The trial at one point of the grid. With `env_definition`, the environment's file is not read."""
        settings = self.shared | point
        env_config = json.dumps(nested(settings).get("env_config"), default=str)
        known = _facts(task_from(env_definition)) if env_definition else self._load(settings["env"], env_config)
        family, definition, description = known
        config = validate(TrialConfig, nested(FAMILY_DEFAULTS[family] | settings) | {"env_definition": definition})
        config.check_against(description)
        return config

    def _refuse_repeats(self) -> None:
        settings = [trial.settings() for trial in self.trials]
        for key, axis in self.axes.items():
            if len({repr(trial[key]) for trial in settings}) < len(axis):
                raise InputError(f"grid_search: {key} lists a value twice")


def _facts(task: Task) -> tuple[str, dict[str, Any], Description]:
    return task.family, task.model_dump(mode="json"), task.describe()


def _read(source: Source) -> tuple[str, dict[str, Any], Path]:
    """The experiment's name, its keys, and the folder that its paths start from."""
    if isinstance(source, Mapping):
        return "experiment", dict(source), Path()
    path, presets = Path(source).expanduser(), preset_files()
    if str(source) in presets and not path.is_file():
        path = presets[str(source)]
    elif str(source) in env_names():
        return path.name, {"env": str(source)}, Path()
    elif not path.suffix and not path.is_file():
        meant = nearest(source, [*presets, *env_names()])
        raise InputError(f"'{source}' is neither a file nor a preset. Did you mean '{meant}'?")
    if path.suffix == ".layout" or isinstance((document := read_mapping(path)).get("grid"), str):
        raise InputError(f"{path} is a map. Name it in a config, as `env: {path.name}`")
    return path.stem, document, path.parent


def _anchor(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    return settings | {"env": _locate(settings["env"], folder)} if "env" in settings else settings


def _axes(written: dict[str, Any], folder: Path) -> dict[str, list[Any]]:
    axes = {}
    for key, values in dotted(written).items():
        if isinstance(values, str) or not isinstance(values, Sequence):
            raise InputError(f"grid_search: {key} needs a list of values, got {values!r}")
        if not values:
            raise InputError(f"grid_search: the list for {key} is empty")
        axes[key] = [_locate(value, folder) for value in values] if key == "env" else list(values)
    return axes


def _locate(env: Any, folder: Path) -> str:
    """A built-in name in small letters, or a file's absolute path."""
    if not isinstance(env, str | Path):
        raise InputError(f"env: expected a name or a file, got {env!r}")
    name, path = str(env).strip(), folder / Path(env).expanduser()
    if name.lower() in env_names():
        return name.lower()
    if not path.suffix and not path.is_file():
        raise InputError(f"env: unknown environment '{name}'. Did you mean '{nearest(name, env_names())}'?")
    return str(path.resolve())
