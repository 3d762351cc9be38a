"""Rewrites the tables of the pages, and the results' figures, from the archives.

python results/tables.py
"""

import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

import calibration_tables
import effect_tables
import hard_tables
from archive import HERE, unpacked
from rllib_novelty.analysis.reading.group import Group
from rllib_novelty.analysis.reading.grouping import find_runs, group_runs
from rllib_novelty.analysis.tables.formats import as_markdown
from rllib_novelty.cli.printing import in_millions
from run_log import read_log
from scores import shipped_groups

PAGES = (
    HERE.parent / "README.md",
    HERE.parent / "docs/results.md",
    HERE.parent / "docs/methods/baselines.md",
    HERE.parent / "docs/methods/published.md",
    HERE.parent / "docs/methods/robust.md",
    HERE / "README.md",
)
PICTURES = HERE.parent / "docs/pictures"
CELL = ["env", "sharing", "scheme"]


def _with_error(mean: float, error: float, decimals: int = 1) -> str:
    return f"{mean:.{decimals}f} ± {error:.{decimals}f}"


def _solving(solved_at: list[int | None]) -> dict[str, str]:
    """The two cells that say how many seeds were solved, and when."""
    return {
        "solved": f"{sum(map(bool, solved_at))} of {len(solved_at)}",
        "at M steps, by seed": in_millions(solved_at) if any(solved_at) else "",
    }


def _row(group: Group) -> dict[str, str]:
    """The spread is a standard error, as the paper's is."""
    returns, config = pd.Series([run.final("return_mean") for run in group.runs]), group.runs[0].config
    return {
        "env": config.env,
        "sharing": config.sharing,
        "scheme": group.settings["scheme"],
        "with": ", ".join(f"{key}={group.settings[key]}" for key in group.named_by if key not in CELL),
        "final return": _with_error(returns.mean(), returns.sem()) if len(returns) > 1 else f"{returns[0]:.1f}",
        **_solving([run.solved_at for run in group.runs]),
        "M steps": f"{config.steps / 1e6:g}",
    }


def _beside_published(ours: pd.DataFrame) -> pd.DataFrame:
    published = pd.read_csv(HERE / "published-table.csv")
    published["published"] = list(
        map(_with_error, published.pop("mean_return"), published.pop("spread"), strict=True)
    )
    return published.merge(ours.drop(columns=["block", "with"]), on=CELL)


def _differences() -> pd.DataFrame:
    """From the log of differences.py. A run's last million steps are its tenth, unless it was solved before."""
    by_control, rows = defaultdict(list), []
    for run in sorted(read_log(HERE / "differences.jsonl"), key=lambda run: (run["control"], run["seed"])):
        by_control[run["control"]].append(run)
    for control, runs in by_control.items():
        last_million = [run["success by million"][:10][-1] for run in runs]
        rows.append(
            {
                "control": control,
                **_solving([run["solved at"] for run in runs]),
                "success in the last million steps, by seed": " ".join(f"{rate:.0%}" for rate in last_million),
            }
        )
    return pd.DataFrame(rows)


def sections(root: Path) -> dict[str, str]:
    blocks = {folder.name: find_runs([folder]) for folder in sorted(root.iterdir())}
    table = pd.DataFrame(
        {"block": block} | _row(group)
        for block, runs in blocks.items()
        if not block.startswith(("effect", "calibration"))
        for group in group_runs(runs)
    )
    in_table_1, sparse = (table["block"].str.startswith(name) for name in ("table-1", "sparse"))
    hard = shipped_groups(hard_tables.HARD)
    return {
        "aggregate": hard_tables.aggregate(hard),
        "headline": as_markdown(hard_tables.headline_table(hard)),
        "hard": as_markdown(hard_tables.methods_table(hard)),
        "hard-seeds": as_markdown(hard_tables.seeds_table(hard)),
        "effects": as_markdown(effect_tables.effects_table(blocks)),
        "parts": as_markdown(effect_tables.parts_table()),
        "calibration": as_markdown(calibration_tables.calibration_table()),
        "published": as_markdown(calibration_tables.published_table(blocks)),
        "sparse": as_markdown(table.loc[sparse, ["env", "M steps", "solved", "at M steps, by seed"]]),
        "table-1": as_markdown(_beside_published(table[in_table_1])),
        "differences": as_markdown(_differences()),
        "others": as_markdown(table.loc[~(in_table_1 | sparse), (table != "").any()]),
    }


def filled(root: Path) -> dict[Path, str]:
    """Each page's text, with each section between its `<!-- NAME -->` and the next `<!-- end -->`."""
    texts = sections(root)

    def section(found: re.Match) -> str:
        return f"<!-- {found[1]} -->\n{texts[found[1]]}\n<!-- end -->"

    marked = re.compile(r"<!-- (\S+) -->.*?<!-- end -->", re.DOTALL)
    return {page: marked.sub(section, page.read_text(encoding="utf-8")) for page in PAGES}


if __name__ == "__main__":
    with unpacked() as blocks:
        for page, text in filled(blocks).items():
            page.write_text(text, encoding="utf-8")
    hard_tables.draw(shipped_groups(hard_tables.HARD), PICTURES / "hard.png")
