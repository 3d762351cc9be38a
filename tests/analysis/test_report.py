"""The report, on folders whose figures are made up so that the answers are known. No Ray is started."""

import csv
import html
import json
import re
import shutil

import numpy as np
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from cases import DATA
from made_up import SOLVED, store, table
from rllib_novelty import read_run, report
from rllib_novelty.analysis.diagnosis import diagnose
from rllib_novelty.analysis.figures import curves, heatmaps
from rllib_novelty.analysis.figures.curves import Drawing
from rllib_novelty.analysis.reading.grouping import find_runs, group_runs
from rllib_novelty.cli import app


def test_a_report_on_solved_unsolved_unfinished_failed_and_single_runs(tmp_path):
    store(tmp_path / "a", seed=0)
    store(tmp_path / "b", [0] * 12, "running", seed=1)
    store(tmp_path / "c", [], "failed", seed=2)
    store(tmp_path / "e", [0] * 20, seed=3)
    store(tmp_path / "d", [0.5] * 30, scheme="lifelong")
    page = report(tmp_path)
    lifelong, hybrid = table(page, "results").to_dict("records")
    assert [hybrid[key] for key in ("seeds", "left out", "solved", "final return")] == [2, 2, 1, 50]
    assert (hybrid["median steps"], hybrid["steps to 90%, by seed"]) == ("unsolved", "3k >4k")
    assert hybrid["95% margin"] == pytest.approx(12.706 * 50, rel=1e-4) and np.isnan(lifelong["95% margin"])
    assert table(page, "comparisons").iloc[0, 1:].tolist() == ["hybrid", "lifelong", 0.5, 0.75]
    assert table(page, "beta")[["beta", "iterations"]].values.tolist() == [[1.5, "1-20"], [1.5, "1-20"]]

    text = page.read_text()
    assert "failed: it broke" in text and text.count("<img") == 9
    assert not re.search(r"<script|url\(|@import|(src|href)=\"(?!data:)", text)
    assert {path.suffix for path in page.parent.glob("*/*")} == {".png", ".pdf", ".csv", ".md", ".tex"}


def test_a_run_with_no_rows_gives_a_page_and_an_old_reports_files_go(tmp_path):
    page = report(store(tmp_path / "a"), out=tmp_path / "out")
    (page.parent / "figures/mine.png").touch()
    assert report(store(tmp_path / "b", [], "failed"), out=tmp_path / "out") == page
    assert "No episode has ended." in page.read_text()
    assert [path.name for path in page.parent.glob("figures/*")] == ["mine.png"]


def test_only_seeds_are_averaged_and_a_run_given_twice_counts_once(tmp_path):
    first = store(tmp_path / "a")
    store(tmp_path / "b", seed=1, num_env_runners=2)
    store(tmp_path / "c", [0] * 3, "running")  # an earlier copy of the first
    store(tmp_path / "d", **{"ppo.lr": 0.1})
    elsewhere = shutil.copytree(store(tmp_path / "e", seed=2), tmp_path / "copied")
    shutil.rmtree(tmp_path / "e")
    record = json.loads((elsewhere / "run.json").read_text())
    record["config"]["env"] = "C:\\Users\\me\\small.yaml"
    (elsewhere / "run.json").write_text(json.dumps(record))
    (tmp_path / "small.yaml").write_text((DATA / "small.yaml").read_text().replace("40", "41"))
    store(tmp_path / "f", env=str(tmp_path / "small.yaml"))
    groups = group_runs(find_runs([tmp_path, first]))
    assert [(f"{group.title}, {group.label}", [len(run.metrics) for run in group.runs]) for group in groups] == [
        ("small.yaml, ppo.lr=0.0007", [20, 20, 20]),
        ("small.yaml, ppo.lr=0.1", [20]),
        ("small.yaml (2), ppo.lr=0.0007", [20]),
    ]


