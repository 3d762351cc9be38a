"""A user's Python, named as `file.py:name` or `module:name`."""

import ast
import functools
import hashlib
import importlib
import importlib.util
import os
import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

from novelty_envs import user_files
from novelty_envs.documents import InputError, hint, read_bytes
from novelty_envs.imports import imported_by

Sources = user_files.Sources

_REFERENCE = re.compile(r"(?:(?P<file>.+\.py)|(?P<module>[^\W\d][\w.]*)):(?P<name>[^\W\d][\w.]*)")
_DOCUMENTED = ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef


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
def _meaning(source: str, file: str = "<unknown>") -> str:
    """A digest that stays the same when only comments, docstrings and spacing change."""
    module = ast.parse(source, file)
    for node in ast.walk(module):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
            del node.body[0]
    return hashlib.sha256(ast.unparse(module).encode()).hexdigest()


def contents(reference: str, sources: Sources) -> dict[str, str]:
    """A digest of each file that `reference` runs: the named one under "", the others by their path from it."""
    if not (file := file_of(reference)):
        return {}
    folder = PurePath(file).parent
    return {
        "" if path == file else PurePath(path).relative_to(folder).as_posix(): _meaning(text)
        for path, text in user_files.with_imports(file, sources.get).items()
    }


def helpers(texts: Iterable[str], sources: Sources) -> dict[str, str]:
    """A digest of each module that the code named among `texts` runs, and that is neither installed nor carried.

    Python finds those on its path, to which the named code may add as it loads. So that is loaded first.
    """
    names = []
    for match in filter(None, map(_REFERENCE.fullmatch, texts)):
        load(match[0], sources)
        beside = user_files.with_imports(match["file"], sources.get) if match["file"] else {}
        folder = PurePath(match["file"] or "").parent
        own = {"__main__", *(PurePath(path).relative_to(folder).parts[0].removesuffix(".py") for path in beside)}
        imported = [name for text in beside.values() for name in imported_by(text)] if beside else [match["module"]]
        names += [name for name in imported if name.partition(".")[0] not in own]
    return {f"the module {name}": _meaning(text) for name, text in user_files.on_the_path(names, _read).items()}


def data_files(texts: Iterable[str], sources: Sources) -> dict[str, str]:
    """A digest of each file that one of `texts` names, where the command runs or else beside the user's code.

    A folder is not read. One that an absolute path names is known by that path.
    """
    folders, digests = [Path(), *sorted({Path(file).parent for file in sources})], dict[str, str]()
    for number, text in enumerate(texts, 1):
        if path := next(filter(os.path.isfile, (folder / text for folder in folders)), None):
            with blamed(text):
                digest = _digest_of_file(path.resolve(), path.stat().st_ctime_ns, path.stat().st_size)
        elif text.startswith("/"):
            digest = hashlib.sha256(text.encode()).hexdigest()
        else:
            continue
        digests[PurePath(text).name + (f" (entry {number})" if digests else "")] = digest
    return digests


@functools.cache
def _digest_of_file(path: Path, *signs_of_an_edit: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read(file: str) -> str:
    with blamed(file):
        source = importlib.util.decode_source(read_bytes(Path(file)))
        _meaning(source, file)  # so that a syntax error is found now
    return source


def read_sources(references: Iterable[Any]) -> Sources:
    """The named files, and what they import from beside them."""
    sources = {}
    for file in filter(None, map(file_of, references)):
        sources[file] = _read(file)
        sources |= user_files.with_imports(file, lambda path: _read(path) if Path(path).is_file() else None)
    return sources


def refuse_while_loading() -> None:
    """A script that names itself in a config is run a second time, to find the name."""
    if user_files.being_run:
        raise UserCodeError(
            f"{user_files.being_run[-1]} starts a study when it is imported. "
            "Put that under `if __name__ == '__main__':`"
        )


def load(reference: str, sources: Sources) -> Any:
    match = _REFERENCE.fullmatch(reference)
    assert match, "the config has checked this"
    with blamed(reference):
        file = match["file"]
        if file in user_files.being_run:
            refuse_while_loading()
        found = user_files.module_of(file, sources) if file else importlib.import_module(match["module"])
        for name in match["name"].split("."):
            if not hasattr(found, name):
                raise InputError(f"there is no '{name}'.{hint(name, dir(found))}")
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
    frames = [frame for frame in frames if frame.filename in user_files.files_run] or frames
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
