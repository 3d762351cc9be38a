"""What a report compares: variants, other settings and folders. No Ray is started."""

import html
import json

import numpy as np
import pytest

from cases import SMALL
from made_up import SOLVED, layout, store, study, table
from rllib_novelty import InputError, dry_run, read_curves, report
from rllib_novelty.analysis.reading.grouping import find_runs, group_runs

ODD = "R&D 100% <b>"
TASKS = {"env": [SMALL["env"], "grid/maze"], "seed": [0, 1]}
BASE = {key: value for key, value in SMALL.items() if key != "env"}


def test_variants_are_compared_under_their_names_in_their_order(tmp_path):
    variants = {ODD: {"sharing": "sum"}, "MAPPO": {"ppo": {"critic": "central"}}, "No bonus": {"scheme": "none"}}

    def successes(config):
        return SOLVED if config.sharing == "sum" else [0.5 * (config.scheme != "none") + config.seed / 4] * 20

    study(tmp_path, successes, **BASE, variants=variants, grid_search=TASKS)
    assert layout(tmp_path) == [(task, name, 2) for task in ("grid/maze", "small.yaml") for name in variants]
    page = report(tmp_path)
    assert table(page, "aggregate")[["method", "IQM"]].values.tolist() == [
        [ODD, 1],
        ["MAPPO", 0.625],
        ["No bonus", 0.125],
    ]
    assert table(page, "improvement")["P(improvement)"].tolist() == [1, 1, 1]
    assert html.escape(ODD) in page.read_text() and "% <b>" not in page.read_text()
    assert (
        r"R\&D 100\% \textless{}b\textgreater{} & 100.0 $\pm$ 0.0"
        in (page.parent / "tables/overview.tex").read_text()
    )
    exported = json.loads((page.parent / "marl-eval.json").read_text())["study"]["grid/maze"]["MAPPO"]["seed_1"]
    assert exported["step_20"] == {"step_count": 4000, "return": [75], "success_rate": [0.75]}
    assert exported["absolute_metrics"]["return"] == [75]


def test_trials_that_cannot_differ_run_once_and_stand_in_each_comparison(tmp_path):
    config = SMALL | {"grid_search": {"scheme": ["none", "hybrid"], "novelty.coef": [1, 2, 3]}}
    assert len(study(tmp_path, lambda _: SOLVED, **config)) == len(list(tmp_path.glob("*/metrics.csv"))) == 4
    assert [(title, label) for title, label, _ in layout(tmp_path)] == [
        (f"small.yaml, novelty.coef={coef}", scheme) for coef in (1, 2, 3) for scheme in ("none", "hybrid")
    ]
    assert [trial.state for trial in dry_run(config, out=tmp_path)] == ["finished"] * 4


def test_the_curves_are_what_varies_or_what_is_asked_for(tmp_path):
    study(tmp_path, lambda _: SOLVED, **SMALL, grid_search={"sharing": ["local", "sum"], "ppo.lr": [0.1, 0.2]})
    assert {title for title, _, _ in layout(tmp_path)} == {"small.yaml"}
    assert layout(tmp_path, compare=["sharing"])[:2] == [
        ("small.yaml, ppo.lr=0.1", "sharing=local", 1),
        ("small.yaml, ppo.lr=0.1", "sharing=sum", 1),
    ]
    with pytest.raises(InputError, match="Did you mean 'sharing'"):
        layout(tmp_path, compare=["shraing"])


def test_folders_are_compared_under_their_labels_and_come_as_one_table(tmp_path):
    folders = store(tmp_path / "a", [0.25] * 20), store(tmp_path / "b", [1.0] * 5, **{"ppo.lr": 0.5})
    curves = read_curves(*folders, labels=["before", ODD])
    assert curves.groupby(["label", "ppo.lr"])["return_mean"].agg(["mean", "size"]).to_dict("index") == {
        ("before", 7e-4): {"mean": 25, "size": 20},
        (ODD, 0.5): {"mean": 100, "size": 5},
    }
    page = report(*folders, labels=["before", ODD], out=tmp_path / "out", band="range", smooth=3)
    assert table(page, "comparisons").iloc[0, 1:4].tolist() == [ODD, "before", 1]
    with pytest.raises(InputError, match="one for each of the 2 folders"):
        read_curves(*folders, labels=["one"])


def test_runs_are_judged_by_their_evaluation_only_if_all_have_one(tmp_path):
    evaluated = np.where(np.isin(np.arange(20), (9, 19)), np.arange(20.0), np.nan)
    store(tmp_path / "a", columns={"evaluation/return_mean": evaluated, "evaluation/success_rate": evaluated / 100})
    store(tmp_path / "b", scheme="none")
    for folder, expected in ((tmp_path / "a", [("sampled evaluation", 19)]), (tmp_path, [("training", 100)] * 2)):
        assert [(group.source, *group.scores()) for group in group_runs(find_runs([folder]))] == expected


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"variants": ["a"]}, "expected names with their settings"),
        ({"variants": {"a": 3}}, "a: expected keys with values"),
        ({"variants": {"a": {"shceme": "none"}}}, "scheme"),
        ({"variants": {"a": {"seed": 1}}, "grid_search": {"seed": [0]}}, "seed: given twice"),
        ({"variants": {"a b": {}, "a  b": {"scheme": "none"}}}, "a name of its own"),
    ],
)
def test_bad_variants_are_refused(tmp_path, config, message):
    with pytest.raises(InputError, match=message):
        dry_run(SMALL | config, out=tmp_path)


def test_a_name_cannot_come_to_mean_something_else_in_its_folder(tmp_path):
    study(tmp_path, lambda _: SOLVED, **SMALL, variants={"mine": {"sharing": "sum"}})
    with pytest.raises(InputError, match="variants: mine was"):
        dry_run(SMALL | {"variants": {"mine": {"sharing": "mace"}}}, out=tmp_path)
    more = {"mine": {"sharing": "sum"}, "plain": None}
    assert [trial.state for trial in dry_run(SMALL | {"variants": more}, out=tmp_path)] == ["finished", "new"]
