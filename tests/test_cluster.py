"""Two Ray nodes on loopback, cluster.yaml, and the examples."""

import os
import re
import shutil
import subprocess
import sys
import tempfile

import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from cases import DATA, ROOT, SMALL
from processes import BIN, assert_as_unbroken, descendants, free_port, kill_tree, rows_in, started, wait_for
from rllib_novelty import read_run


def test_cluster_yaml_passes_rays_validation():
    config = prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))
    validate_config(config)
    assert "~/.ray/auth_token" in config["file_mounts"].values()


def test_a_job_survives_the_loss_of_a_node_and_the_submit_script_needs_no_other_file(local_ray, tmp_path):
    port, dashboard = free_port(), free_port()
    env = os.environ | {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
        "RAY_USAGE_STATS_ENABLED": "0",
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
    }
    work, alone, out = tmp_path / "work", tmp_path / "alone", tmp_path / "out"
    work.mkdir()
    alone.mkdir()
    shutil.copy(DATA / "small.yaml", work)
    shutil.copy(ROOT / "examples/submit.py", alone)
    study = SMALL | {"env": "small.yaml", "steps": 120_000, "grid_search": {"seed": [0, 1]}}
    (work / "study.yaml").write_text(yaml.safe_dump(study))
    folders = [out / "seed=0", out / "seed=1"]

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short:  # socket paths have a length limit
        node = [BIN / "ray", "start", "--block", "--node-ip-address=127.0.0.1", "--num-cpus=1"]
        first = [*node, "--head", f"--port={port}", f"--dashboard-port={dashboard}", f"--temp-dir={short}"]
        first += [f"--dashboard-agent-listen-port={free_port()}", f"--ray-client-server-port={free_port()}"]
        second = [*node, f"--address=127.0.0.1:{port}", "--dashboard-agent-listen-port=0"]
        second += ["--min-worker-port=21000", "--max-worker-port=21999"]
        second += [f"--temp-dir={short}/2"]  # in one folder, each node would unpack the job over the other's copy
        job = [BIN / "ray", "job", "submit", f"--address=http://127.0.0.1:{dashboard}", "--working-dir", work, "--"]
        job += ["rllib-novelty", "train", "study.yaml", "--out", out, "--checkpoint-seconds", "0.5"]

        def is_up(name):
            return "Ray runtime started" in (tmp_path / name).read_text()

        with started(first, tmp_path / "head", env=env) as head:
            wait_for(lambda: is_up("head"))
            with started(second, tmp_path / "worker", env=env) as worker:
                wait_for(lambda: is_up("worker"))
                with started(job, tmp_path / "job", env=env) as submission:
                    wait_for(lambda: all(map(rows_in, folders)))
                    assert descendants(head.pid, "ray::Worker") and descendants(worker.pid, "ray::Worker")
                    kill_tree(worker)
                    assert submission.wait(240) == 0, (tmp_path / "job").read_text()
            assert "lost a process, and goes on" in (tmp_path / "job").read_text()

            script = [sys.executable, "submit.py", "--seeds", "1", "--steps", "4e4"]
            subprocess.run(
                script, cwd=alone, env=env | {"RAY_ADDRESS": f"127.0.0.1:{port}"}, check=True, timeout=180
            )
    assert [read_run(folder).status for folder in alone.glob("runs/pass/scheme=*")] == ["finished"] * 2
    for folder in folders:
        assert_as_unbroken(folder)


def test_asha_stops_the_trial_without_a_bonus():
    output = subprocess.check_output([sys.executable, ROOT / "examples/own_tuner.py"], text=True)
    results = {coef: rest for coef, *rest in re.findall(r"coef (\d+): success (\S+) after (\d+) steps", output)}
    assert len(results) == 4 and float(results["10"][0]) > 0.9
    assert float(results["0"][0]) < 0.1 and int(results["0"][1]) < int(results["10"][1])
