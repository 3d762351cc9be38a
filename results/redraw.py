"""Draws a report for each archive here, and writes the tables of docs/results.md. Needs no Ray.

python results/redraw.py [--out FOLDER]
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from archive import SUFFIX, unpack
from rllib_novelty import report
from rllib_novelty.analysis import tables
from rllib_novelty.analysis.formats import as_markdown
from rllib_novelty.analysis.grouping import Group, find_runs, group_runs

HERE = Path(__file__).parent
CELL = ["env", "sharing", "scheme"]


def _with_error(mean: float, error: float) -> str:
    return f"{mean:.1f} ± {error:.1f}"


def summary(groups: list[Group]) -> pd.DataFrame:
    """The spread is a standard error, as the paper's is."""
    rows = []
    for group, result in zip(groups, tables.results(groups).to_dict("records"), strict=True):
        returns, config = pd.Series(group.finals("return_mean")), group.runs[0].config
        rows.append(
            {"env": config.env, "sharing": config.sharing}
            | {key: group.settings[key] for key in group.named_by}
            | {
                "scheme": group.scheme,
                "final return": _with_error(returns.mean(), returns.sem()),
                "final success": f"{group.finals('success_rate').mean():.0%}",
                "solved": f"{result['solved']} of {result['seeds']}",
                "steps to 90%, by seed": result["steps to 90%, by seed"],
            }
        )
    return pd.DataFrame(rows)


def beside_published(ours: pd.DataFrame) -> pd.DataFrame:
    published = pd.read_csv(HERE / "published-table.csv")
    published["published"] = list(map(_with_error, published.pop("mean_return"), published.pop("spread")))
    return published.merge(ours, on=CELL)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("runs/redrawn"), metavar="FOLDER")
    out, sections = parser.parse_args().out, []
    for archive in sorted(HERE.glob(f"*{SUFFIX}")):
        block = archive.name.removesuffix(SUFFIX)
        with tempfile.TemporaryDirectory() as folder:
            unpack(archive, Path(folder))
            print(report(folder, out=out / block))
            runs = find_runs([Path(folder)])
        table, minutes = summary(group_runs(runs)), sum(run.metrics["seconds"].iloc[-1] for run in runs) / 60
        table = beside_published(table) if block.startswith("table-1") else table
        sections.append(
            f"## {block}\n\n{len(runs)} runs, {minutes:.0f} minutes of training\n\n{as_markdown(table)}"
        )
    (out / "tables.md").write_text("\n".join(sections), encoding="utf-8")
    print(out / "tables.md")
