"""`report --against baselines`, on the runs that the package ships."""

import numpy as np
import pandas as pd
import pytest

from cases import whole_run
from rllib_novelty import InputError, dry_run, report
from rllib_novelty.analysis.figures.sheets import looks_of
from rllib_novelty.analysis.reading.grouping import find_runs, group_runs
from rllib_novelty.analysis.reading.shipped import FOLDER, shipped_runs, with_shipped
from rllib_novelty.config.identity import identity_of
from stored_runs import finish, planned

TASK = "Simulated 3m"
MINE = {"extends": "hard", "variants": {"Robust": {"scheme": "episodic"}}}


@pytest.fixture(scope="module")
def shipped():
    return shipped_runs()


def stored(folder, config, tasks=(), **overrides):
    for trial in planned(config, folder, overrides, {"seed": [7]}, tasks):
        finish(folder, trial)
    return folder


def test_they_are_small_and_are_the_trials_of_todays_presets_from_clean_commits(shipped):
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 5e6
    assert all(len(version.git_commit) == 40 for run in shipped for version in run.code)
    first = {(run.task_name, run.variant): run for run in shipped}
    for (task, variant), run in list(first.items())[::3]:
        preset = (
            "smax" if run.config.env.startswith("smax/") and "reward" not in run.config.env_config else "baselines"
        )
        (trial,) = dry_run(preset, tasks=[task], variants=[variant], grid={"seed": [run.config.seed]})
        assert not identity_of(trial.config).differences(identity_of(run.config))
        assert run.status == "finished" and run.env_steps >= trial.config.steps and run.ends_with_evaluation


def test_a_users_method_stands_beside_them_at_its_own_step(shipped, tmp_path):
    page = report(stored(tmp_path, MINE, [TASK], steps=1e6), against="baselines")
    results = pd.read_csv(page.parent / "tables/results.csv", index_col="variant")
    theirs = [run for run in shipped if run.task_name == TASK]
    assert list(results.index) == ["Robust", *dict.fromkeys(f"{run.variant} (shipped)" for run in theirs)]
    assert (results["step"] == 1e6).all() and results["core-minutes"].notna().tolist() == [True] + [False] * (
        len(results) - 1
    )
    robust = [run.until(1e6).final("return_mean") for run in theirs if run.variant == "Robust"]
    assert results["final return"]["Robust (shipped)"] == pytest.approx(np.mean(robust), rel=1e-4)
    assert theirs[0].code[0].git_commit[:7] in (page.parent / "tables/overview.md").read_text()


def test_they_and_three_methods_of_a_users_each_have_a_colour_of_their_own(shipped):
    looks = looks_of(["hybrid", "mine", "my other", *(run.variant for run in shipped)])
    assert len({look.color for look in looks.values()}) == len(looks) == 16


@pytest.mark.parametrize(
    ("config", "note"),
    [
        ({"env": "smac-sim/3m", "env_config": {"random_starts": True, "reward": "win"}}, None),
        ({"env": "smac-sim/3m"}, "differs from the shipped Simulated 3m in env_config.random_starts"),
        ({"env": "grid/maze"}, "no shipped run has its task"),
    ],
)
def test_only_the_same_task_is_compared(tmp_path, config, note):
    own = group_runs(find_runs([stored(tmp_path, config, steps=1e5)]))
    groups, notes = with_shipped(own, "baselines", greedy=False)
    assert (len(groups) > 1, [note in text for text in notes]) == ((False, [True]) if note else (True, []))
    with pytest.raises(InputError, match="Did you mean 'baselines'"):
        with_shipped(own, "baseline", greedy=False)


@pytest.mark.learning
def test_the_start_of_a_shipped_run_is_trained_again(shipped):
    """Another processor rounds otherwise, and the runs then part.

    So the first batch is equal, and the rest alike.
    """
    runs = [run for run in shipped if (run.task_name, run.variant) == (TASK, "Robust")]
    choice = {"tasks": [TASK], "variants": ["Robust"], "grid": {"seed": [0]}, "overrides": {"steps": 1e6}}
    rows = pd.DataFrame(whole_run(dry_run("baselines", **choice)[0].config))
    assert rows["episodes"][0] == runs[0].values("episodes")[0]
    scores = [run.until(1e6).score("success_rate") for run in runs]
    assert rows["evaluation/success_rate"].iloc[-1] > min(scores) - 0.25 > 0.2
