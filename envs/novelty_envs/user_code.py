"""A user's Python, named as `file.py:name` or `module:name`.

A file's text travels with the config, as `sources`, so it reaches every worker and stays with the run.
"""

import ast
import functools
import importlib
import importlib.util
import linecache
import re
import sys
import traceback
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from types import ModuleType
from typing import Any

from novelty_envs.documents import InputError, nearest, read_bytes
from novelty_envs.global_seeds import seeded_globals

Sources = dict[str, str]  # each file's text, by its path

_REFERENCE = re.compile(r"(?:(?P<file>.+\.py)|(?P<module>[^\W\d][\w.]*)):(?P<name>[^\W\d][\w.]*)")
_user_files: set[str] = set()
_being_run: list[str] = []  # the files whose top-level code is running now


class UserCodeError(InputError):
    """A user's code raised, or broke a rule. The message says where."""


def is_reference(value: Any) -> bool:
    return isinstance(value, str) and bool(_REFERENCE.fullmatch(value))


def file_of(value: Any) -> str | None:
    return match["file"] if isinstance(value, str) and (match := _REFERENCE.fullmatch(value)) else None


def anchored(value: Any, folder: Path) -> Any:
    """With an absolute path, if `value` names something in a file or is a list of such."""
    if isinstance(value, list):
        return [anchored(item, folder) for item in value]
    return (
        f"{(folder / Path(file).expanduser()).resolve()}{value[len(file) :]}" if (file := file_of(value)) else value
    )


def portable(data: Any) -> Any:
    """With every file known by its name alone."""
    if isinstance(data, dict):
        return {key: portable(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(portable, data))
    return PureWindowsPath(file).name + data[len(file) :] if (file := file_of(data)) else data


@functools.cache
def meaning(source: str) -> str:
    """What stays the same when only comments and spacing change."""
    return ast.dump(ast.parse(source))


def read_sources(references: Iterable[Any]) -> Sources:
    sources = {}
    for file in filter(None, map(file_of, references)):
        with blamed(file):
            sources[file] = importlib.util.decode_source(read_bytes(Path(file)))
            ast.parse(sources[file], file)
    return sources


def refuse_while_loading() -> None:
    """A script that names itself in a config is run a second time, to find the name."""
    if _being_run:
        raise UserCodeError(
            f"{_being_run[-1]} starts a study when it is imported. Put that under `if __name__ == '__main__':`"
        )


@functools.cache
def _run(file: str, source: str) -> ModuleType:
    if file in _being_run:
        refuse_while_loading()
    module = ModuleType(f"{Path(file).stem}_{zlib.crc32((file + source).encode()):08x}")
    module.__file__, sys.modules[module.__name__] = file, module
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    _user_files.add(file)
    if (folder := str(Path(file).parent)) not in sys.path:
        sys.path.append(folder)  # for the files that it imports from beside it
    _being_run.append(file)
    try:
        with seeded_globals(0):  # so that what it draws as it loads is the same in every process
            exec(compile(source, file, "exec"), module.__dict__)
    finally:
        _being_run.pop()
    return module


def load(reference: str, sources: Sources) -> Any:
    match = _REFERENCE.fullmatch(reference)
    assert match, "the config has checked this"
    with blamed(reference):
        found = _run(file, sources[file]) if (file := match["file"]) else importlib.import_module(match["module"])
        for name in match["name"].split("."):
            if not hasattr(found, name):
                raise InputError(f"there is no '{name}'. Did you mean '{nearest(name, dir(found))}'?")
            found = getattr(found, name)
        if not callable(found):
            raise InputError(f"expected a function or a class, got {type(found).__name__}")
    return found


def _place(error: BaseException) -> str:
    """The innermost line in a user's file, or else in any file that is not ours."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}"
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not re.search(r"^<|[/\\](novelty_envs|rllib_novelty|importlib)[/\\]|contextlib\.py$", frame.filename)
    ]
    frames = [frame for frame in frames if frame.filename in _user_files] or frames
    return f"{frames[-1].filename}, line {frames[-1].lineno}, in `{frames[-1].line}`" if frames else ""


@contextmanager
def blamed(reference: str) -> Iterator[None]:
    try:
        yield
    except UserCodeError:
        raise
    except InputError as error:
        raise UserCodeError(str(error) if str(error).startswith(reference) else f"{reference}: {error}") from None
    except (Exception, SystemExit) as error:
        cause = error.msg if isinstance(error, SyntaxError) else error
        raise UserCodeError(f"{_place(error) or reference}: {type(error).__name__}: {cause}") from error
