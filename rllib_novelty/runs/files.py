"""Writing a file so that a kill at any moment leaves it whole, and never through a link."""

import os
from pathlib import Path

from novelty_envs.documents import InputError

PARTIAL = ".partial"


def refuse_links(*paths: Path) -> None:
    """A folder may have come from anyone. A link in it could lead a read or a write to any of the user's files."""
    for path in paths:
        if path.is_symlink() or (path.exists() and not (path.is_file() or path.is_dir())):
            raise InputError(f"{path} is a link or a device, and is not followed. Put a copy in its place")


def replace(path: Path, content: bytes) -> None:
    """Afterwards, or after a crash, the file is whole: the old one or the new one."""
    partial = path.with_name(PARTIAL)
    partial.unlink(missing_ok=True)
    try:
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def set_aside(path: Path, suffix: str) -> Path:
    """Renames a file to end in `suffix`, with a number if that name is taken."""
    target, number = path.with_suffix(suffix), 1
    while target.exists():
        number += 1
        target = path.with_suffix(f".{number}{suffix}")
    return path.replace(target)
