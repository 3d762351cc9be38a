"""What people do to run folders and configs, and that nothing is lost or misread for it."""

import math
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import odd_envs
from cases import DATA, ROOT, SMALL
from processes import assert_as_unbroken
from rllib_novelty import InputError, TrainingError, check, dry_run, read_run, report, train
from rllib_novelty.analysis.tables.summary import summarise
from rllib_novelty.cli import app
from rllib_novelty.experiments import job as job_module
from rllib_novelty.experiments.progress import Progress
from rllib_novelty.runs.solving import Streak, final_start
from stored_runs import opened, store
from stored_runs import report as one_report

STORED = DATA / "stored/format-1-grid"
PLAIN = "ppo.recurrent=false"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_folders_that_people_have_touched_go_on_or_fail_alone_and_lose_nothing(local_ray, tmp_path, caplog):
    config = SMALL | {"steps": 600, "grid_search": {"seed": list(range(7))}}
    train(config, out=tmp_path, progress=False)
    deleted, damaged, resaved, cut, garbled, copied, removed = (tmp_path / f"seed={seed}" for seed in range(7))
    for path in deleted.glob("checkpoint-*"):
        path.unlink()
    for path in damaged.glob("checkpoint-*"):
        path.write_bytes(b"\0" * 50)
    lines = (resaved / "metrics.csv").read_text().splitlines()
    (resaved / "metrics.csv").write_bytes("\r\n".join([*lines, "," * lines[0].count(",")]).encode("utf-8-sig"))
    (resaved / "events.out.tfevents.1.my-laptop").write_text("mine")
    (cut / "metrics.csv").write_text("\n".join(lines[:2]))
    (garbled / "run.json").write_text("{")
    twin = shutil.copytree(copied, tmp_path / "seed=5.bak")
    shutil.rmtree(removed)
    untouched = {folder: contents(folder) for folder in (deleted, damaged, cut, garbled, twin)}

    with pytest.raises(TrainingError) as failure:
        train(config, overrides={"steps": 1000}, out=tmp_path, progress=False)
    causes = failure.value.causes
    assert sorted(causes) == ["seed=0", "seed=1", "seed=3", "seed=4"]
    assert "no sound checkpoint" in causes["seed=0"] and "no sound checkpoint" in causes["seed=1"]
    assert "metrics.csv lacks rows" in causes["seed=3"] and "run.json cannot be read" in causes["seed=4"]
    assert {folder: contents(folder) for folder in untouched} == untouched and "such as seed=5.bak" in caplog.text
    assert (resaved / "events.out.tfevents.1.my-laptop").exists()
    for folder in (resaved, copied, removed):
        assert_as_unbroken(folder)
    assert report(tmp_path).read_text().count("A run is left out") == 2


def test_rows_that_going_back_would_not_bring_again_are_set_aside(tmp_path):
    job, _, folder = opened(tmp_path)
    for iteration in (1, 2):
        job.receive(one_report(iteration))
    job.end("interrupted")
    before = (folder / "metrics.csv").read_bytes()
    (folder / "checkpoint-00000002.safetensors").unlink()
    opened(tmp_path)
    assert (folder / "metrics.old.csv").read_bytes() == before and len(read_run(folder).metrics) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.rstrip(), None),
        (lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n", None),
        (lambda text: text.replace(",", ", "), None),
        (lambda text: "".join(text.splitlines(True)[:3]), "lacks rows: it has 2 of the trial's 3"),
        (lambda text: "".join(np.take(text.splitlines(True), [0, 3, 2, 1])), "out of order"),
        (lambda text: text[: text.rindex("\n600,") + 7], "cut short"),
        (lambda text: "", "lacks rows: it has 0"),
        (lambda text: text.replace(",", ";"), "is not as `train` wrote it"),
    ],
)
def test_a_finished_runs_metrics_give_every_row_or_a_message(tmp_path, change, message):
    folder = shutil.copytree(STORED / PLAIN, tmp_path / "run")
    (folder / "metrics.csv").write_bytes(change((folder / "metrics.csv").read_text()).encode())
    if message:
        with pytest.raises(InputError, match=message):
            read_run(folder)
    else:
        pd.testing.assert_frame_equal(read_run(folder).metrics, read_run(STORED / PLAIN).metrics, check_dtype=False)


def test_seeds_on_different_hardware_share_a_row(tmp_path):
    store(tmp_path / "a", overrides={"seed": 0})
    store(tmp_path / "b", overrides={"seed": 1, "num_env_runners": 2})
    table = summarise([read_run(path.parent) for path in sorted(tmp_path.rglob("run.json"))])
    assert table[["scheme", "seeds"]].values.tolist() == [["hybrid", 2]] and "num_env_runners" not in table


def completes_at(rates, oldest):
    streak = Streak(0.9, rollout_length=10)
    for iteration, figures in enumerate(zip(rates, oldest, strict=True), 1):
        streak.add(*figures)
        if streak.is_complete:
            return iteration


def test_solved_skips_empty_iterations_and_waits_for_episodes_that_may_yet_fail():
    assert completes_at([math.nan, 1] * 5, [10, 0] * 5) == 10
    assert completes_at([1] * 7 + [0.2], [*range(10, 80, 10), 5]) is None  # the slow episodes were failures
    assert completes_at([1] * 8, [*range(10, 80, 10), 5]) == 8
    assert final_start(np.array([1, 0] * 7), np.array([0, 10] * 7), 10) == 4
    assert final_start(np.ones(20), np.arange(20) % 8 * 10, 10) == 12


