"""The report compares like with like, and touches only its own files. No Ray is started."""

import json
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import odd_envs
from cases import SMALL
from made_up import SOLVED, fill, layout, store, study, table
from rllib_novelty import InputError, dry_run, read_curves, read_run
from rllib_novelty.analysis.reading.grouping import find_runs, group_runs
from rllib_novelty.analysis.report import report
from rllib_novelty.analysis.statistics import aggregates
from rllib_novelty.analysis.tables.marl_eval import marl_eval
from rllib_novelty.analysis.tables.summary import summarise

TIMER = f"{odd_envs.__file__}:Timer"


def groups_in(folder):
    return group_runs(find_runs([folder]))


def test_a_users_files_survive_a_report_or_it_is_refused(tmp_path):
    page = report(store(tmp_path / "runs", []), out=tmp_path / "paper")
    (page.parent / "figures").mkdir(exist_ok=True)
    mine = [page.parent / name for name in ("tables/overview-2026.tex", "figures/return-20261229.pdf")]
    for path in mine:
        path.write_text("mine")
    report(tmp_path / "runs", out=page.parent)
    assert [path.read_text() for path in mine] == ["mine"] * 2
    for path in (page, page.parent / "tables/runs.tex"):
        ours = path.read_bytes()
        path.write_text("mine")
        with pytest.raises(InputError, match=f"{path.name} is in the way"):
            report(tmp_path / "runs", out=page.parent)
        assert path.read_text() == "mine"
        path.write_bytes(ours)


def test_a_report_that_has_no_manifest_is_known_by_its_page(tmp_path):
    page = report(store(tmp_path / "a", []), out=tmp_path / "out")
    (page.parent / ".report-files.json").unlink()
    report(store(tmp_path / "b", [], "failed"), out=page.parent)
    assert table(page, "runs")["status"].tolist() == ["failed: it broke"]


def test_two_reports_at_once_both_end_well(tmp_path):
    folder = store(tmp_path, [])
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        assert set(pool.map(report, [folder] * 6)) == {folder / "report/report.html"}


def test_the_finished_policy_is_evaluated_and_both_tables_show_that(build, tmp_path):
    settings = {"steps": 1200, "evaluation": {"every": 700, "episodes": 2}}
    algorithm = build(**settings)
    evaluated = [algorithm.train()["figures"]["evaluation/return_mean"] for _ in range(6)]
    assert np.isfinite(evaluated).tolist() == [False, False, False, True, False, True]
    columns = {"evaluation/return_mean": [np.nan] * 3 + [75, np.nan, 98], "evaluation/success_rate": 1.0}
    run = read_run(store(tmp_path, [0.5] * 6, columns=columns, **settings))
    assert summarise([run])["final_return"].tolist() == group_runs([run])[0].scores().tolist() == [98]


def test_unfinished_seeds_and_extra_steps_count_in_no_table(tmp_path, caplog):
    config = SMALL | {"steps": 2000, "variants": {"Short": {}, "Long": {"steps": 4000, "sharing": "sum"}}}
    for trial in dry_run(config, grid={"seed": [0, 1]}, out=tmp_path):
        if trial.config.sharing == "sum":
            fill(tmp_path, trial, [0.5] * 10 + [1] * 10)
        else:
            fill(tmp_path, trial, *(([0] * 3, "interrupted") if trial.config.seed else ([0.75] * 10,)))
    page = report(tmp_path)
    results = table(page, "results")[["variant", "seeds", "left out", "step", "final return"]]
    assert results.values.tolist() == [["Short", 1, 1, 2000, 75], ["Long", 2, 0, 2000, 50]]
    assert table(page, "improvement")["P(improvement)"].tolist() == [1]
    assert table(page, "overview")["small.yaml"].tolist()[-3:] == ["1 to 2", "2k", "20"]
    assert "variant=Short,seed=1 (interrupted)" in caplog.text and "compared at step 2k" in caplog.text
    assert summarise(find_runs([tmp_path]))["final_return"].tolist() == [75, 50]


