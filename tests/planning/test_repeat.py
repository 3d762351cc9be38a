"""`train RUN_FOLDER`: a stored study once more, and what its folder gives away."""

import getpass
import re
import shutil
import socket
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from cases import DATA, ROOT, SMALL
from rllib_novelty import InputError, dry_run, read_run, train
from rllib_novelty.cli import app
from rllib_novelty.config.identity import identity_of
from stored_runs import store

SIZE = {"steps": 400, "ppo.num_envs": 8, "ppo.rollout_length": 25}
BONUS = """
from pathlib import Path

from parts.counting import FadingCount


class Mine(FadingCount):
    def __init__(self, setup):
        super().__init__(setup)
        Path(setup.config["table"]).read_text()
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A config whose map, code and data lie in folders with telling names, apart from the runs."""
    home = tmp_path / "home/ada-lovelace"
    (code := home / "secret-lab/code/parts").mkdir(parents=True)
    (data := home / "private-data").mkdir()
    shutil.copy(ROOT / "examples/own_bonus.py", code / "counting.py")
    (code.parent / "mine.py").write_text(BONUS)
    (data / "table.txt").write_text("1 2 3")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(home)
    options = {"table": str(data / "table.txt"), "topic": "/no-such-folder/left/wheel"}
    return SIZE | {
        "tasks": {"Small": {"env": shutil.copy(SMALL["env"], data)}, "Maze": {"env": "grid/maze"}},
        "variants": {
            "Mine": {"novelty.lifelong": f"{code.parent}/mine.py:Mine", "estimator_config": options},
            "None": {"scheme": "none"},
        },
    }


def moved_to_another_machine(folder, tmp_path, monkeypatch):
    copy = shutil.copytree(folder, tmp_path / "reviewer/downloads/study")
    shutil.copy(tmp_path / "home/ada-lovelace/private-data/table.txt", copy.parent)
    shutil.rmtree(tmp_path / "home")
    monkeypatch.setenv("HOME", str(tmp_path / "reviewer"))
    monkeypatch.chdir(copy.parent)
    return copy


def assert_anonymous(folder, tmp_path):
    names = "ada-lovelace", "secret-lab", "private-data", "reviewer", tmp_path.name, str(ROOT)
    whole_words = re.compile(rf"\b({re.escape(socket.gethostname())}|/{re.escape(getpass.getuser())})\b")
    for path in folder.rglob("*"):
        content = str(path.relative_to(folder)) + (path.read_bytes().decode("latin-1") if path.is_file() else "")
        assert not [name for name in names if name in content], path
        assert path.suffix not in (".json", ".csv") or not whole_words.search(content), path


def test_it_is_the_same_trials_from_the_folder_alone_which_names_no_place(study, tmp_path, monkeypatch):
    wanted = {trial.name: identity_of(trial.config).hash for trial in dry_run(study)}
    store(out := Path("runs/mine").resolve(), study, successes=(0, 0))
    assert_anonymous(out, tmp_path)
    folder = moved_to_another_machine(out, tmp_path, monkeypatch)

    with pytest.raises(InputError, match=r"runs the Python code of mine\.py:Mine.*--trust-code"):
        dry_run(folder, out="again")
    trials = dry_run(folder, out="again", trust_code=True)
    assert {trial.name: identity_of(trial.config).hash for trial in trials} == wanted
    assert [(trial.points[0].task, trial.points[0].variant) for trial in trials][:2] == [
        ("Small", "Mine"),
        ("Small", "None"),
    ]
    assert trials[0].config.estimator_config["topic"] == "/no-such-folder/left/wheel"

    (one,) = dry_run(folder / trials[1].name, out="again", overrides={"steps": 800})
    assert (one.name, one.config.steps) == (trials[1].name, 800)
    assert len(dry_run(folder, out="again", tasks=["Maze"], trust_code=True)) == 2

    Path("table.txt").write_text("4 5 6")
    with pytest.raises(InputError, match=r"reads table\.txt, by its estimator_config\.table"):
        dry_run(folder, out="again", trust_code=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a new --out"),
        (["--out", "study"], "apart from the study"),
        (["--out", "study/inside"], "apart from the study"),
        (["--out", "other"], "is of another study"),
        (["--out", "new", "--grid", "seed=1,2"], "no --grid"),
        (["--out", "new", "--set", "ppo.lr=0.1"], "repeated as it was"),
        (["--out", "new", "--task", "Mine"], "no task called 'Mine'"),
        (["--out", "new", "--jobs", "0"], "--jobs: expected a whole number"),
    ],
)
def test_what_is_refused_leaves_no_folder(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    store(tmp_path / "study")
    store(tmp_path / "other", grid={"seed": [5, 6]})
    result = CliRunner().invoke(app, ["train", "study", *arguments])
    assert result.exit_code == 2 and message in result.output
    assert not Path("new").exists() and not Path("study/inside").exists()


def test_a_preset_goes_on_in_a_folder_of_its_own_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store(tmp_path / "quickstart", "quickstart", successes=())
    assert {trial.state for trial in dry_run("quickstart", out="quickstart")} == {"resume"}


@pytest.mark.parametrize("name", ["format-1-grid", "format-2-variants", "format-3-tasks"])
def test_a_study_of_an_earlier_release_keeps_its_settings(tmp_path, name):
    trials = dry_run(DATA / "stored" / name, out=tmp_path, trust_code=True)
    assert trials and {trial.state for trial in trials} == {"new"}
    for trial in trials:
        assert trial.config.settings() == read_run(DATA / "stored" / name / trial.name).config.settings()
        assert trial.record().defaults_of < 4


def test_a_repeated_study_has_the_same_numbers_and_runs_one_trial_at_a_time(
    local_ray, study, tmp_path, monkeypatch
):
    first = train(study, tasks=["Small"], out="runs/mine", progress=False)
    expected, table = first.curves().drop(columns="seconds"), first.table()
    folder = moved_to_another_machine(Path(first.out), tmp_path, monkeypatch)
    again = train(folder, out="again", trust_code=True, progress=False, jobs=1)
    pd.testing.assert_frame_equal(again.curves().drop(columns="seconds"), expected)
    pd.testing.assert_frame_equal(again.table(), table)
    assert_anonymous(Path(again.out), tmp_path)
    assert {trial.state for trial in dry_run(folder, out="again", trust_code=True)} == {"finished"}

    # The name of a trial's events file has the time at which it began, and its record was last written as it ended.
    (_, ended), (began, _) = sorted(
        (int(next(run.folder.glob("events.*")).suffix[1:]), (run.folder / "run.json").stat().st_mtime_ns)
        for run in again.runs
    )
    assert ended < began
