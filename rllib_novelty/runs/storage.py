"""Where a study's trial folders lie: in a folder, or behind a storage URI. It has one writer at a time."""

import contextlib
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import filelock
from pyarrow import ArrowException, fs

from novelty_envs.documents import InputError
from rllib_novelty.runs import record
from rllib_novelty.runs.trial_folder import METRICS, PARTIAL

LOCK = ".lock"
LEASE_SECONDS = 60.0


class Storage:
    """A folder. All reading and writing happens under `root`."""

    def __init__(self, root: Path) -> None:
        self.root, self.name = root, str(root)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system lets go of this lock when its process ends, however it ends."""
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
        """Bring one trial's folder under `root`, or else every trial's record and metrics, and its visit `maps`."""

    def publish(self, trial: str) -> None:
        """Make lasting what was written to one trial's folder."""


class RemoteStorage(Storage):
    """A bucket or the like, worked on through a local copy, since objects cannot be appended to."""

    def __init__(self, copy: Path, name: str, filesystem: fs.FileSystem, path: str) -> None:
        super().__init__(copy)
        self.name, self._fs, self._path = name, filesystem, path.rstrip("/")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Buckets have no locks, so the writer keeps a file's time fresh."""
        lease, done = f"{self._path}/{LOCK}", threading.Event()

        def renew() -> None:
            with self._fs.open_output_stream(lease) as file:
                file.write(str(time.time()).encode())

        def keep() -> None:
            while not done.wait(LEASE_SECONDS / 4):
                with contextlib.suppress(OSError):  # a fault that lasts is reported by the next save
                    renew()

        try:
            self._fs.create_dir(self._path)
            if self._fs.get_file_info(lease).is_file:
                with self._fs.open_input_stream(lease) as file:
                    if time.time() - float(file.read() or 0) < LEASE_SECONDS:
                        raise InputError(
                            f"another `train` is writing to {self.name}. "
                            f"If it was killed, try again in {LEASE_SECONDS:.0f} seconds"
                        )
            renew()
        except OSError as error:
            raise InputError(f"--out {self.name}: {error}") from None
        keeper = threading.Thread(target=keep, daemon=True)
        keeper.start()
        try:
            yield
        finally:
            done.set()
            keeper.join()
            self._fs.delete_file(lease)

    def _files(self, trial: str | None) -> list[fs.FileInfo]:
        folder = f"{self._path}/{trial}" if trial else self._path
        return [
            info
            for info in self._fs.get_file_info(fs.FileSelector(folder, allow_not_found=True, recursive=True))
            if info.is_file and Path(info.path).parent.parent == Path(self._path)
        ]

    def fetch(self, trial: str | None = None, maps: bool = False) -> None:
        for info in self._files(trial):
            if trial or info.base_name in (record.FILE, METRICS) or (maps and info.extension == "npz"):
                local = self.root.joinpath(*Path(info.path).parts[-2:])
                local.parent.mkdir(exist_ok=True)
                with self._fs.open_input_stream(info.path) as source, local.open("wb") as target:
                    shutil.copyfileobj(source, target)

    def publish(self, trial: str) -> None:
        """In the order of a local save: rows, then checkpoints, then the record."""
        folder, stored = f"{self._path}/{trial}", {info.base_name: info for info in self._files(trial)}
        self._fs.create_dir(folder)
        local = sorted((self.root / trial).iterdir(), key=lambda path: (path.name != METRICS, path.name))
        for path in local:
            with path.open("rb") as source, self._fs.open_output_stream(f"{folder}/{PARTIAL}") as target:
                shutil.copyfileobj(source, target)
            self._fs.move(f"{folder}/{PARTIAL}", f"{folder}/{path.name}")
        for name in stored.keys() - {path.name for path in local} - {PARTIAL}:
            self._fs.delete_file(stored[name].path)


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
        yield RemoteStorage(Path(copy), str(out), filesystem, path)
