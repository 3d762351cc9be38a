"""`train` on a real Ray."""

import contextlib
import json
import os
import pickle
import shutil
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from ray import tune

from cases import DATA, SMALL
from processes import BIN, assert_as_unbroken, descendants, free_port, last_state, rows_in, started, wait_for
from rllib_novelty import InputError, NoveltyTrainable, TrainingError, dry_run, read_run, train
from rllib_novelty.config.identity import identity_of

pytestmark = pytest.mark.usefixtures("local_ray")
SHORT = SMALL | {"steps": 2000}


@pytest.fixture(scope="module")
def grid(local_ray, tmp_path_factory):
    """More trials than CPUs, so that actors are reused. One of them cannot work."""
    out = tmp_path_factory.mktemp("grid")
    with pytest.raises(TrainingError) as failure:
        train(SHORT, grid={"novelty.coef": [1e39, 10, 3, 1, 0.3]}, out=out, progress=False)
    return out, failure.value


def test_a_non_finite_loss_fails_its_own_trial_alone(grid):
    out, failure = grid
    assert list(failure.causes) == ["novelty.coef=1e+39"] and "is not finite in iteration 1" in str(failure)
    assert [run.status for run in failure.study.runs] == ["failed"] + ["finished"] * 4
    assert "not finite" in read_run(out / "novelty.coef=1e+39").error


def test_a_reused_actor_gives_the_same_run_as_a_fresh_algorithm(grid):
    for run in grid[1].study.runs[1:]:
        assert_as_unbroken(grid[0] / run.name)


def test_the_folder_holds_what_the_docs_say(grid):
    folder = grid[0] / "novelty.coef=10.0"
    record, metrics = json.loads((folder / "run.json").read_text()), pd.read_csv(folder / "metrics.csv")
    assert (record["format"], record["status"], record["config"]["ppo"]["lr"]) == (5, "finished", 7e-4)
    assert record["code"][0]["versions"]["ray"].startswith("2.61")
    assert list(metrics)[:5] == ["env_steps", "episodes", "success_rate", "return_mean", "seconds"]
    assert {"agent_1/lifelong", "agent_1/episodic", "agent_1/bonus", "agent_1/value_loss"} < set(metrics)
    assert (folder / "metrics.csv").read_text().splitlines()[1].startswith("200,0,,,")  # no episode has ended
    assert metrics["seconds"].is_monotonic_increasing


def test_tensorboard_serves_curves_and_visit_maps_against_environment_steps(grid, tmp_path):
    port, run = free_port(), grid[1].study.runs[1]

    def served(kind, tag):
        address = f"http://127.0.0.1:{port}/data/plugin/{kind}/{kind}?tag={tag}&run={run.name}"
        with contextlib.suppress(OSError), urllib.request.urlopen(address) as reply:
            return json.load(reply)

    with started(
        [BIN / "tensorboard", "--logdir", grid[0], "--host", "127.0.0.1", "--port", port], tmp_path / "log"
    ):
        points = np.array(wait_for(lambda: served("scalars", "agent_0/bonus")))
        pictures = wait_for(lambda: served("images", "visits/agent_0"))
    assert [picture["step"] for picture in pictures] == [200 * iteration for iteration in (1, 2, 3, 4, 6, 8, 10)]
    np.testing.assert_allclose(points[:, 1:], run.metrics[["env_steps", "agent_0/bonus"]], rtol=1e-6)


def test_under_the_callers_own_ray_tune_prints_nothing_and_build_algorithm_starts_one_on_loopback(tmp_path):
    script = f"""
import os, psutil, ray, rllib_novelty
rllib_novelty.build_algorithm({SHORT | {"num_env_runners": 1}!r}).train()
family = psutil.Process().children(recursive=True)
sockets = [one for own in family for one in own.net_connections() if one.status == "LISTEN"]
print({{one.laddr.ip.removeprefix("::ffff:") for one in sockets}})
print({{own.environ().get("RAY_USAGE_STATS_ENABLED") for own in family if own.name() == "gcs_server"}})
import logging; logging.getLogger("ray").setLevel(logging.INFO)
rllib_novelty.train({SHORT!r}, out="out", progress=False)
"""
    env = {name: value for name, value in os.environ.items() if name == "RAY_AUTH_TOKEN" or name[:4] != "RAY_"}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout.splitlines()[:2] == ["{'127.0.0.1'}", "{'0'}"], done.stderr
    assert done.returncode == 0 and "Error" not in done.stderr, done.stderr


