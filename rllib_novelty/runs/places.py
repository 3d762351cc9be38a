"""Paths as a run folder stores them. It may be published, so it names no place on the machine that made it."""

import os
import re
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

from rllib_novelty.config.sections import OPEN_SECTIONS

RUN, ELSEWHERE = "<run>", "<elsewhere {}>"
_STORED = re.compile(r"<(run|elsewhere \d+)>(?=/)")
_FOLDERS = re.compile(r"(?<![\w./>])/(?:[^\s/\"',:]+/)+")


def _with_each_text(data: Any, change: Callable[[str, bool], str], is_users: bool = False) -> Any:
    """`change` is also told whether a text is a value of the user's own options."""
    if isinstance(data, dict):
        return {
            change(key, is_users): _with_each_text(value, change, is_users or key in OPEN_SECTIONS)
            for key, value in data.items()
        }
    if isinstance(data, list):
        return [_with_each_text(item, change, is_users) for item in data]
    return change(data, is_users) if isinstance(data, str) else data


def _is_path(text: str, is_users: bool) -> bool:
    """A user's option may only look like one, as the name of a topic does. It then starts in no real folder."""
    parts = PurePath(text).parts
    return text.startswith("/") and (not is_users or (len(parts) > 2 and Path(*parts[:2]).is_dir()))


def _way_to(place: PurePath, run: Path) -> str | None:
    """From a run's folder, if that names no folder but those of the project, which is the working directory."""
    project = Path.cwd()
    in_project = not Path.home().is_relative_to(project) and all(
        own.is_relative_to(project) for own in (place, run)
    )
    return f"{RUN}/{os.path.relpath(place, run)}" if in_project or run.is_relative_to(place) else None


def stored(config: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Each file is known by the way to it from the run, or else by its name and a number for its folder."""
    folder, code_folders = folder.resolve(), list[PurePath]()

    def note(text: str, is_users: bool) -> str:
        code_folders.extend([PurePath(text).parent] * (not is_users and _is_path(text, is_users)))
        return text

    _with_each_text(config, note)
    # Files that import each other must keep their places to each other, so they go by their outermost folder.
    roots = [own for own in dict.fromkeys(code_folders) if not set(own.parents) & set(code_folders)]
    far = [root for root in roots if not _way_to(root, folder)]

    def hidden(text: str, is_users: bool) -> str:
        if not _is_path(text, is_users):
            return text
        path = PurePath(text)
        root = next((root for root in roots if root in path.parents), path.parent)
        if is_users and root not in far[:1]:  # it is not carried, and must be where it will be looked for
            root, start = path.parent, _way_to(path.parent, folder) or ELSEWHERE.format(1)
        else:
            start = _way_to(root, folder) or ELSEWHERE.format(far.index(root) + 1)
        return f"{start}/{path.relative_to(root)}{'/' * text.endswith('/')}"

    return _with_each_text(config, hidden)


def restored(config: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The first folder that was elsewhere is taken to be the one that the command runs in."""

    def placed(text: str, is_users: bool) -> str:
        if not (match := _STORED.match(text)):
            return text
        start = {"run": folder.resolve(), "elsewhere 1": Path.cwd()}.get(match[1], Path.cwd() / match[1])
        return os.path.normpath(f"{start}{text[match.end() :]}") + "/" * text.endswith("/")

    return _with_each_text(config, placed)


def without_folders(message: str) -> str:
    return _FOLDERS.sub("", message)
