"""`report`: from run folders to one page, with its figures and tables as files beside it."""

import base64
import dataclasses
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from novelty_envs import env_names
from rllib_novelty.analysis.diagnosis import diagnose
from rllib_novelty.analysis.figures import across_tasks as across_figures
from rllib_novelty.analysis.figures import curves, heatmaps
from rllib_novelty.analysis.figures.curves import BANDS, Drawing
from rllib_novelty.analysis.figures.sheets import COLUMN, STYLE, looks_of
from rllib_novelty.analysis.reading.folders import opened_runs
from rllib_novelty.analysis.reading.group import Group, methods_by_task, panels
from rllib_novelty.analysis.reading.grouping import group_runs
from rllib_novelty.analysis.reading.shipped import with_shipped
from rllib_novelty.analysis.reading.tuning import Tuning, tuned
from rllib_novelty.analysis.report_folder import EXPORT, PAGE, write_files
from rllib_novelty.analysis.statistics.aggregates import scale_of
from rllib_novelty.analysis.tables import across_tasks as across_tables
from rllib_novelty.analysis.tables import by_task, formats, overview
from rllib_novelty.analysis.tables.captions import captions
from rllib_novelty.analysis.tables.digits import in_short
from rllib_novelty.analysis.tables.marl_eval import marl_eval
from rllib_novelty.analysis.verdict import verdict
from rllib_novelty.runs.files import refuse_links

MAX_DETAILED = 36  # groups that get the diagnostic figures

log = logging.getLogger(__name__)

Plot = Callable[[Sequence[Group], Drawing], Iterator[Figure]]
CURVES: dict[str, Plot] = {
    "return": curves.returns,
    "success": curves.successes,
    "return-by-time": curves.returns_by_time,
    "success-by-time": curves.successes_by_time,
    "evaluation-return": curves.evaluated_returns,
    "evaluation-success": curves.evaluated_successes,
    "greedy-return": curves.greedy_returns,
    "greedy-success": curves.greedy_successes,
    "infos": curves.info_figures,
}
ACROSS_TASKS: dict[str, Plot] = {
    "iqm": across_figures.iqm_figure,
    "aggregate": across_figures.aggregate_figure,
    "profile": across_figures.profile_figure,
    "improvement": across_figures.improvement_figure,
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
    for table in (
        by_task.results,
        by_task.comparisons,
        by_task.funnel,
        by_task.beta,
        by_task.settings,
        by_task.runs,
    )
}
TABLES_OF_TASKS: dict[str, Callable[[Sequence[Group]], pd.DataFrame]] = {
    "overview": overview.overview_table,
    "overview-by-task": overview.overview_by_task_table,
    "wins": overview.wins_table,
    "scores": across_tables.scores_table,
    "aggregate": across_tables.aggregate_table,
    "improvement": across_tables.improvement_table,
}


def _add_figures(name: str, figures: Iterator[Figure], files: dict[str, bytes]) -> list[str]:
    """Adds them to `files`, and returns the PNGs in base64."""
    embedded = []
    for number, figure in enumerate(figures, 1):
        stem, png, pdf = f"figures/{name}-{number}" if number > 1 else f"figures/{name}", BytesIO(), BytesIO()
        figure.savefig(png, format="png", dpi=300, pil_kwargs={"compress_level": 3})
        figure.set_layout_engine("none")  # it is laid out now
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        files[f"{stem}.png"], files[f"{stem}.pdf"] = png.getvalue(), pdf.getvalue()
        embedded.append(base64.b64encode(png.getvalue()).decode())
    return embedded


def _add_table(name: str, table: pd.DataFrame, caption: str, files: dict[str, bytes]) -> list[list[str]]:
    """Adds it to `files`, and returns its cells."""
    if table.empty:
        return []
    for suffix, write in formats.FORMATS.items():
        files[f"tables/{name}.{suffix}"] = write(table, caption).encode()
    return formats.cells(table)


