"""Rewrites the tables of the pages, and the results' figures, from the archives.

python results/tables.py
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import pandas as pd

import hard_tasks
import methods
import overview
import races
from archive import HERE, unpacked
from rllib_novelty.analysis.reading.group import Group
from rllib_novelty.analysis.reading.grouping import find_runs, group_runs
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.analysis.statistics.seeds import mean_and_margin
from rllib_novelty.analysis.tables.digits import in_short
from rllib_novelty.analysis.tables.formats import as_markdown
from rllib_novelty.cli.printing import in_millions

PAGES = (
    HERE.parent / "README.md",
    HERE.parent / "docs/results.md",
    HERE.parent / "docs/methods/published.md",
    HERE.parent / "docs/methods/robust.md",
    HERE / "README.md",
)
PICTURES = HERE.parent / "docs/pictures"
BY_SEED = "hard-foraging", "hard-targets", "hard-medium", "no-harm-small"
WITH_TABLES_OF_THEIR_OWN = (
    *("scores", "hard", "no-harm", "battles", "continuous", "memories", "smax"),
    *("qmix", "happo", "effect", "baselines"),
)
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


def _with_interval(group: Group) -> str:
    mean, margin = map(float, mean_and_margin(group.scores()))
    return _with_error(mean, margin, 2 if mean < 2 else 1 if mean < 100 else 0)


def _by_seed(group: Group) -> str:
    """For seeds that are too few for an interval."""
    return ", ".join(f"{score:.{2 if score < 2 else 1}f}" for score in group.scores())


def _scores(runs: list[Run], summarise: Callable[[Group], str]) -> pd.DataFrame:
    """The finished policies' evaluations, beside the published scores."""
    published = hard_tasks.published()
    rows = []
    for group in group_runs(runs):
        task, seconds = group.runs[0].task_name, [run.metrics["seconds"].iloc[-1] for run in group.runs]
        rows.append(
            {
                "Task": task,
                "Published": published[task],
                "Ours": summarise(group),
                "Steps": in_short(group.step),
                "Core-minutes a seed": f"{sum(seconds) / len(seconds) / 60:.1f}",
            }
        )
    return pd.DataFrame(rows)


def _battles(runs: list[Run]) -> pd.DataFrame:
    """The win rate in each quarter of training."""
    rows = []
    for run in sorted(runs, key=lambda run: run.place("task")):
        quarters = run.pooled("success_rate", run.even_edges(4))
        curve = {"wins, by quarter of training": " ".join(f"{rate:.0%}" for rate in quarters)}
        rows.append({"battle": run.task_name} | curve | {"final return, of 20": run.final("return_mean")})
    return pd.DataFrame(rows)


def _beside_published(ours: pd.DataFrame) -> pd.DataFrame:
    published = pd.read_csv(HERE / "published-table.csv")
    published["published"] = list(map(_with_error, published.pop("mean_return"), published.pop("spread")))
    return published.merge(ours.drop(columns=["block", "with"]), on=CELL)


def _differences() -> pd.DataFrame:
    """From the log of differences.py. A run's last million steps are its tenth, unless it was solved before."""
    lines = (HERE / "differences.jsonl").read_text(encoding="utf-8").splitlines()
    by_control, rows = defaultdict(list), []
    for run in sorted(map(json.loads, lines), key=lambda run: (run["control"], run["seed"])):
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


def _hard_runs(root: Path) -> tuple[list[Run], list[Run]]:
    """Those of the preset `hard`, and of plain PPO on its tasks."""
    robust = find_runs([root / f"hard-{part}" for part in ("foraging", "targets", "medium", "others")])
    return robust, find_runs([root / "hard-plain", root / "hard-plain-more"])


def _headline_runs(root: Path) -> tuple[list[Run], list[Run]]:
    """Likewise, of the tasks that have several seeds."""
    robust, plain = _hard_runs(root)
    return [run for own in hard_tasks.by_task(robust).values() if len(own) > 1 for run in own], plain