@pytest.mark.parametrize("coefs", [[0.5, 2, 10], [1, 2, 5]])
def test_each_coefficient_stands_under_its_own_value(tmp_path, coefs):
    study(tmp_path, lambda _: SOLVED, **SMALL, scheme="noveld", grid_search={"novelty.coef": coefs})
    assert [label for _, label, _ in layout(tmp_path)] == [f"novelty.coef={coef}" for coef in coefs]


def test_schemes_at_their_own_default_coefficients_share_a_panel(tmp_path):
    study(tmp_path, lambda _: SOLVED, **SMALL, grid_search={"scheme": ["hybrid", "noveld"]})
    assert layout(tmp_path) == [("small.yaml", "hybrid", 1), ("small.yaml", "noveld", 1)]


@pytest.mark.parametrize(
    ("task", "columns"),
    [
        ({"env": "lbforaging:Foraging-5x5-2p-1f-v3", "env_config.reward": "individual"}, {"return_mean": 0.5}),
        ({"env": TIMER, "adapter.success": "terminated"}, {}),
        ({"env": TIMER}, {}),
        ({"env": "smac-sim/3m", "env_config.reward": "shaped"}, {"return_mean": 20}),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_task_that_every_run_solves_scores_1(tmp_path, task, columns):
    store(tmp_path, [1] * 6, columns=columns, **task)
    assert aggregates.normalised_scores(groups_in(tmp_path)) == {"hybrid": [1]}


def test_uneven_numbers_of_seeds_need_no_more_memory_and_tasks_weigh_the_same():
    tracemalloc.start()
    aggregates.with_interval(aggregates.iqm, [np.arange(count) / count for count in (30, 29, 28, 27, 23)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 8 * 137 * aggregates.RESAMPLES
    few, many = np.array([1.0, 4]), np.array([0.0, 2, 3, 5, 6, 9])
    assert aggregates.iqm([few, many]) == pytest.approx(np.sort([*few.repeat(3), *many])[3:9].mean())


def test_the_export_for_marl_eval_has_one_grid_of_true_steps_and_no_commas(tmp_path):
    grid = {"sharing": ["local", "sum"], "ppo.lr": [0.1, 0.2]}
    config = SMALL | {"steps": 8000, "stop_at_success": 0.9, "grid_search": grid}
    study(tmp_path, lambda config: [1] * 5 if config.sharing == "sum" else np.arange(1, 41) / 80, **config)
    algorithms = marl_eval(groups_in(tmp_path))[0]["study"]["small.yaml"]
    assert len(algorithms) == 4 and not any("," in name for name in algorithms)
    for name, runs in algorithms.items():
        *points, _ = runs["seed_0"].values()
        assert [point["step_count"] for point in points] == [200, 400, 600, 800, 1000]  # as far as all have run
        expected = [1] * 5 if "sum" in name else np.arange(1, 6) / 80
        assert [point["success_rate"][0] for point in points] == pytest.approx(expected)


def test_only_what_a_study_varies_of_env_config_leaves_the_run_folder(tmp_path):
    for length in (5, 6):
        env_config = {"info": {"api_key": "sk-123"}, "length": length}
        store(tmp_path / f"runs/{length}", [1] * 3, env=TIMER, env_config=env_config)
    store(tmp_path / "runs/other", [1] * 3)
    page = report(tmp_path / "runs", out=tmp_path / "out")
    assert not [path for path in page.parent.rglob("*.*") if b"sk-123" in path.read_bytes()]
    assert "env_config.length=6" in json.dumps(json.loads((page.parent / "marl-eval.json").read_text()))
    tables = read_curves(tmp_path / "runs"), summarise(find_runs([tmp_path / "runs"]))
    assert not any("sk-123" in frame.to_csv() for frame in tables)
