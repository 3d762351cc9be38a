"""The tables of what an idea adds: each published method, and each part of the robust recipe, against a control."""

import pandas as pd

from rllib_novelty.analysis.reading.grouping import group_runs
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.analysis.tables.digits import in_short
from scores import by_seed, logged

EFFECTS = {
    "simhash": "SimHash",
    "eoi": "EOI, the paper's",
    "improved-eoi": "EOI, improved",
    "laies": "LAIES",
    "maven": "MAVEN",
    "cds": "CDS",
    "cds-adam": "CDS, with Adam",
}
AUTHORS = {"cds": "CDS, by its authors' code", "eoi": "EOI, improved, by its authors' code"}


def effects_table(blocks: dict[str, list[Run]]) -> pd.DataFrame:
    from authors import STEPS

    rows = []
    for name, method in EFFECTS.items():
        if groups := blocks.get(f"effect-{name}") and group_runs(blocks[f"effect-{name}"]):
            about = {"Method": method, "Task": groups[0].title, "Steps": in_short(groups[0].step)}
            rows.append(about | {group.label: by_seed(group) for group in groups})
    for name, scores in logged("authors", "method", "variant")["score"].unstack().iterrows():
        rows.append({"Method": AUTHORS[name], "Task": "Pac-Men", "Steps": in_short(STEPS)} | dict(scores))
    return pd.DataFrame(rows)


def parts_table() -> pd.DataFrame:
    from parts import CONTROLS, TASKS

    table = logged("parts", "control", "task")["score"].unstack().reindex(index=list(CONTROLS), columns=list(TASKS))
    return table.fillna("").rename_axis(index="With", columns=None).reset_index()
