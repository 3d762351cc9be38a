"""Every number in a table or an export was measured, and what had no effect is not shown as if it had."""

import itertools
import json
import shutil
import subprocess
import time

import numpy as np
import pandas as pd
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st

from cases import SMALL, figures
from made_up import fill, study
from novelty_envs.compiling import compiled
from rllib_novelty import InputError, dry_run, report
from rllib_novelty.analysis.reading.group import methods_by_task
from rllib_novelty.analysis.reading.grouping import find_runs, group_runs
from rllib_novelty.analysis.reading.tuning import tuned
from rllib_novelty.analysis.tables import across_tasks, by_task, formats, overview
from rllib_novelty.analysis.tables.captions import terms
from rllib_novelty.analysis.tables.marl_eval import marl_eval
from rllib_novelty.analysis.tables.summary import summarise
from stored_runs import planned

BASE = {key: value for key, value in SMALL.items() if key != "ppo.epochs"} | {"steps": 2000}
TWO_LEARNERS = {"variants": {"PPO": {}, "Q": {"learner": "pqn"}}}


def tasks_in(folder):
    return methods_by_task(group_runs(find_runs([folder])))


def evaluated(folder, config, untrained=True):
    """Every second iteration has an evaluation.

    Its sampled return is the step, and its greedy return twice that.
    """
    steps = np.where(np.arange(10) % 2, 200.0 * np.arange(1, 11), np.nan)
    for trial in planned(BASE | {"evaluation": {"every": 400, "episodes": 7}} | config, folder):
        columns = {}
        for half, factor in (("", 1), ("greedy_", 2)):
            columns |= {
                f"evaluation/{half}return_mean": factor * steps,
                f"evaluation/{half}success_rate": 0 * steps,
            }
            first = [-factor if untrained else np.nan] + [np.nan] * 9
            columns |= {f"untrained/{half}return_mean": first, f"untrained/{half}success_rate": 0 * np.array(first)}
        fill(folder, trial, [0] * 10, columns=columns)


def test_each_method_is_scored_as_its_paper_scores_it_and_the_tables_say_how(tmp_path):
    evaluated(tmp_path, TWO_LEARNERS | {"grid_search": {"seed": [0, 1]}})
    table = overview.overview_table(tasks_in(tmp_path)).set_index("method")
    assert table["small.yaml"].tolist() == ["2000.0 ± 0.0", "4000.0 ± 0.0", "2", "2k", "7"]
    assert table["scored by"].tolist()[:2] == ["sampled evaluation", "greedy evaluation"]
    assert [run.score() for run in find_runs([tmp_path])] == [2000, 2000, 4000, 4000]
    assert terms(tasks_in(tmp_path)) == (
        "A seed's score is from an evaluation with sampled actions (PPO), or an evaluation with greedy actions "
        "(Q), at step 2k. Seeds: 2. Episodes for each seed: 7."
    )


@pytest.mark.slow
@pytest.mark.parametrize("untrained", [True, False])
def test_marl_eval_reads_the_evaluations_that_were_made_and_no_others(tmp_path, untrained):
    from marl_eval.plotting_tools.plotting import plot_single_task
    from marl_eval.utils.data_processing_utils import create_matrices_for_rliable, data_process_pipeline

    evaluated(tmp_path, TWO_LEARNERS | {"grid_search": {"seed": [0, 1]}}, untrained)
    export, about = marl_eval(tasks_in(tmp_path))
    processed = data_process_pipeline(json.loads(json.dumps(export)), metrics_to_normalize=[])
    finals, curves = create_matrices_for_rliable(processed, "study", metrics_to_normalize=[])
    axes = plot_single_task(processed, "study", "small.yaml", "return", metrics_to_normalize=[])
    drawn = {line.get_label(): line.get_xydata() for line in axes.get_lines()}
    expected = np.array([-1] * untrained + [400, 800, 1200, 1600, 2000])
    np.testing.assert_equal(curves["mean_return"]["ppo"][0, 0], expected)
    np.testing.assert_equal(curves["mean_return"]["q"][1, 0], 2 * expected)
    assert finals["mean_return"]["q"].tolist() == [[4000], [4000]] and about["from step"][0] == 400 * (
        not untrained
    )
    if untrained:
        np.testing.assert_equal(drawn["PPO"].T, [expected.clip(min=0), expected])


def test_the_first_evaluation_is_of_the_untrained_policy(build):
    keys = {"env": "mpe/simple_spread", "evaluation": {"every": 400, "episodes": 3}}
    untrained = build(**keys).evaluate()["figures"]
    first, second = figures(build(**keys), 2)
    assert first["untrained/return_mean"] == untrained["evaluation/return_mean"] != second["evaluation/return_mean"]
    assert np.isnan(second["untrained/return_mean"]) and second["evaluation/episodes"] == 3


def test_time_in_training_leaves_out_compiling(build):
    algorithm, compiling = build(), []
    learn_from = algorithm.learner.learn_from

    def compiling_first(batch):
        start = time.perf_counter()
        compiled(eval("lambda: 1"))()
        compiling.append(time.perf_counter() - start)
        return learn_from(batch)

    algorithm.learner.learn_from, start = compiling_first, time.perf_counter()
    counted = algorithm.train()["figures"]["seconds"]
    assert 0 < counted < time.perf_counter() - start - compiling[0] / 2 and algorithm.seconds == counted