def test_a_lost_env_runner_is_retried(tmp_path):
    folder, config = tmp_path / "scheme=hybrid,seed=0", SMALL | {"steps": 30_000, "num_env_runners": 1}

    def kill_the_runner():
        wait_for(lambda: rows_in(folder))
        (runner,) = descendants(os.getpid(), "ray::ArrayEnvRunner")
        runner.kill()
        return rows_in(folder)

    with ThreadPoolExecutor() as pool:
        killed_at = pool.submit(kill_the_runner)
        train(config, out=tmp_path, checkpoint_seconds=0.1, progress=False)
    assert killed_at.result() < 150
    assert_as_unbroken(folder)


def test_checkpoints_do_not_pile_up_in_what_tune_keeps(tmp_path):
    """Tune holds on to every config, and to every result of a running trial. Neither may carry one, or name one."""
    kept = []

    class Weigh(tune.Callback):
        def on_trial_result(self, *, trial, result, **info):
            kept.append(pickle.dumps((trial.config, result)))

    (run,) = train(SHORT, out=tmp_path, progress=False, callbacks=[Weigh()]).runs
    assert len(kept) == 10 and not any(b"ObjectRef" in one for one in kept)
    assert max(map(len, kept)) < max(run.folder.glob("checkpoint-*")).stat().st_size / 50


def test_a_trial_that_cannot_be_placed_is_refused(tmp_path):
    with pytest.raises(InputError, match="needs 5 CPUs"):
        train(SHORT | {"num_env_runners": 4}, out=tmp_path, progress=False)


@pytest.mark.parametrize("stored", sorted(DATA.glob("stored/*")), ids=lambda path: path.name)
def test_a_stored_run_opens_and_resumes(stored, tmp_path):
    out = shutil.copytree(stored, tmp_path / "out")
    config = out / "config.yaml"
    before = {trial.name: read_run(out / trial.name) for trial in dry_run(config, out=out)}
    assert {trial.state for trial in dry_run(config, out=out)} == {"finished"}
    is_here = stored.name not in ("format-1-grid", "format-3-code")  # a worker takes long to start
    for run in train(config, overrides={"steps": 1000}, out=out, progress=False, debug=is_here).runs:
        old = before[run.name].metrics
        pd.testing.assert_frame_equal(run.metrics.head(3)[list(old)], old, check_dtype=False)
        assert run.ends_with_evaluation
        assert len(run.metrics) == last_state(out / run.name)["batches"] == 5
        if (out / "resumed.json").exists():  # what the release that stored it made of the same iterations
            expected = json.loads((out / "resumed.json").read_text())[run.name]
            rel = 0.02 if run.name == "variant=QMIX" else 5e-3  # its bonus's decay has changed
            if "agent_0/value_loss" in expected:  # PPO's other numbers follow its exploration, which has changed
                expected = {
                    name: expected[name] for name in expected.keys() & {"return_mean", "agent_0/value_loss"}
                }
            assert run.metrics.iloc[-1][list(expected)].to_dict() == pytest.approx(expected, rel=rel, abs=1e-4)


def test_a_tuner_of_ones_own_leaves_the_run_folder_that_train_would(tmp_path):
    settings = SMALL | {"steps": 2400}
    run_config = tune.RunConfig(storage_path=str(tmp_path / "tune"), verbose=0)
    tune.Tuner(NoveltyTrainable, param_space=settings | {"out": str(tmp_path / "a")}, run_config=run_config).fit()
    (own,) = map(read_run, (tmp_path / "a").iterdir())
    (trained,) = train(settings, out=tmp_path / "b", progress=False).runs
    assert own.status == "finished" and identity_of(own.config) == identity_of(trained.config)
    pd.testing.assert_frame_equal(*(run.metrics.drop(columns="seconds") for run in (own, trained)))


def test_a_searcher_gets_a_return_though_episodes_outlast_ten_rollouts():
    trainable = NoveltyTrainable(SMALL | {"ppo.rollout_length": 3, "steps": 600})
    assert [trainable.train()["return_mean"] for _ in range(2)] == [0, 0]
    trainable.stop()
