"""Ray's autoscaler and launcher, the cluster files, and what can be placed."""

import inspect
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from ray.autoscaler._private import commands
from ray.autoscaler._private.aws import config as aws_config
from ray.autoscaler._private.command_runner import DockerCommandRunner
from ray.autoscaler._private.util import prepare_config, validate_config

from cases import DATA, ROOT, SMALL
from processes import assert_as_unbroken, in_namespaces
from rllib_novelty import InputError, read_run
from rllib_novelty.cluster import placement
from rllib_novelty.cluster.placement import NodeKind
from rllib_novelty.planning.experiment import trial_config

pytestmark = pytest.mark.cluster


def prepared(name):
    config = prepare_config(yaml.safe_load((ROOT / name).read_text()))
    validate_config(config)
    return config


def docker_run_line(config):
    """As `ray up` sends it to a new head. Only the SSH connection is a stand-in."""
    token_file, _ = commands._add_auth_token_file_mount(config, False)
    sent = []

    def run(command, *args, **kwargs):
        sent.append(command)
        return b'["HOME=/home/ray"]' if ".Config.Env" in command else b"docker MemAvailable: 1000 kB"

    runner = DockerCommandRunner.__new__(DockerCommandRunner)
    runner.ssh_command_runner = SimpleNamespace(run=run, ssh_user="ubuntu", cluster_name=config["cluster_name"])
    runner.docker_config, runner.container_name, runner.docker_cmd = config["docker"], "ray", "docker"
    runner.initialized, runner.home_dir = False, "/home/ray"
    runner.run_init(as_head=True, file_mounts=config["file_mounts"], sync_run_yet=True)
    token_file.close()
    return next(command for command in sent if "docker run " in command)


def test_docker_is_asked_for_no_mount_twice():
    def targets(config):
        return sorted(re.findall(r"-v \S+?:(\S+)", docker_run_line(config)))

    assert targets(prepared("cluster.yaml")) == ["/home/ray/.ray/auth_token", "/home/ray/wheels"]
    control = prepared("cluster.yaml")
    control["file_mounts"]["/home/ray/.ray/auth_token"] = "~/.ray/auth_token"
    assert targets(control).count("/home/ray/.ray/auth_token") == 2


def test_only_the_gpu_nodes_install_cuda_and_none_takes_rays_old_image():
    config = prepared("cluster.yaml")
    for name, kind in config["available_node_types"].items():
        (torch,) = [
            line for line in kind.get("worker_setup_commands", config["worker_setup_commands"]) if "torch" in line
        ]
        assert torch.endswith("/whl/cpu") == (name != "gpu") and kind["node_config"]["ImageId"].startswith("ami-")


def test_a_worker_needs_no_right_that_rays_role_for_the_head_lacks():
    """That role has all of EC2 and S3. It can neither read a parameter of SSM nor pass a role on."""
    assert re.findall(r"aws:policy/(\w+)", inspect.getsource(aws_config._configure_iam_role)) == [
        "AmazonEC2FullAccess",
        "AmazonS3FullAccess",
    ]
    for kind in prepared("cluster.yaml")["available_node_types"].values():
        assert not re.search("resolve:|IamInstanceProfile|KmsKeyId", json.dumps(kind["node_config"]))


def test_a_grid_finishes_on_a_cluster_that_grows_from_zero_though_nodes_are_killed_and_drained(tmp_path):
    (tmp_path / "work").mkdir()
    shutil.copy(DATA / "small.yaml", tmp_path / "work")
    study = SMALL | {"env": "small.yaml", "steps": 100_000, "grid_search": {"seed": [0, 1]}}
    (tmp_path / "work/study.yaml").write_text(yaml.safe_dump(study))
    in_namespaces("autoscaled.py", tmp_path, log=tmp_path / "log")

    facts, printed = json.loads((tmp_path / "facts.json").read_text()), (tmp_path / "job").read_text()
    assert (facts["cpus at first"], facts["exit code"], facts["gpus before"], facts["gpus after"]) == (0, 0, 0, 1)
    assert "needs 6 CPUs" in facts["refusal"] and "can get 5" in facts["refusal"]
    assert len(facts["deaths"]) == 2 and "spot notice" in facts["deaths"]
    assert "Trials waiting for a node with room: 2." in printed
    for seed in (0, 1):
        assert re.search(rf"seed={seed} lost a process, and resumes from step [1-9]", printed)
        assert_as_unbroken(tmp_path / f"out/seed={seed}")