def test_the_mean_curve_ends_with_the_shortest_seed_and_visit_windows_are_differences(tmp_path):
    folder = store(tmp_path / "a")
    store(tmp_path / "b", [0.5] * 12, seed=1)
    (figure,) = curves.successes(group_runs(find_runs([tmp_path])), Drawing())
    assert isinstance(figure, Figure)
    np.testing.assert_equal(figure.axes[0].lines[-1].get_ydata(), [0.25] * 10 + [0.75] * 2)
    assert {span: maps.max() for span, maps in heatmaps.windows(read_run(folder)).items()} == {
        "0-400": 2,
        "2.4k-4k": 8,
    }


def test_the_return_axis_of_an_unsolved_task_reaches_its_reward(tmp_path):
    store(tmp_path, [0, 0, 0.01, 0])
    (figure,) = curves.returns(group_runs(find_runs([tmp_path])), Drawing())
    assert figure.axes[0].get_ylim() == pytest.approx((-5, 105))


def test_the_finish_ends_the_legend_when_a_later_plot_has_more_checkpoints(tmp_path):
    store(tmp_path / "a", env="grid/pass")
    store(tmp_path / "b", env="grid/pass-double-room", columns={f"milestone_{n}/hit_rate": 0.5 for n in (3, 4)})
    (figure,) = curves.funnels(group_runs(find_runs([tmp_path])), Drawing())
    labels = [text.get_text() for text in figure.legends[0].get_texts()]
    assert labels == [*(f"checkpoint {n}" for n in (1, 2, 3, 4)), "finish"]


def test_names_stay_text(tmp_path):
    name = "=<b>&a_$1|.yaml"
    shutil.copy(DATA / "small.yaml", tmp_path / name)
    page = report(store(tmp_path / "out", env=str(tmp_path / name)))
    assert "<b>" not in page.read_text() and html.escape(name) in page.read_text()
    tables = page.parent / "tables"
    assert list(csv.reader((tables / "results.csv").read_text().splitlines()))[1][0] == f"'{name}"
    assert r"=\textless{}b\textgreater{}\&a\_\$1\textbar{}.yaml & hybrid" in (tables / "results.tex").read_text()
    assert r"| =\<b\>\&a\_\$1\|.yaml | hybrid |" in (tables / "results.md").read_text()


NEVER = {"milestone_1/hit_rate": 0.8, "milestone_2/hit_rate": 0.0}
LOST = {"milestone_1/hit_rate": [0.6] * 10 + [0.05] * 10}


@pytest.mark.parametrize(
    ("successes", "columns", "expected"),
    [
        (SOLVED, {}, "Solved in 1 of 1 seed, at a median of 3k steps. Nothing stalls"),
        ([0] * 20, NEVER, "stalls in 1 of 1 seed at checkpoint 2 (door A by switch b), which no episode has ever"),
        ([0] * 20, NEVER, "Nothing was reached and then lost."),
        (
            [0] * 20,
            LOST,
            "at checkpoint 1 (door A by switch a), which 5% of episodes reach in the last twentieth of training.",
        ),
        ([0] * 20, LOST, "then lost it in 1 of 1 seed: the hit rate fell from 60% to 5%."),
        (SOLVED, {}, "has stopped growing in 1 of 1 seed: an agent has seen 50 of the map's 55 cells."),
        (SOLVED, {"agent_0/frontier": range(20)}, "The frontier is still growing"),
        (SOLVED, {}, "does not outweigh finishing: staying in the episode is worth 0.99, against a reward of 100."),
        (
            SOLVED,
            {"agent_0/bonus": 1.5, "agent_0/influence": 0.5},
            "wandering outweighs finishing: staying in the episode is worth 198",
        ),
    ],
)
def test_the_diagnosis(tmp_path, successes, columns, expected):
    (group,) = group_runs([read_run(store(tmp_path, successes, columns=columns))])
    assert expected in " ".join(diagnose(group))


def test_the_command_names_what_it_cannot_read(tmp_path):
    def refusal(folder):
        result = CliRunner().invoke(app, ["report", str(folder)])
        assert result.exit_code == 2
        return result.stderr

    assert "holds no run" in refusal(tmp_path) and "no such folder" in refusal(tmp_path / "typo")
    metrics = store(tmp_path) / "metrics.csv"
    metrics.write_text(metrics.read_text().replace(",", ";"))
    assert "metrics.csv is not as `train` wrote it" in refusal(tmp_path)
