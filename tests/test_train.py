"""`train` on a real Ray."""

import contextlib
import json
import os
import shutil
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import ray

from cases import DATA, SMALL
from processes import BIN, assert_as_unbroken, descendants, free_port, last_state, rows_in, started, wait_for
from rllib_novelty import InputError, TrainingError, dry_run, read_run, train
from rllib_novelty.experiments.job import Job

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
    assert (record["format"], record["status"], record["config"]["ppo"]["lr"]) == (1, "finished", 7e-4)
    assert record["versions"]["ray"].startswith("2.61")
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


def test_a_study_behind_a_uri_grows_by_steps_and_seeds(tmp_path):
    import fsspec

    out = f"fsspec+memory://{tmp_path}"
    first = train(SHORT, grid={"seed": [0]}, out=out, progress=False)
    second = train(SHORT, overrides={"steps": 3000}, grid={"seed": [0, 1]}, out=out, progress=False)
    pd.testing.assert_frame_equal(
        second.runs[0].metrics.head(10), first.runs[0].metrics
    )  # times too: not run again
    fsspec.filesystem("memory").get(f"{tmp_path}/", str(tmp_path / "copy"), recursive=True)
    for name in ("seed=0", "seed=1"):
        assert_as_unbroken(tmp_path / "copy" / name)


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


def test_reports_do_not_pile_up_in_the_object_store(tmp_path, monkeypatch):
    held, receive = [], Job.receive

    def counting(job, report):
        held.append(len(ray._private.worker.global_worker.core_worker.get_all_reference_counts()))
        receive(job, report)
        if len(held) == 8:
            job.end("finished")

    monkeypatch.setattr(Job, "receive", counting)
    train(SMALL | {"steps": 1e9}, out=tmp_path, checkpoint_seconds=0, progress=False)
    assert len(held) >= 8 and held[-1] <= held[0] + 1


def test_a_trial_that_cannot_be_placed_is_refused(tmp_path):
    with pytest.raises(InputError, match="needs 5 CPUs"):
        train(SHORT | {"num_env_runners": 4}, out=tmp_path, progress=False)


@pytest.mark.parametrize("stored", sorted(DATA.glob("stored/*")), ids=lambda path: path.name)
def test_a_stored_run_opens_and_goes_on(stored, tmp_path):
    out = shutil.copytree(stored, tmp_path / "out")
    config = out / "config.yaml"
    before = {trial.name: read_run(out / trial.name) for trial in dry_run(config, out=out)}
    assert {trial.state for trial in dry_run(config, out=out)} == {"finished"}
    for run in train(config, overrides={"steps": 1000}, out=out, progress=False).runs:
        old = before[run.name].metrics
        pd.testing.assert_frame_equal(run.metrics.head(3)[list(old)], old, check_dtype=False)
        assert len(run.metrics) == last_state(out / run.name)["batches"] == 5
