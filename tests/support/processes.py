"""Starting commands, watching them, and comparing what they leave with an unbroken run."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from cases import assert_same_state, figures
from rllib_novelty import read_run
from rllib_novelty.rllib.algorithm import NoveltyAlgorithm
from rllib_novelty.runs.checkpoint import unpack

BIN = Path(sys.executable).parent


def in_namespaces(script, *arguments, log, seconds=400):
    """Runs one of tests/cluster/scripts as root of a machine of its own: no network, no other process, a new /tmp.

    Ray's launcher calls `ray stop`, which ends every Ray that it can see. All that the script starts ends with it.
    """
    command = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if not shutil.which("ip") or subprocess.run([*command, "true"], capture_output=True).returncode:
        pytest.skip("needs `ip`, and leave to make user namespaces")
    tests = Path(__file__).parent
    env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    env |= {
        "PATH": f"{BIN}{os.pathsep}{env['PATH']}",
        "PYTHONPATH": os.pathsep.join([str(tests), *filter(None, [env.get("PYTHONPATH")])]),
    }
    with started(
        [*command, sys.executable, tests.parent / "cluster/scripts" / script, *arguments], log, env=env
    ) as process:
        assert process.wait(seconds) == 0, log.read_text()[-6000:]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return result


def descendants(pid, title=""):
    found = []
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found += [process] * " ".join(process.cmdline()).startswith(title)
    return found


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def kill_tree(process):
    for member in descendants(process.pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()
    process.kill()
    process.wait()


@contextlib.contextmanager
def started(command, log, **options):
    with log.open("w") as file:
        process = subprocess.Popen(map(str, command), stdout=file, stderr=file, start_new_session=True, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            kill_tree(process)


def rows_in(folder):
    return (
        max((folder / "metrics.csv").read_bytes().count(b"\n") - 1, 0) if (folder / "metrics.csv").exists() else 0
    )


def last_state(folder):
    return unpack(max(folder.glob("checkpoint-*.safetensors")).read_bytes())


def assert_as_unbroken(folder):
    run = read_run(folder)
    algorithm = (
        NoveltyAlgorithm.get_default_config()
        .for_trial(run.config.model_copy(update={"num_env_runners": 0}))
        .build_algo()
    )
    rows = figures(algorithm, -(-run.config.steps // run.config.batch_steps))
    assert run.status == "finished" and list(run.metrics) == list(rows[-1])
    is_extra = run.metrics.notna() & pd.DataFrame(rows).isna() & run.metrics.columns.str.startswith("evaluation/")
    unbroken = run.metrics.assign(seconds=0).mask(is_extra)  # it was also evaluated wherever it once ended
    np.testing.assert_allclose(unbroken, pd.DataFrame(rows), rtol=1e-6)
    assert_same_state(last_state(folder), algorithm.get_state())
    algorithm.stop()
