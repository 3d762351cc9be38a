"""Writing a file so that a kill at any moment leaves it whole."""

import os
from pathlib import Path

PARTIAL = ".partial"


def replace(path: Path, content: bytes) -> None:
    """Afterwards, or after a crash, the file is whole: the old one or the new one."""
    partial = path.with_name(PARTIAL)
    try:
        with partial.open("wb") as file:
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
