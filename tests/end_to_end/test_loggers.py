"""Tune's loggers under `train`: the docs' snippets as they are written, and loggers that fail or lag."""

import os
import re
import subprocess
import sys
import time

import numpy as np
import pytest
from ray import tune

from cases import ROOT, SMALL
from processes import rows_in, started, wait_for
from rllib_novelty import TrainingError, read_run, train
from rllib_novelty.experiments import loggers

pytestmark = pytest.mark.cluster

PAGE = (ROOT / "docs/guides/cluster.md").read_text(encoding="utf-8")
QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}


@pytest.fixture(scope="module")
def after_the_snippet(tmp_path_factory):
    """The folder in which it ran. The variables only keep the two libraries off the network."""
    (snippet,), folder = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), tmp_path_factory.mktemp("snippet")
    subprocess.run([sys.executable, "-c", snippet], cwd=folder, env=os.environ | QUIET, check=True)
    return folder, read_run(next(folder.glob("runs/*/*/run.json")).parent)


def test_the_snippet_logs_to_mlflow_and_to_wandb_against_environment_steps(after_the_snippet, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    from mlflow import MlflowClient

    folder, run = after_the_snippet
    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    (logged,) = client.search_runs(client.get_experiment_by_name("maze").experiment_id)
    assert (logged.info.run_name, logged.info.status) == (run.name, "FINISHED")
    assert logged.data.params["settings/ppo.lr"] == "0.0007"
    for column in run.metrics:
        history = client.get_metric_history(logged.info.run_id, column)
        rows = run.metrics.tail(1) if column.startswith("evaluation/") else run.metrics
        assert [point.step for point in history] == rows["env_steps"].tolist()
        np.testing.assert_allclose([point.value for point in history], rows[column], rtol=1e-6)
    (log,) = folder.glob("wandb/offline-run-*/*.wandb")
    assert re.search(rb"_step.{1,4}%d" % run.env_steps, log.read_bytes(), re.DOTALL)


class Recorder(tune.Callback):
    def __init__(self, on_result=lambda: None):
        self.steps, self.fates, self._on_result = [], [], on_result

    def on_trial_result(self, iteration, trials, trial, result, **info):
        self.steps += [result["timesteps_total"]] if "timesteps_total" in result else []
        self._on_result()

    def on_trial_complete(self, iteration, trials, trial, **info):
        self.fates.append("finished")

    def on_trial_error(self, iteration, trials, trial, **info):
        self.fates.append("failed")


class Failing(Recorder):
    def setup(self, **info):
        raise ConnectionError("no server")


class Slow(Recorder):
    pass


def test_a_logger_that_fails_or_lags_costs_one_warning_and_hinders_no_other(
    local_ray, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(loggers, "PATIENCE", 1.0)
    sound, failing, slow = Recorder(), Failing(lambda: 1 / 0), Slow(lambda: time.sleep(0.3))
    with pytest.raises(TrainingError) as failure:
        grid = {"novelty.coef": [10, 1e39]}
        train(SMALL | {"steps": 20_000}, grid=grid, out=tmp_path, progress=False, callbacks=[failing, slow, sound])
    assert [run.status for run in failure.value.study.runs] == ["finished", "failed"]
    assert sound.steps == failing.steps == list(range(200, 20_001, 200))
    assert len(slow.steps) < 50 and slow.steps[-1] == 20_000
    assert sorted(sound.fates) == sorted(slow.fates) == ["failed", "finished"]
    said = sorted(
        record.getMessage()[:26] for record in caplog.records if "The study continues" in record.getMessage()
    )
    assert said == ["Failing failed with Connec", "Slow cannot keep up, and g"]


def test_a_logger_that_hangs_is_left_behind(monkeypatch, caplog):
    monkeypatch.setattr(loggers, "LONGEST_CALL", 0.2)
    hanging = loggers.Loggers([Recorder(lambda: time.sleep(30))])
    hanging.on_trial_result(iteration=0, trials=[], trial="a", result={})
    hanging.finish()
    assert "is left behind" in caplog.text


def test_a_signal_closes_the_runs_that_mlflow_has_open(tmp_path, monkeypatch):
    (snippet,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    endless = re.sub(r"(\"steps\": )[\w.]+", r"\g<1>1e10", snippet)
    assert endless != snippet
    with started(
        [sys.executable, "-c", endless], tmp_path / "log", cwd=tmp_path, env=os.environ | QUIET
    ) as process:
        wait_for(lambda: any(map(rows_in, tmp_path.glob("runs/*/*=*"))))
        process.terminate()
        process.wait(60)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (logged,) = client.search_runs(client.get_experiment_by_name("maze").experiment_id)
    assert logged.info.status == "FAILED"
