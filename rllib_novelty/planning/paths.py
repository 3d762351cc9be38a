"""Finding what a config names: the config itself, an environment, and the files that its keys point to."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from novelty_envs import user_code
from novelty_envs.catalog import env_names, is_name
from novelty_envs.documents import InputError, hint, read_mapping
from rllib_novelty.config.presets import preset_files
from rllib_novelty.config.schema import CODE_KEYS

Source = str | Path | Mapping[str, Any]


def read_source(source: Source) -> tuple[str, dict[str, Any], Path]:
    """The experiment's name, its keys, and the folder that its paths start from."""
    if isinstance(source, Mapping):
        return "experiment", dict(source), Path()
    path, presets = Path(source).expanduser(), preset_files()
    if str(source) in presets and not path.is_file():
        path = presets[str(source)]
    elif user_code.is_reference(source) or (is_name(str(source)) and not path.is_file()):
        return re.sub(r"\W+", "-", path.name), {"env": str(source)}, Path()
    elif not path.suffix and not path.is_file():
        advice = hint(source, [*presets, *env_names()]) or " `rllib-novelty list` shows the presets."
        raise InputError(f"'{source}' is neither a file nor a preset.{advice}")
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


def _locate(env: Any, folder: Path) -> str:
    """A built-in name as it is listed, a factory, or a file's absolute path."""
    if not isinstance(env, str | Path):
        raise InputError(f"env: expected a name or a file, got {env!r}")
    name, path = str(env).strip(), folder / Path(env).expanduser()
    if built_in := {known.lower(): known for known in env_names()}.get(name.lower()):
        return built_in
    if user_code.is_reference(name):
        return user_code.anchored(name, folder)
    is_a_file = path.is_file() or (path.suffix and not is_name(name))
    return str(path.resolve()) if is_a_file else name
