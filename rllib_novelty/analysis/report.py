"""`report`: from run folders to one page, with its figures and tables as files beside it."""

import base64
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from novelty_envs import InputError, env_names
from rllib_novelty.analysis import curves, formats, heatmaps, tables
from rllib_novelty.analysis.diagnosis import diagnose
from rllib_novelty.analysis.grouping import Group, find_runs, group_runs, panels
from rllib_novelty.analysis.sheets import COLOURS, STYLE
from rllib_novelty.runs.storage import open_storage

PAGE = "report.html"
MAX_DETAILED = 48  # groups that get the diagnostic figures

Plot = Callable[[Sequence[Group]], Iterator[Figure]]
CURVES: dict[str, Plot] = {"return": curves.returns, "success": curves.successes}
DETAILS: dict[str, Plot] = {
    "funnel": curves.funnels,
    "visits": heatmaps.visit_maps,
    "beta": curves.betas,
    "distinct-states": curves.distinct_states,
    "most-visits": curves.most_visits,
}
TABLES: dict[str, Callable[[Sequence[Group]], pd.DataFrame]] = {
    table.__name__: table
    for table in (tables.results, tables.comparisons, tables.funnel, tables.beta, tables.settings, tables.runs)
}


def _clear(out: Path) -> None:
    """Of what an earlier report wrote, which this one may have no match for."""
    for folder, names, kinds in (
        ("figures", CURVES | DETAILS, "png|pdf"),
        ("tables", TABLES, "|".join(formats.FORMATS)),
    ):
        (out / folder).mkdir(parents=True, exist_ok=True)
        for path in (out / folder).iterdir():
            if re.fullmatch(rf"({'|'.join(names)})(-\d+)?\.({kinds})", path.name):
                if not (out / PAGE).exists():
                    raise InputError(f"{path} is in the way, and is not from a report. Give another --out")
                path.unlink()
    (out / PAGE).touch()


def _save_figures(name: str, figures: Iterator[Figure], out: Path) -> list[str]:
    """Returns the PNGs in base64."""
    embedded = []
    for number, figure in enumerate(figures, 1):
        path = out / "figures" / (f"{name}-{number}.png" if number > 1 else f"{name}.png")
        figure.savefig(path, dpi=150)
        figure.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})
        embedded.append(base64.b64encode(path.read_bytes()).decode())
    return embedded


def _save_table(name: str, table: pd.DataFrame, out: Path) -> list[list[str]]:
    if table.empty:
        return []
    for suffix, write in formats.FORMATS.items():
        (out / "tables" / f"{name}.{suffix}").write_text(write(table), encoding="utf-8")
    return formats.cells(table)


def _write(groups: list[Group], unreadable: list[str], out: Path) -> Path:
    _clear(out)
    with matplotlib.rc_context(STYLE):
        figures = {name: _save_figures(name, plot(groups), out) for name, plot in CURVES.items()}
        figures |= {name: _save_figures(name, plot(groups[:MAX_DETAILED]), out) for name, plot in DETAILS.items()}
    content: dict[str, Any] = {
        "figures": figures,
        "tables": {name: _save_table(name, table(groups), out) for name, table in TABLES.items()},
        "diagnoses": {
            title: {group.scheme: diagnose(group) for group in panel} for title, panel in panels(groups).items()
        },
        "envs": {group.settings["env"] for group in groups},
        "rebuilt": [name for name in env_names() if name.startswith(("grid/maze", "grid/pass-"))],
        "simulated": [name for name in env_names() if name.startswith("smac-sim/")],
        "groups": groups,
        "unreadable": unreadable,
        "colours": COLOURS,
        "max_detailed": MAX_DETAILED,
    }
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    (out / PAGE).write_text(pages.get_template("report.html.jinja").render(content), encoding="utf-8")
    return out / PAGE


def report(*folders: str | Path, out: str | Path | None = None) -> Path:
    """Report on every run in or below `folders`, which may be storage URIs. Returns the page's path.

    `out` is `report` inside the folder if one is given, and else `report` in the working directory.
    """
    if not folders:
        raise InputError("report: name at least one run folder")
    if out is None:
        out = Path(folders[0], "report") if len(folders) == 1 and "://" not in str(folders[0]) else "report"
    with ExitStack() as stack:
        roots = []
        for folder in folders:
            storage = stack.enter_context(open_storage(folder))
            storage.fetch(maps=True)
            roots.append(storage.root)
        unreadable: list[str] = []
        runs = find_runs(roots, unreadable)
        for cause in unreadable:
            logging.getLogger(__name__).warning("%s. That run is left out of the report.", cause)
        return _write(group_runs(runs), unreadable, Path(out).expanduser().resolve())
