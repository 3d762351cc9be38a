"""From the folders and URIs that a user names to their runs, and to all their curves as one table."""

import dataclasses
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd

from novelty_envs.documents import InputError
from rllib_novelty.analysis.reading.grouping import find_runs
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.analysis.tables.summary import as_cell
from rllib_novelty.config.publishing import public_settings
from rllib_novelty.runs.storage import open_storage

log = logging.getLogger(__name__)


@contextmanager
def opened_runs(
    folders: Sequence[str | Path], labels: Sequence[str] | None, for_report: bool
) -> Iterator[tuple[list[Run], list[str]]]:
    """The runs in or below `folders`, and the causes of those that are missing or cannot be read.

    A report needs the visit maps too, and only some of the metrics.
    """
    if not folders:
        raise InputError("name at least one run folder")
    if labels and (isinstance(labels, str) or len(labels) != len(folders)):
        raise InputError(f"--label: give one for each of the {len(folders)} folders, in their order")
    runs: list[Run] = []
    unreadable: list[str] = []
    with ExitStack() as stack:
        for index, folder in enumerate(folders):
            storage = stack.enter_context(open_storage(folder))
            storage.fetch(maps=for_report)
            found = find_runs([storage.root], unreadable, slim=for_report)
            runs += [dataclasses.replace(run, label=labels[index]) for run in found] if labels else found
        if not runs:
            raise InputError(unreadable[0] if unreadable else "no run there belongs to its study any longer")
        for cause in unreadable:
            log.warning("%s. That run is left out.", cause)
        yield runs, unreadable


def tidy(runs: Sequence[Run]) -> pd.DataFrame:
    tables = []
    for run, public in zip(runs, public_settings([run.config for run in runs]), strict=True):
        names = {"run": run.name, "label": run.label, "task": run.task_name, "variant": run.variant}
        settings = {key: as_cell(value) for key, value in public.items()}
        tables.append(pd.concat([pd.DataFrame(names | settings, index=run.metrics.index), run.metrics], axis=1))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def read_curves(*folders: str | Path, labels: Sequence[str] | None = None) -> pd.DataFrame:
    """A row for each iteration of each run in or below `folders`: its names, its settings and its metrics."""
    with opened_runs(folders, labels, for_report=False) as (runs, _):
        return tidy(runs)
