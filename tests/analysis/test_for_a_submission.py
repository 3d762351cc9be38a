"""The report's greedy scores, its curves against time, and each method at its best setting."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import made_up
from cases import SMALL
from made_up import fill, table
from rllib_novelty import InputError, check, report
from rllib_novelty.analysis.figures import curves
from rllib_novelty.analysis.reading.grouping import find_runs, group_runs
from rllib_novelty.analysis.reading.tuning import tuned
from rllib_novelty.cli import app
from stored_runs import planned

# By scheme and coefficient, each seed's success. The first two seeds prefer another setting than the last two.
SUCCESSES = {
    ("hybrid", 1): [0.6, 0.8, 0.1, 0.3],
    ("hybrid", 3): [0.9, 0.4, 1.0, 1.0],
    ("lifelong", 1): [0.0, 0.0, 0.9, 0.9],
    ("lifelong", 3): [0.1, 0.0, 0.4, 0.6],
    ("episodic", 1): [0.5, 0.5, 0.7, 0.7],
    ("episodic", 3): [0.2, 0.2, 0.0, 0.0],
}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """A finished policy has that success with sampled actions, and the opposite with greedy ones."""
    out = tmp_path_factory.mktemp("swept")
    grid = {"scheme": ["hybrid", "lifelong", "episodic"], "novelty.coef": [1, 3], "seed": [0, 1, 2, 3]}
    for trial in planned(SMALL | {"steps": 800}, out, grid=grid):
        success, columns = SUCCESSES[trial.config.scheme, trial.config.novelty.coef][trial.config.seed], {}
        for way, rate in (("", success), ("greedy_", 1 - success)):
            columns[f"evaluation/{way}success_rate"] = [np.nan] * 3 + [rate]
            columns[f"evaluation/{way}return_mean"] = [np.nan] * 3 + [100 * rate]
        fill(out, trial, [0.5] * 4, columns=columns | {"seconds": 30.0 * (1 + trial.config.seed) * np.arange(1, 5)})
    return out


def test_a_setting_is_chosen_on_some_seeds_and_shown_on_the_others(swept):
    tuning = tuned(find_runs([swept]), [0, 1], (), greedy=False)
    groups = group_runs(tuning.runs, chosen=tuning.keys)
    shown = {group.label: (group.settings["novelty.coef"], group.scores().tolist()) for group in groups}
    assert shown == {"hybrid": ("1", [10, 30]), "lifelong": ("3", [40, 60]), "episodic": ("1", [70, 70])}
    assert len({group.title for group in groups}) == 1
    rows = tuning.table.set_index(["scheme", "novelty.coef"])
    assert rows.loc["hybrid"][["return", "chosen"]].to_numpy().tolist() == [[70, "yes"], [65, ""]]


def test_the_command_chooses_and_scores_by_greedy_actions(swept, tmp_path):
    result = CliRunner().invoke(app, ["report", str(swept), "--out", str(tmp_path), "--tune-on", "0,1", "--greedy"])
    assert result.exit_code == 0, result.output
    page = tmp_path / "report.html"
    results = table(page, "results").set_index("scheme")
    assert results["final return"].to_dict() == {"hybrid": 0, "lifelong": 10, "episodic": 100}
    assert set(results["return of"]) == {"greedy evaluation"} and set(results["core-minutes"]) == {7}
    assert table(page, "runs")["final success"].round(2).tolist() == [0.1, 0.1, 1, 1, 0, 0]
    (task,) = json.loads((tmp_path / "marl-eval.json").read_text())["study"].values()
    assert task["episodic"]["seed_2"]["absolute_metrics"]["return"] == [100]
    assert len(table(page, "tuning")) == 6 and "on seeds 0, 1," in page.read_text()
    assert (tmp_path / "figures/return-by-time.pdf").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tune_on": [0, 1, 2, 3]}, "no seed is left"),
        ({"tune_on": [0, 9]}, "no finished run with seed 9"),
        ({"tune_on": ["a"]}, "expected seeds"),
        ({"tune_on": [0], "compare": "novelty.coef"}, "no grid of settings"),
    ],
)
def test_a_choice_that_cannot_be_fair_is_refused(swept, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        report(swept, out=tmp_path, **options)


def test_greedy_scores_are_never_made_up_from_others(tmp_path):
    made_up.store(tmp_path)
    with pytest.raises(InputError, match="has no greedy evaluation"):
        report(tmp_path, greedy=True)


def test_a_curve_against_time_stands_at_its_seeds_mean_core_minutes(swept):
    (figure,) = curves.returns_by_time(group_runs(find_runs([swept]))[:1], curves.Drawing("none"))
    (axes,) = figure.axes
    assert axes.lines[0].get_xdata().tolist() == [1.25, 2.5, 3.75, 5] and axes.get_xlabel() == "core-minutes"


def test_check_takes_a_task():
    tasks = {"Small": {"env": SMALL["env"]}, "Broken": {"env": "no_such_module:Env"}}
    assert {finding.level for finding in check({"tasks": tasks}, tasks=["Small"])} <= {"ok", "note"}
    with pytest.raises(InputError, match="Broken"):
        check({"tasks": tasks})