def test_a_trial_that_hangs_shows_as_silent(tmp_path, monkeypatch, capsys):
    job, _, _ = opened(tmp_path)
    for iteration in (1, 2):
        job.receive(one_report(iteration))
    later = job_module.time.monotonic() + 125
    monkeypatch.setattr(job_module.time, "monotonic", lambda: later)
    Progress([job], shown=True).update()
    assert "- steps/s, silent for 0:02:05" in capsys.readouterr().err


def test_folder_names_fit_a_file_system_and_keep_other_scripts(tmp_path):
    keys = "ppo.lr ppo.gamma ppo.gae_lambda ppo.clip ppo.entropy_coef ppo.grad_clip novelty.coef"
    grid = {key: [0.123456789012345] for key in keys.split()} | {"seed": [0, 1], "stop_at_success": [0.987654321]}
    store(tmp_path / "wide", grid=grid)
    assert [trial.state for trial in dry_run(SMALL, grid=grid, out=tmp_path / "wide")] == ["finished"] * 2
    maps = [tmp_path / f"{name}.yaml" for name in ("走廊", "房间")]
    for limit, path in enumerate(maps, 41):
        path.write_text((DATA / "small.yaml").read_text().replace("40", str(limit)))
    assert [trial.name for trial in dry_run({}, grid={"env": maps})] == ["env=走廊", "env=房间"]


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (LAUGHS, "its aliases expand to over the limit"),
        ("env_config: " + "[" * 600 + "]" * 600, "nested past the limit of 32"),
        ("env_config: &a {a: *a}", "nested past the limit of 32"),
        ("sharing:", "sharing: is blank"),
        ("ppo.lr: [[5, 1], [9, 0]]", "ppo.lr: a schedule's steps should start at 0"),
        ("init_from: nowhere", "is not a trial's folder"),
    ],
    ids=lambda text: text[:20],
)
def test_a_config_past_a_limit_or_with_a_gap_gets_one_line(tmp_path, lines, message):
    (tmp_path / "config.yaml").write_text(f"env: grid/pass\n{lines}\n")
    result = CliRunner().invoke(app, ["train", str(tmp_path / "config.yaml"), "--dry-run"])
    assert result.exit_code == 2 and message in result.stderr and result.stderr.count("\n") == 1


def test_a_key_without_effect_is_refused_or_named(tmp_path):
    with pytest.raises(InputError, match="acts only with `reward: shaped`"):
        dry_run({"env": "overcooked/small-coor", "env_config.rew_shaping_params": {"SOUP_PICKUP_REWARD": 9}})
    (tmp_path / "config.yaml").write_text("env: grid/pass\nscheme: none\nnovelty: {window: 5}\nppo: &p {lr: 0.1}")
    warnings = CliRunner().invoke(app, ["train", str(tmp_path / "config.yaml"), "--dry-run"]).stderr
    assert "novelty.window has no effect here" in warnings
    grid = ["train", "grid/pass", "--set", "novelty.window=5", "--grid", "scheme=none,hybrid", "--dry-run"]
    assert CliRunner().invoke(app, grid).stderr == ""


def test_code_that_a_worker_could_not_find_or_would_run_again_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules["__main__"], "Here", odd_envs.Timer, raising=False)
    with pytest.raises(InputError, match=r"name it as that_file.py:Here"):
        train({"env": "__main__:Here"}, out=tmp_path)
    assert "workers do not have" in check({"env": "__main__:Here"})[0].text
    script = tmp_path / "script.py"
    script.write_text(
        "import rllib_novelty\nfrom odd_envs import Timer\nrllib_novelty.train({'env': __file__ + ':Timer'})"
    )
    with pytest.raises(InputError, match="Put that under `if __name__"):
        train({"env": f"{script}:Timer"}, out=tmp_path)


def test_a_patch_by_one_trials_code_does_not_reach_the_next_trial(local_ray, tmp_path):
    (tmp_path / "patcher.py").write_text(
        "def combine(lifelong, episodic):\n"
        "    from rllib_novelty.bonuses.estimators import counts\n"
        "    counts.inverse_root = lambda visits: 0.0 * visits\n"
        "    return lifelong\n"
    )
    # With an EnvRunner each, the two take the two CPUs in turn.
    grid = {"scheme": [f"{tmp_path}/patcher.py:combine", "hybrid"]}
    patched, baseline = train(
        SMALL | {"steps": 600, "num_env_runners": 1}, grid=grid, out=tmp_path, progress=False
    ).runs
    assert patched.metrics["agent_0/bonus"].iloc[-1] == 0
    assert_as_unbroken(baseline.folder)


def test_the_lower_bounds_keep_out_what_numpy_2_cannot_load():
    import tomllib

    from packaging.requirements import Requirement

    needs = map(Requirement, tomllib.loads(Path(ROOT, "pyproject.toml").read_text())["project"]["dependencies"])
    allowed = {need.name: need.specifier for need in needs}
    assert (
        "1.5.3" not in allowed["pandas"] and "1.11" not in allowed["scipy"] and pd.__version__ in allowed["pandas"]
    )
