"""A study's trial folders in a folder on this machine. It has one writer at a time."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from novelty_envs.documents import InputError
from rllib_novelty.runs import manifest
from rllib_novelty.runs.files import refuse_links, replace

LOCK = ".lock"


class Storage:
    """A folder. All reading and writing happens under `root`."""

    def __init__(self, root: Path) -> None:
        self.root, self.name = root, str(root)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system lets go of this lock when its process ends, however it ends."""
        refuse_links(self.root / LOCK)
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.root / LOCK).acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"another `train` is writing to {self.name}. Stop it, or give another --out") from None
        except OSError as error:
            raise InputError(f"--out {self.name}: {error.strerror}") from None
        with lock:
            yield

    def fetch(self, trial: str | None = None, maps: bool = False) -> None:
        """Bring one trial's folder under `root`, or else the manifest and each one's record, metrics and `maps`."""

    def save_manifest(self, content: bytes) -> None:
        replace(self.root / manifest.FILE, content)

    def publish(self, trial: str) -> None:
        """Make lasting what was written to one trial's folder."""

    def flush(self) -> dict[str, str]:
        """Wait until all that was published has arrived. Returns, by trial, why it has not."""
        return {}