def _files_of(
    groups: list[Group], unreadable: list[str], notes: list[str], drawing: Drawing, tuning: Tuning
) -> dict[str, bytes]:
    """The report's files, by their path inside its folder."""
    files: dict[str, bytes] = {}
    tasks, own = methods_by_task(groups), [group for group in groups if not group.shipped]
    with matplotlib.rc_context(STYLE):
        figures = {name: _add_figures(name, plot(groups, drawing), files) for name, plot in CURVES.items()}
        for name, plot in DETAILS.items():
            figures[name] = _add_figures(name, plot(own[:MAX_DETAILED], drawing), files)
        of_methods = dataclasses.replace(drawing, looks=looks_of([method.label for method in tasks]))
        for name, plot in ACROSS_TASKS.items():
            figures[name] = _add_figures(name, plot(tasks, of_methods), files)
    export, exported = marl_eval(tasks)
    tables = {name: table(groups) for name, table in TABLES.items()} | {"tuning": tuning.table, "export": exported}
    tables |= {name: table(tasks) for name, table in TABLES_OF_TASKS.items()}
    texts = captions(groups, tasks, unreadable)
    content: dict[str, Any] = {
        "verdict": verdict(tasks),
        "notes": notes,
        "num_tasks": len(panels(tasks)),
        "num_own_groups": len(own),
        "figures": figures,
        "captions": texts,
        "tables": {name: _add_table(name, table, texts.get(name, ""), files) for name, table in tables.items()},
        "tuned_on": tuning.seeds,
        "diagnoses": {
            title: {group.label: diagnose(group) for group in panel} for title, panel in panels(own).items()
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
    files[EXPORT] = json.dumps(export, indent=1).encode()
    if others := formats.beyond_pdflatex(
        "".join(content.decode() for name, content in files.items() if name.endswith(".tex"))
    ):
        log.warning("The LaTeX tables need XeLaTeX or LuaLaTeX, and a font that has these characters: %s.", others)
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    files[PAGE] = pages.get_template("report.html.jinja").render(content).encode()
    return files


def _warn_of_unequal_terms(groups: list[Group]) -> None:
    for group in groups:
        if left_out := [f"{run.name} ({run.status})" for run in group.runs if run not in group.finished]:
            log.warning("Not finished, and left out of the comparison: %s.", ", ".join(left_out))
    for title, panel in panels(groups).items():
        if any(group.is_cut_short for group in panel):
            log.warning(
                "%s: the runs differ in length, and are compared at step %s.", title, in_short(panel[0].step)
            )
        if not scale_of(panel) and len(panels(groups)) > 1:
            log.warning(
                "%s has no scale, and is left out of the statistics across tasks. Give it a `score`.", title
            )


def report(
    *folders: str | Path,
    out: str | Path | None = None,
    compare: str | Sequence[str] = (),
    labels: Sequence[str] | None = None,
    band: str = "se",
    smooth: int = 1,
    width: float = COLUMN,
    greedy: bool = False,
    tune_on: Sequence[int] = (),
    against: str | None = None,
) -> Path:
    """Report on every run in or below `folders`, which may be storage URIs. Returns the page's path.

    `out` is `report` inside the folder if one is given, and else `report` in the working directory. `compare` names
    the settings whose values get a curve each, and `labels` has a name for each folder. `band` is what surrounds a
    mean: "se", "sd", "ci", "range" or "none". `smooth` is the number of a curve's points that are averaged.
    `width` is that of every figure, in inches. With `greedy`, the tables score each run by its evaluation with the
    likeliest actions. With `tune_on`, those seeds choose each method's best setting of the grid,
    and the others show it. `against="baselines"` adds the runs that come with the package.
    """
    drawing = Drawing(band, smooth, width)
    with opened_runs(folders, labels, for_report=True) as (runs, unreadable):
        if out is None:
            out = Path(folders[0], "report") if len(folders) == 1 and "://" not in str(folders[0]) else "report"
            refuse_links(Path(out).expanduser())
        compare = [compare] if isinstance(compare, str) else compare
        tuning = tuned(runs, tune_on, compare, greedy)
        groups = group_runs(tuning.runs, compare, greedy, tuning.keys)
        groups, notes = with_shipped(groups, against, greedy) if against else (groups, [])
        for note in notes:
            log.warning("%s.", note)
        drawing = dataclasses.replace(drawing, looks=looks_of([group.label for group in groups]))
        _warn_of_unequal_terms(groups)
        files = _files_of(groups, unreadable, notes, drawing, tuning)
    folder = Path(out).expanduser().resolve()
    write_files(folder, files)
    return folder / PAGE