def sections(root: Path) -> dict[str, str]:
    blocks = {folder.name: find_runs([folder]) for folder in sorted(root.iterdir())}
    seconds = [run.metrics["seconds"].iloc[-1] for runs in blocks.values() for run in runs]
    table = pd.DataFrame(
        {"block": block} | _row(group)
        for block, runs in blocks.items()
        if not block.startswith(WITH_TABLES_OF_THEIR_OWN)
        for group in group_runs(runs)
    )
    in_table_1, sparse, ablated, by_entry = (
        table["block"].str.startswith(name) for name in ("table-1", "sparse", "ablation", "by-entry")
    )
    solving = ["M steps", "solved", "at M steps, by seed", "final return"]
    scores, control = (_scores(blocks[name], _with_interval) for name in ("scores", "scores-no-bonus"))
    control = control[["Task", "Ours"]].rename(columns={"Ours": "No bonus, three seeds"})
    scores = scores.rename(columns={"Ours": "The bonus alone"})
    whole = _scores(blocks["scores-whole-recipe"], _by_seed)[["Task", "Ours"]]
    whole = whole.rename(columns={"Ours": "The whole recipe, one seed"})
    hard = hard_tasks.hard_table(*_hard_runs(root))
    baselines = [run for task in ("foraging", "rware", "3m") for run in blocks[f"baselines-{task}"]]
    return {
        "scores": as_markdown(scores.merge(control, on="Task").merge(whole, on="Task")),
        "hard": as_markdown(hard),
        "headline": as_markdown(hard_tasks.hard_table(*_headline_runs(root))),
        "effects": as_markdown(methods.effects_table(blocks)),
        "baselines": as_markdown(methods.baselines_table(baselines)),
        "baselines-on-policy": as_markdown(methods.baselines_table(blocks["baselines-on-policy"])),
        "qmix": as_markdown(methods.qmix_table(blocks["qmix"])),
        "happo": as_markdown(hard_tasks.seeds_table(blocks["happo"])),
        "memories": as_markdown(
            races.memories_table(blocks["hard-foraging"] + blocks["hard-gru"] + blocks["memories"])
        ),
        "smax": as_markdown(races.smax_table(blocks["smax"] + blocks["smax-mappo"])),
        "against-jaxmarl": as_markdown(races.against_jaxmarl(blocks["smax"])),
        "by-seed": as_markdown(pd.concat(hard_tasks.seeds_table(blocks[name]) for name in BY_SEED)),
        "parts": as_markdown(hard_tasks.parts_table()),
        "continuous": as_markdown(hard_tasks.continuous_table(blocks["continuous"])),
        "harder": as_markdown(_scores(blocks["harder"], _by_seed)),
        "battles": as_markdown(_battles(blocks["battles"])),
        "table-1": as_markdown(_beside_published(table[in_table_1])),
        "sparse": as_markdown(table.loc[sparse, ["env", "sharing", *solving]]),
        "ablation": as_markdown(table.loc[ablated, ["env", "with", *solving]]),
        "by-entry": as_markdown(table.loc[by_entry, [*CELL, *solving]]),
        "differences": as_markdown(_differences()),
        "others": as_markdown(table.loc[~(in_table_1 | sparse | ablated | by_entry), (table != "").any()]),
        "cost": f"These {len(seconds)} runs took {sum(seconds) / 3600:.1f} core-hours of training.\n",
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
        overview.draw(overview.side_by_side(blocks), PICTURES / "recipes.png")
        hard_tasks.draw(*_hard_runs(blocks), PICTURES / "hard.png", columns=4)
        hard_tasks.draw(*_headline_runs(blocks), PICTURES / "headline.png", columns=5)
        methods.draw(find_runs([blocks / "baselines-on-policy"]), PICTURES / "baselines.png")
        hard_tasks.draw(find_runs([blocks / "continuous"]), [], PICTURES / "continuous.png", columns=3)
        races.draw_smax(find_runs([blocks / "smax", blocks / "smax-mappo"]), PICTURES / "smax.png")
