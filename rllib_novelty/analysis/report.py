"""`report`: from run folders to one page, with its figures and tables as files beside it."""

import base64
import dataclasses
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from novelty_envs import InputError, env_names
from rllib_novelty.analysis import across, curves, formats, heatmaps, tables
from rllib_novelty.analysis.curves import BANDS, Drawing
from rllib_novelty.analysis.diagnosis import diagnose
from rllib_novelty.analysis.folders import opened_runs
from rllib_novelty.analysis.grouping import Group, group_runs, panels
from rllib_novelty.analysis.sheets import STYLE, looks_of

PAGE, EXPORT = "report.html", "marl-eval.json"
MAX_DETAILED = 48  # groups that get the diagnostic figures

Plot = Callable[[Sequence[Group], Drawing], Iterator[Figure]]
CURVES: dict[str, Plot] = {
    "return": curves.returns,
    "success": curves.successes,
    "evaluation-return": curves.evaluated_returns,
    "evaluation-success": curves.evaluated_successes,
    "aggregate": across.aggregate_figure,
    "profile": across.profile_figure,
    "improvement": across.improvement_figure,
}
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
} | {
    "overview": across.overview_table,
    "scores": across.scores_table,
    "aggregate": across.aggregate_table,
    "improvement": across.improvement_table,
}


def _clear(out: Path) -> None:
    """Deletes what an earlier report wrote, which this one may have no match for."""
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
    if (out / EXPORT).exists() and not (out / PAGE).exists():
        raise InputError(f"{out / EXPORT} is in the way, and is not from a report. Give another --out")
    (out / PAGE).touch()


def _save_figures(name: str, figures: Iterator[Figure], out: Path) -> list[str]:
    """Returns the PNGs in base64."""
    embedded = []
    for number, figure in enumerate(figures, 1):
        path = out / "figures" / (f"{name}-{number}.png" if number > 1 else f"{name}.png")
        figure.savefig(path, dpi=200, pil_kwargs={"compress_level": 3})
        figure.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})
        embedded.append(base64.b64encode(path.read_bytes()).decode())
    return embedded


def _save_table(name: str, table: pd.DataFrame, out: Path) -> list[list[str]]:
    if table.empty:
        return []
    for suffix, write in formats.FORMATS.items():
        (out / "tables" / f"{name}.{suffix}").write_text(write(table), encoding="utf-8")
    return formats.cells(table)


def _write(groups: list[Group], unreadable: list[str], drawing: Drawing, out: Path) -> Path:
    _clear(out)
    with matplotlib.rc_context(STYLE):
        figures = {name: _save_figures(name, plot(groups, drawing), out) for name, plot in CURVES.items()}
        figures |= {
            name: _save_figures(name, plot(groups[:MAX_DETAILED], drawing), out) for name, plot in DETAILS.items()
        }
    content: dict[str, Any] = {
        "figures": figures,
        "tables": {name: _save_table(name, table(groups), out) for name, table in TABLES.items()},
        "diagnoses": {
            title: {group.label: diagnose(group) for group in panel} for title, panel in panels(groups).items()
        },
        "envs": {group.settings["env"] for group in groups},
        "rebuilt": [name for name in env_names() if name.startswith(("grid/maze", "grid/pass-"))],
        "simulated": [name for name in env_names() if name.startswith("smac-sim/")],
        "groups": groups,
        "unreadable": unreadable,
        "drawing": drawing,
        "band": BANDS[drawing.band],
        "max_detailed": MAX_DETAILED,
    }
    (out / EXPORT).write_text(json.dumps(across.marl_eval(groups), indent=1), encoding="utf-8")
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    (out / PAGE).write_text(pages.get_template("report.html.jinja").render(content), encoding="utf-8")
    return out / PAGE


def report(
    *folders: str | Path,
    out: str | Path | None = None,
    compare: str | Sequence[str] = (),
    labels: Sequence[str] | None = None,
    band: str = "se",
    smooth: int = 1,
) -> Path:
    """Report on every run in or below `folders`, which may be storage URIs. Returns the page's path.

    `out` is `report` inside the folder if one is given, and else `report` in the working directory. `compare` names
    the settings whose values get a curve each, and `labels` has a name for each folder. `band` is what surrounds a
    mean: "se", "sd", "ci", "range" or "none". `smooth` is the number of a curve's points that are averaged.
    """
    drawing = Drawing(band, smooth)
    with opened_runs(folders, labels, maps=True) as (runs, unreadable):
        if out is None:
            out = Path(folders[0], "report") if len(folders) == 1 and "://" not in str(folders[0]) else "report"
        groups = group_runs(runs, [compare] if isinstance(compare, str) else compare)
        drawing = dataclasses.replace(drawing, looks=looks_of([group.label for group in groups]))
        return _write(groups, unreadable, drawing, Path(out).expanduser().resolve())
