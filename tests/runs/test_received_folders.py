"""A folder that someone has sent is data, and one that is published holds no secret."""

import contextlib
import json
import os
import shutil

import pytest

import tasks_with_answers
from cases import DATA
from rllib_novelty import (
    InputError,
    TrainingError,
    build_algorithm,
    dry_run,
    load_policy,
    play,
    read_run,
    report,
    train,
)
from rllib_novelty.analysis.report_folder import write_files
from rllib_novelty.config.secrets import withheld
from rllib_novelty.runs.record import Record
from rllib_novelty.runs.writer import RunWriter
from stored_runs import store_algorithm

TRIAL = "ppo.recurrent=false"
OF_A_TRIAL = "run.json", "metrics.csv", "checkpoint-00000003.safetensors", "visits-00000001.npz"


@pytest.fixture
def received(tmp_path):
    return shutil.copytree(DATA / "stored/format-3-marked", tmp_path / "received")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["file", "folder", "nothing"])
@pytest.mark.parametrize(
    "name",
    [".partial", "tables/.partial", "tables", "tables/a.csv", "report.html", ".report-lock", ".report-files.json"],
)
def test_a_report_writes_through_no_link(tmp_path, name, kind):
    (outside := tmp_path / "outside/folder").mkdir(parents=True)
    (outside.parent / "file").write_text("mine")
    (link := tmp_path / "report" / name).parent.mkdir(parents=True)
    link.symlink_to(outside.parent / kind)
    with contextlib.nullcontext() if name == ".partial" else pytest.raises(InputError, match="is a link"):
        write_files(tmp_path / "report", {"report.html": b"page", "tables/a.csv": b"table"})
    assert contents(outside.parent) == {outside.parent / "file": b"mine"}


@pytest.mark.parametrize("name", ["report", "study.json", ".lock", TRIAL])
def test_a_link_in_a_study_is_not_followed(received, tmp_path, name):
    (outside := tmp_path / "outside").mkdir()
    if name in (TRIAL, "report"):
        (received / name).mkdir(exist_ok=True)
        (received / name).rename(outside / name)
    (received / name).symlink_to(outside / name)
    before = contents(outside)
    with pytest.raises((InputError, TrainingError), match="is a link"):
        report(received) if name == "report" else train(received / "config.yaml", out=received, progress=False)
    assert contents(outside) == before


@pytest.mark.parametrize("name", OF_A_TRIAL)
def test_a_trials_file_is_not_read_through_a_link(received, tmp_path, name):
    (received / TRIAL / name).symlink_to((received / TRIAL / name).rename(tmp_path / name))
    for read in (read_run, load_policy, play):
        with pytest.raises(InputError, match=f"{name} is a link"):
            read(received / TRIAL)


def test_a_pipe_in_place_of_a_file_is_refused_and_not_waited_for(received):
    (received / TRIAL / "metrics.csv").unlink()
    os.mkfifo(received / TRIAL / "metrics.csv")
    with pytest.raises(InputError, match="or a device"):
        read_run(received / TRIAL)


def test_secrets_are_known_by_their_name_or_form():
    secret = {
        "api_key": "a",
        "wandbApiKey": "b",
        "db": {"Password": "c"},
        "HF_TOKEN": "d",
        "url": "s://me:e@h/",
        "u": "h?key=f",
    }
    plain = {
        "num_tokens": 5,
        "tokenizer": "bpe",
        "key": "red",
        "author": "me",
        "map": "pass",
        "url": "s://h:80/a@b",
    }
    assert json.dumps(withheld(secret)).count("<secret ") == 6 and withheld(plain) == plain


def test_a_secret_stays_out_of_the_folder_and_is_asked_for_when_it_is_needed(tmp_path, caplog):
    (tmp_path / "task.py").write_text(
        f"from {tasks_with_answers.__name__} import Lives\n"
        "def make(api_key):\n"
        "    assert api_key[:2] + str(len(api_key)) == 'sk9'\n"
        "    return Lives(['xx'])\n"
    )
    keys = {
        "env": f"{tmp_path}/task.py:make",
        "env_config.api_key": "sk-123456",
        "estimator_config.token": "sk-abc",
    }
    keys |= {"ppo.num_envs": 2, "ppo.rollout_length": 4, "steps": 8}
    (tmp_path / "out").mkdir()
    folder = store_algorithm(tmp_path / "out/run", algorithm := build_algorithm(keys), 1)
    RunWriter(tmp_path / "failed", Record.of(algorithm.trial)).mark("failed", "no access with sk-123456")
    assert "env_config.api_key looks like a secret" in caplog.text
    assert not [
        path for name in ("out", "failed") for path, data in contents(tmp_path / name).items() if b"sk-" in data
    ]
    assert [trial.state for trial in dry_run(keys, out=folder.parent)] == ["finished"]

    given = {key: keys[key] for key in ("env_config.api_key", "estimator_config.token")}
    with pytest.raises(InputError, match=r"Give it with --set env_config\.api_key="):
        play(folder, trust_code=True)
    with pytest.raises(InputError, match=r"Give it with --set env_config\.api_key="):
        dry_run(folder, out=tmp_path / "again", trust_code=True)
    assert len(play(folder, trust_code=True, overrides={"env_config.api_key": "sk-123456"})) == 10
    (again,) = dry_run(folder, out=tmp_path / "again", trust_code=True, overrides=given)
    assert again.config.env_definition["env_config"] == {"api_key": "sk-123456"}