def test_a_grid_of_settings_on_one_task_is_one_task_and_an_unused_setting_makes_no_method(tmp_path):
    study(tmp_path, lambda config: [config.ppo.lr] * 10, **BASE | TWO_LEARNERS, grid_search={"ppo.lr": [0.1, 0.2]})
    table = across_tasks.aggregate_table(tasks_in(tmp_path))
    assert table[["method", "tasks"]].values.tolist() == [["PPO, ppo.lr=0.1", 1], ["Q", 1], ["PPO, ppo.lr=0.2", 1]]
    results = by_task.results(group_runs(find_runs([tmp_path])))
    assert results["ppo.lr"].tolist() == ["0.1", "0.1 (unused)", "0.2", "0.2 (unused)"]


def test_tuning_chooses_for_each_method_among_its_own_settings(tmp_path):
    variants = {
        "PPO": {"grid_search": {"ppo.clip": [0.1, 0.3]}},
        "Wide PPO": {"model.hidden": 8, "grid_search": {"ppo.clip": [0.4, 0.5]}},
        "Q": {"learner": "pqn"},
    }
    grid = {"ppo.lr": [0.1, 0.2], "seed": [0, 1]}
    study(
        tmp_path,
        lambda trial: [trial.ppo.clip - trial.ppo.lr / 2] * 10,
        **BASE,
        variants=variants,
        grid_search=grid,
    )
    tuning = tuned(find_runs([tmp_path]), [0], (), False)
    chosen = tuning.table[tuning.table["chosen"] != ""][["variant", "ppo.lr", "ppo.clip", "chosen"]]
    assert sorted(chosen.values.tolist()) == [
        ["PPO", "0.1", "0.3", "yes"],
        ["Q", "-", "-", "nothing to choose"],
        ["Wide PPO", "0.1", "0.5", "yes"],
    ]
    assert [group.label for group in group_runs(tuning.runs, chosen=tuning.keys)] == list(variants)
    untuned = [group.label for group in group_runs(find_runs([tmp_path]))]
    assert untuned[:5] == [
        "PPO, ppo.clip=0.1",
        "PPO, ppo.clip=0.3",
        "Wide PPO, ppo.clip=0.4",
        "Wide PPO, ppo.clip=0.5",
        "Q",
    ]
    with pytest.raises(InputError, match=r"ppo\.lr: given twice"):
        dry_run(BASE | {"variants": {"A": {"grid_search": {"ppo.lr": [1]}}}, "grid_search": grid})


def test_missing_seeds_other_code_and_no_update_are_plain_in_the_table(tmp_path):
    variants = {"PPO": {}, "Q": {"learner": "replay", "replay.batch_episodes": 2}}
    for trial in planned(BASE | {"variants": variants, "grid_search": {"seed": [0, 1, 2]}}, tmp_path):
        fill(tmp_path, trial, [0] * 10, columns={"agent_0/updates": trial.config.seed} if "Q" in trial.name else {})
    shutil.rmtree(tmp_path / "variant=PPO,seed=1")
    record = json.loads((path := tmp_path / "variant=PPO,seed=2/run.json").read_text())
    record["code"][0]["source_digest"] = "other"
    path.write_text(json.dumps(record))

    page = report(tmp_path)
    assert "variant=PPO,seed=1 is planned in study.json, and its folder is missing" in page.read_text()
    tables = [pd.read_csv(page.parent / f"tables/{name}.csv") for name in ("overview", "results", "aggregate")]
    for table in (*tables, summarise(find_runs([tmp_path]))):
        of_ppo, of_q = table["notes"][:2]
        assert "1 of 3 seeds missing" in of_ppo and " and " in of_ppo.partition("code version")[2]
        assert "1 of 3 seeds made no update" in of_q and " and " not in of_q
    for suffix in ("md", "tex"):
        assert "missing or cannot be read: 1." in (page.parent / f"tables/overview.{suffix}").read_text()


@given(st.lists(st.lists(st.integers(0, 30), min_size=2, max_size=4), min_size=1, max_size=6))
@pytest.mark.filterwarnings("ignore:Precision loss")
def test_bold_follows_the_rule_of_its_caption(methods):
    class Scored:
        real_step, scored = 1, ()

        def __init__(self, label, seeds):
            self.label, self.scores = label, lambda: np.array(seeds, float)

    groups = [Scored(str(number), seeds) for number, seeds in enumerate(methods)]
    ranked = sorted(groups, key=lambda group: -group.scores().mean())
    welch = (scipy.stats.ttest_ind(own.scores(), ranked[0].scores(), equal_var=False).pvalue for own in ranked)
    expected = ranked[: len(list(itertools.takewhile(lambda p: not p < 0.05, welch)))]
    if min(map(len, methods)) < 3 or len(expected) > len(methods) / 2:
        expected = []
    column = overview._task_column(groups)
    assert {label for label in column if isinstance(column[label], formats.Bold)} == {own.label for own in expected}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize(
    ("name", "needs"),
    [("Q(\u03bb), \u03a9-\u03b2 Gödel café", ""), ("走廊 Ω", "走廊"), ("Δ\u03bfκ\u03b9μή", "\u03bfή")],
)
def test_latex_compiles_or_says_what_it_needs(tmp_path, name, needs):
    text = formats.as_latex(pd.DataFrame({name: [name]}), caption="100% of\nit")
    (tmp_path / "a.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{text}\end{{document}}")
    compiling = subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True)
    assert bool(compiling.returncode) == bool(needs)
    assert text.partition("\n")[0].endswith(f"characters: {needs}") == bool(needs)
