"""Which code trains a run: the package's own source, and the libraries that decide its numbers."""

import functools
import hashlib
import subprocess
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel

import novelty_envs

_PACKAGES = Path(__file__).parents[1], Path(novelty_envs.__file__).parent


class CodeVersion(BaseModel, frozen=True):
    versions: dict[str, str]
    git_commit: str | None  # where the package runs from a clone
    source_digest: str | None = None  # formats 1 and 2 have none

    @property
    def label(self) -> str:
        """A short name, which is the same for the same code and libraries."""
        return hashlib.sha256(
            repr([self.source_digest or self.git_commit, sorted(self.versions.items())]).encode()
        ).hexdigest()[:7]

    def is_same_code(self, other: CodeVersion) -> bool:
        return self.label == other.label


def _commit() -> str | None:
    clone = _PACKAGES[0].parent
    if not (clone / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return subprocess.run(command, cwd=clone, capture_output=True, text=True, check=False).stdout.strip() or None


def _source_digest() -> str:
    digest = hashlib.sha256()
    for package in _PACKAGES:
        for path in sorted(package.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@functools.cache
def current() -> CodeVersion:
    versions = {name: version(name) for name in ("rllib-novelty", "ray", "torch", "numpy", "numba")}
    return CodeVersion(versions=versions, git_commit=_commit(), source_digest=_source_digest())
