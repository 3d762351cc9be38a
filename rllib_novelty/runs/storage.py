"""From what a user gives as `--out` to where the trial folders lie: in a folder, or behind a storage URI."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pyarrow import ArrowException, fs

from novelty_envs.documents import InputError
from rllib_novelty.runs.bucket import Bucket
from rllib_novelty.runs.folder import Storage


@contextlib.contextmanager
def open_storage(out: str | Path) -> Iterator[Storage]:
    if "://" not in str(out):
        yield Storage(Path(out).expanduser().resolve())
        return
    try:
        filesystem, path = fs.FileSystem.from_uri(str(out))
    except (ArrowException, OSError, ValueError, ImportError) as error:
        raise InputError(f"--out {out}: {error}") from None
    if isinstance(filesystem, fs.LocalFileSystem):
        yield Storage(Path(path))
        return
    with tempfile.TemporaryDirectory(prefix="rllib-novelty-") as copy:
        yield Bucket(Path(copy), str(out), filesystem, path)