@pytest.mark.skipif(not (Path("/usr/sbin/sshd").exists() and shutil.which("rsync")), reason="needs sshd and rsync")
def test_ray_up_submit_and_down_run_a_study_over_ssh(tmp_path):
    in_namespaces("lab.py", tmp_path, log=tmp_path / "log")
    table, log = (tmp_path / "laptop/submitted").read_text(), (tmp_path / "log").read_text()
    assert re.search(r"scheme +seeds +finished.*\s+lifelong +1 +1 .*\s+hybrid +1 +1 ", table), table
    assert "raylets while up: 2" in log and "raylets after down: 0" in log
    folders = (tmp_path / "laptop/runs/pass").glob("scheme=*")
    assert [read_run(folder).status for folder in folders] == ["finished"] * 2


HEAD, FOUR_CORES, WITH_GPU = NodeKind({"CPU": 0}, 1), {"CPU": 4}, {"CPU": 4, "GPU": 1}


@pytest.mark.parametrize(
    ("settings", "nodes", "refusal"),
    [
        ({"num_env_runners": 7}, [HEAD, NodeKind(FOUR_CORES, 2)], None),
        ({"num_env_runners": 8}, [HEAD, NodeKind(FOUR_CORES, 2)], "needs 9 CPUs.* can get 8"),
        ({"num_env_runners": 99}, [HEAD, NodeKind(FOUR_CORES, -1)], None),
        ({"num_env_runners": 99, "num_gpus": 1}, None, None),  # nobody knows what may join
        ({"num_gpus": 1}, [HEAD, NodeKind(FOUR_CORES, 1), NodeKind(WITH_GPU, 1)], None),
        ({"num_gpus": 1}, [NodeKind(FOUR_CORES, 1), NodeKind(WITH_GPU, 0)], "no node with a GPU"),
    ],
)
def test_only_what_can_never_be_placed_is_refused(local_ray, settings, nodes, refusal):
    config = trial_config({"env": "grid/pass"} | settings)
    if refusal:
        with pytest.raises(InputError, match=refusal):
            placement.request(config, nodes)
    else:
        assert placement.request(config, nodes) == config.bundles


def test_starcraft_reserves_room_for_its_games_and_is_refused_where_there_is_none(local_ray):
    alone, spread = (trial_config({"env": "smac/3m", "num_env_runners": runners}) for runners in (0, 4))
    assert alone.bundles == [{"CPU": 10, "memory": 27e9}]  # with the four games of its evaluation
    assert spread.bundles == [{"CPU": 2, "memory": 3e9}] + [{"CPU": 3, "memory": 6e9}] * 4
    evaluated = trial_config({"env": "smac/3m", "num_env_runners": 8, "evaluation.every": 1e5})
    assert evaluated.bundles == [{"CPU": 2, "memory": 3e9}] * 9
    with pytest.raises(InputError, match="32 games need 10 CPUs and 27 GB"):
        placement.request(alone, [NodeKind({"CPU": 8, "memory": 16e9}, 1)])


def test_asha_stops_the_trial_without_a_bonus():
    output = subprocess.check_output([sys.executable, ROOT / "examples/own_tuner.py"], text=True)
    found = re.findall(r"coef (\d+): success of up to (\S+) in (\d+) steps", output)
    results = {int(coef): (float(success), int(steps)) for coef, success, steps in found}
    success, steps = results.pop(0)
    assert len(results) == 3 and success < 0.1
    assert any(others_success > 0.9 and others_steps > steps for others_success, others_steps in results.values())
