"""Run folders behind a storage URI. Objects cannot be appended to, so the work is done on a local copy."""

import contextlib
import hashlib
import json
import logging
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from pyarrow import fs

from novelty_envs.documents import InputError
from rllib_novelty.runs import manifest, metrics, record
from rllib_novelty.runs.files import PARTIAL
from rllib_novelty.runs.folder import LOCK, Storage

LEASE_SECONDS = 60.0
RETRY_SECONDS = 1.0, 4.0  # the waits before a failed save's second and third try
UPLOADERS = 8

Snapshot = dict[str, bytes]  # a trial's files by name

log = logging.getLogger(__name__)


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


class Bucket(Storage):
    def __init__(self, copy: Path, name: str, filesystem: fs.FileSystem, path: str) -> None:
        super().__init__(copy)
        self.name, self._fs, self._path = name, filesystem, path.rstrip("/")
        self._stored: dict[str, dict[str, bytes]] = {}  # by trial and file, the digest of what the bucket holds
        self._waiting: dict[str, Snapshot] = {}  # by trial, its newest save that no uploader has taken yet
        self._busy: set[str] = set()  # the trials that have an uploader
        self._failures: dict[str, str] = {}  # by trial, why its newest save is not in the bucket
        self._changes, self._uploaders = threading.Condition(), ThreadPoolExecutor(UPLOADERS)

    def _write(self, path: str, content: bytes) -> None:
        """An object appears whole or not at all, so it needs no temporary name."""
        if path.startswith("/"):  # a file system such as HDFS. On a bucket, making a folder may create the bucket
            self._fs.create_dir(str(PurePosixPath(path).parent))
        with self._fs.open_output_stream(path, compression=None) as file:
            file.write(content)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Buckets have no locks, so the writer keeps the time in a file fresh. The docs give its limits."""
        lease, done = f"{self._path}/{LOCK}", threading.Event()

        def keep() -> None:
            while not done.wait(LEASE_SECONDS / 4):
                with contextlib.suppress(OSError):  # a fault that lasts is reported by the next save
                    self._write(lease, str(time.time()).encode())

        try:
            if self._fs.get_file_info(lease).is_file:
                with self._fs.open_input_stream(lease) as file:
                    if time.time() - float(file.read() or 0) < LEASE_SECONDS:
                        raise InputError(
                            f"another `train` is writing to {self.name}. "
                            f"If it was killed, try again in {LEASE_SECONDS:.0f} seconds"
                        )
            self._write(lease, str(time.time()).encode())
        except OSError as error:
            raise InputError(
                f"--out {self.name} cannot be written, and no bucket is ever created: {error}"
            ) from None
        keeper = threading.Thread(target=keep, daemon=True)
        keeper.start()
        try:
            yield
        finally:
            for trial, cause in self.flush().items():
                log.warning("%s: %s", trial, cause)
            done.set()
            keeper.join()
            with contextlib.suppress(OSError):  # it runs out by itself
                self._fs.delete_file(lease)

    def fetch(self, trial: str | None = None, maps: bool = False) -> None:
        folder = f"{self._path}/{trial}" if trial else self._path
        for info in self._fs.get_file_info(fs.FileSelector(folder, allow_not_found=True, recursive=True)):
            is_in_a_trial = info.is_file and PurePosixPath(info.path).parent.parent == PurePosixPath(self._path)
            if info.path == f"{self._path}/{manifest.FILE}":
                with self._fs.open_input_stream(info.path) as source:
                    super().save_manifest(source.read())
            is_wanted = trial or info.base_name in (record.FILE, metrics.FILE) or (maps and info.extension == "npz")
            if is_in_a_trial and is_wanted and ".." not in PurePosixPath(info.path).parts[-2:]:
                local = self.root.joinpath(*PurePosixPath(info.path).parts[-2:])
                local.parent.mkdir(exist_ok=True)
                with self._fs.open_input_stream(info.path, compression=None) as source:
                    local.write_bytes(content := source.read())
                self._stored.setdefault(local.parent.name, {})[local.name] = _digest(content)

    def save_manifest(self, content: bytes) -> None:
        super().save_manifest(content)
        self._write(f"{self._path}/{manifest.FILE}", content)

    def publish(self, trial: str) -> None:
        """Returns at once. A save that is still waiting for its turn gives way to this one."""
        snapshot = {path.name: path.read_bytes() for path in (self.root / trial).iterdir() if path.name != PARTIAL}
        with self._changes:
            self._waiting[trial] = snapshot
            if trial not in self._busy:
                self._busy.add(trial)
                self._uploaders.submit(self._upload_waiting, trial)

    def _upload_waiting(self, trial: str) -> None:
        while True:
            with self._changes:
                if (snapshot := self._waiting.pop(trial, None)) is None:
                    self._busy.remove(trial)
                    self._changes.notify_all()
                    return
            for pause in (0, *RETRY_SECONDS):
                time.sleep(pause)
                try:
                    self._upload(trial, snapshot)
                except Exception as error:  # each kind of store has errors of its own
                    self._failures[trial] = str(error)
                else:
                    self._failures.pop(trial, None)
                    break
            else:
                log.warning("%s was not saved to %s. Its next save tries again.", trial, self.name)

    def _upload(self, trial: str, snapshot: Snapshot) -> None:
        """What has changed, in the order of a local save: the rows before a checkpoint, and the status last.

        A new trial's record goes first, since a folder without one counts as someone else's.
        """
        stored = self._stored.setdefault(trial, {})
        if record.FILE not in stored:
            started = json.loads(snapshot[record.FILE]) | {"status": "running"}
            self._write(f"{self._path}/{trial}/{record.FILE}", content := json.dumps(started).encode())
            stored[record.FILE] = _digest(content)
        for name in sorted(snapshot, key=lambda name: (name == record.FILE, name != metrics.FILE, name)):
            if (digest := _digest(snapshot[name])) != stored.get(name):
                self._write(f"{self._path}/{trial}/{name}", snapshot[name])
                stored[name] = digest
        for name in stored.keys() - snapshot.keys():
            with contextlib.suppress(FileNotFoundError):
                self._fs.delete_file(f"{self._path}/{trial}/{name}")
            del stored[name]

    def flush(self) -> dict[str, str]:
        """A folder that did not reach the bucket is kept on this machine, so that the work is not lost."""
        with self._changes:
            self._changes.wait_for(lambda: not self._busy)
        failures, self._failures = self._failures, {}
        rescue = Path(tempfile.mkdtemp(prefix="rllib-novelty-unsaved-")) if failures else self.root
        return {
            trial: f"it was not saved to {self.name} ({cause}). "
            f"Its folder is {shutil.copytree(self.root / trial, rescue / trial)}"
            for trial, cause in failures.items()
        }
