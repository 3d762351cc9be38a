"""Puts a report's files into a folder that may also hold a user's. It replaces only what a report has written."""

import hashlib
import json
from pathlib import Path

import filelock

from novelty_envs.documents import InputError
from rllib_novelty.runs.files import refuse_links, replace
from rllib_novelty.upgrade.folders import files_named_by

PAGE, EXPORT = "report.html", "marl-eval.json"
MANIFEST, LOCK = ".report-files.json", ".report-lock"

Manifest = set[tuple[str, str]]  # each file's path inside the folder, with a digest of its content


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_manifest(out: Path) -> Manifest:
    if not (out / MANIFEST).exists():
        return {(name, _digest((out / name).read_bytes())) for name in files_named_by(out / PAGE)}
    try:
        return {(name, digest) for name, digest in json.loads((out / MANIFEST).read_bytes())}
    except ValueError, TypeError:
        raise InputError(f"{out / MANIFEST} is damaged. Give another --out") from None


def _write_manifest(out: Path, manifest: Manifest) -> None:
    replace(out / MANIFEST, json.dumps(sorted(manifest), indent=0).encode())


def write_files(out: Path, files: dict[str, bytes]) -> None:
    """`files` are contents by their path inside `out`. If one of a user's is in the way, nothing is written."""
    refuse_links(*(out / name for name in (PAGE, EXPORT, MANIFEST, LOCK, "tables", "figures")))
    refuse_links(*out.glob("tables/*"), *out.glob("figures/*"))
    out.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(out / LOCK):
        earlier, new = _read_manifest(out), {(name, _digest(content)) for name, content in files.items()}
        present = out / PAGE, out / EXPORT, *out.glob("tables/*"), *out.glob("figures/*")
        names = {path.relative_to(out).as_posix(): path for path in present if path.is_file()}
        ours = {name for name, path in names.items() if (name, _digest(path.read_bytes())) in earlier | new}
        for name in files:
            if (out / name).exists() and name not in ours:
                raise InputError(
                    f"{out / name} is in the way: no report wrote it so. Move it, or give another --out"
                )
        _write_manifest(out, earlier | new)  # so that a report that is cut short leaves no file unaccounted for
        for name in ours - files.keys():
            (out / name).unlink()
        for name, content in files.items():
            (out / name).parent.mkdir(exist_ok=True)
            replace(out / name, content)
        _write_manifest(out, new)
