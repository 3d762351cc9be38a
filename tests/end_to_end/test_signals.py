"""The command, stopped in every way and started again."""

import os
import shutil
import signal
import subprocess
import sys
from functools import partial

import pytest
from ruamel.yaml import YAML

from cases import DATA, SMALL
from processes import BIN, alive, assert_as_unbroken, descendants, last_state, rows_in, started, wait_for
from rllib_novelty import read_run

pytestmark = pytest.mark.cluster

# The command, with a SIGKILL after half of its third checkpoint has been written.
DIES_IN_A_SAVE = """
import os, signal
from rllib_novelty.cli import app
from rllib_novelty.runs import writer as trial_folder

saves, replace = [], trial_folder.replace

def dying(path, content):
    saves.extend([path] * (path.suffix == ".safetensors"))
    if len(saves) == 3:
        def half_written(descriptor):
            os.ftruncate(descriptor, len(content) // 2)
            os.kill(os.getpid(), signal.SIGKILL)
        os.fsync = half_written
    replace(path, content)

trial_folder.replace = dying
app()
"""


def test_ctrl_c_and_sigkill_end_in_the_unbroken_run(tmp_path):
    YAML().dump(SMALL | {"steps": 150_000}, tmp_path / "study.yaml")
    arguments, log = ["train", "study.yaml", "--out", "relative"], tmp_path / "log"
    command, folder = [BIN / "rllib-novelty", *arguments], tmp_path / "relative/scheme=hybrid,seed=0"

    with started([*command, "--checkpoint-seconds", "1"], log, cwd=tmp_path) as process:
        wait_for(lambda: rows_in(folder))
        family = descendants(process.pid)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 130
    assert "run the same command again" in log.read_text() and "Traceback" not in log.read_text()
    assert read_run(folder).status == "interrupted" and last_state(folder)["batches"] == rows_in(folder)
    wait_for(lambda: not any(map(alive, family)), 10)

    dying = [sys.executable, "-c", DIES_IN_A_SAVE, *arguments, "--checkpoint-seconds", "0"]
    with started(dying, log, cwd=tmp_path) as process:
        wait_for(lambda: read_run(folder).status == "running")
        second = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert second.returncode == 2 and "another `train` is writing" in second.stderr
        family = descendants(process.pid)
        assert process.wait(120) == -signal.SIGKILL
    assert (folder / ".partial").exists() and last_state(folder)["batches"] < rows_in(folder)

    last = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "hybrid" in last.stdout and f"tensorboard --logdir {folder.parent}" in last.stdout
    assert all(line.startswith(("Trials to run", folder.name)) for line in last.stderr.splitlines()), last.stderr
    assert_as_unbroken(folder)
    wait_for(lambda: not any(map(alive, family)), 90)  # the killed command's


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM], ids=["SIGHUP", "SIGTERM"])
def test_a_signal_to_the_whole_group_saves_first_and_does_not_wait_for_ray(tmp_path, number):
    YAML().dump(SMALL | {"steps": 1e9}, tmp_path / "study.yaml")
    folder, log = tmp_path / "runs/study/scheme=hybrid,seed=0", tmp_path / "log"
    heeding = partial(signal.signal, number, signal.SIG_DFL)  # even where the tests run under `nohup`
    with started([BIN / "rllib-novelty", "train", "study.yaml"], log, cwd=tmp_path, preexec_fn=heeding) as process:
        wait_for(lambda: rows_in(folder))
        family = descendants(process.pid)
        os.killpg(process.pid, number)
        assert process.wait(40) == 130, log.read_text()  # Ray's own wait for its lost processes is a minute
    assert read_run(folder).status == "interrupted" and last_state(folder)["batches"] == rows_in(folder)
    assert "Every trial is saved" in log.read_text() and "Traceback" not in log.read_text(), log.read_text()
    wait_for(lambda: not any(map(alive, family)), 20)


def test_a_reader_that_leaves_costs_neither_the_report_nor_the_exit_code(tmp_path):
    out = shutil.copytree(DATA / "stored/format-1-grid", tmp_path / "out")
    reading, writing = os.pipe()
    os.close(reading)
    command = [BIN / "rllib-novelty", "train", out / "config.yaml", "--out", out]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 0 and "Error" not in done.stderr and (out / "report/report.html").stat().st_size
