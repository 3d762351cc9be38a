"""A block's run folders as one small archive, which still unpacks to folders that `report` reads.

Steps, episodes and first hits are exact, and so is the step at which a seed counts as solved. Other figures are
rounded, the noisy ones after averaging ten iterations. Losses, checkpoints and TensorBoard's files are left out,
and visit maps are kept only as far as the report draws them.
"""

import io
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from rllib_novelty.analysis.figures.heatmaps import window_edges
from rllib_novelty.analysis.reading.grouping import find_runs
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.runs import manifest, record, visits
from rllib_novelty.runs.metrics import FILE as METRICS
from rllib_novelty.runs.solving import OLDEST_EPISODE

HERE = Path(__file__).parent
SUFFIX = ".tar.xz"
AVERAGED = 10  # iterations


def _digits(table: pd.DataFrame, digits: int) -> pd.DataFrame:
    return table.map(lambda value: float(f"{value:.{digits}g}"))


def slim(metrics: pd.DataFrame) -> pd.DataFrame:
    noisy = metrics.filter(regex="(episode_length|/distinct_states|/most_visits|/bonus|/influence)$")
    return pd.concat(
        [
            metrics.filter(items=["env_steps", "episodes", OLDEST_EPISODE]),
            np.floor(metrics[["success_rate"]] * 1e4) / 1e4,  # down, so that no rate is lifted to 90%
            _digits(metrics[["return_mean"]], 4),
            metrics[["seconds"]].round(),
            _digits(metrics.filter(regex="^(evaluation|untrained)/"), 4),
            metrics.filter(regex="first_(success|hit)$"),
            _digits(metrics.filter(like="hit_rate"), 2),
            _digits(metrics.filter(regex="/(frontier|bottleneck_visits)$"), 3),
            _digits(noisy.groupby(noisy.index // AVERAGED).transform("mean"), 3),
        ],
        axis=1,
    )


def _files(run: Run, with_maps: bool, columns: str) -> dict[str, bytes]:
    table = slim(run.metrics).filter(regex=columns).to_csv(index=False, float_format="%.10g", lineterminator="\n")
    maps = visits.files(run.folder) if with_maps else {}
    kept = [run.folder / record.FILE, *(maps[edge] for edge in (window_edges(maps) if maps else ()) if edge)]
    return {METRICS: table.encode()} | {path.name: path.read_bytes() for path in kept}


def pack(folder: Path, archive: Path, columns: str = ".") -> None:
    """`columns` is a pattern for those of the metrics that are kept."""
    runs = {run.name: run for run in find_runs([folder])}.values()  # one trial may stand for several points
    lowest = min(run.config.seed for run in runs)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:xz") as tar:
        files = {path.name: path.read_bytes() for path in folder.glob(manifest.FILE)}
        for run in runs:
            files |= {
                f"{run.name}/{name}": data for name, data in _files(run, run.config.seed == lowest, columns).items()
            }
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    archive.write_bytes(packed.getvalue())


def unpack(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")


@contextmanager
def unpacked() -> Iterator[Path]:
    """A temporary folder, with one inside for each block that has an archive here."""
    with tempfile.TemporaryDirectory() as root:
        for archive in HERE.glob(f"*{SUFFIX}"):
            unpack(archive, Path(root, archive.name.removesuffix(SUFFIX)))
        yield Path(root)
