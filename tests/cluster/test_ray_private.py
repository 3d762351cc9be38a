"""Ray's private names: they stand in one module, and Ray still has them."""

import ast
import os
import re
import subprocess
import sys

import pytest
import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.tune import register_env

from cases import ROOT
from rllib_novelty.cluster import ray_private

# Private names that are not Ray's: those of Python's library, torch, overcooked-ai, smacv2 and numba's extensions.
# RLlib documents `_forward`.
NOT_RAYS = re.compile(
    r"_(asdict|fields|make|replace|exit|run_exitfuncs|forward|version|check_valid_state|cooking_tick|getvalue)$"
    r"|_(forward|forward_pre|backward)_hooks$"
)


def defined_in(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    stored = [node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
    own = {node.attr for node in stored if ast.unparse(node.value) == "self"}
    return own | {node.name for node in nodes if isinstance(node, ast.FunctionDef)}


def private_names(path):
    nodes, own = list(ast.walk(ast.parse(path.read_text()))), defined_in(path)
    if path.parent.name in ("algorithms", "fast"):  # which use what the learners inherit, and import no Ray
        own = own.union(*map(defined_in, ROOT.glob("rllib_novelty/algorithms/*.py")))
    if path.name == "soap.py":  # likewise for Adam
        own |= defined_in(path.with_name("adam.py"))
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom) and re.search(
            r"\bray\b.*[. ]_|unittest", ast.unparse(node)
        ):
            yield ast.unparse(node)
        is_private = isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr)
        if is_private and node.attr not in own and not NOT_RAYS.match(node.attr):
            yield ast.unparse(node)


def test_rays_private_names_stand_in_one_module_and_work(local_ray, build):
    users = {
        path.name: names for path in (ROOT / "rllib_novelty").rglob("*.py") if (names := list(private_names(path)))
    }
    assert list(users) == ["ray_private.py"], users
    assert not [path for path in (ROOT / "envs").rglob("*.py") if "unittest" in path.read_text()]

    assert ray_private.was_started_here() and ray_private.reported_node_groups() == []
    with ray_private.loopback_only():
        assert ray._private.services.get_node_ip_address() == "127.0.0.1"
    with ray_private.without_counting_loggers():
        assert not ray.tune.tune.air_usage.tag_callbacks([ray.tune.Callback()])
    assert ray.tune.tune.air_usage.tag_callbacks.__name__ == "tag_callbacks"
    register_env("five", lambda config: 5)
    assert ray_private.env_creator("five")({}) == 5 and ray_private.env_creator("six") is None

    algorithm = build()
    ray_private.set_iteration(algorithm, 7)
    assert algorithm.train()["training_iteration"] == 8
    learner = (
        PPOConfig().environment("CartPole-v1").env_runners(num_env_runners=0).build_algo().learner_group._learner
    )
    assert ray_private.learner_pipeline(learner).connectors
    assert [ray_private.is_component_wanted(learner, "a", names, None) for names in (None, ["b"])] == [True, False]


@pytest.mark.cluster
def test_a_ray_of_our_own_has_only_the_cores_that_the_process_may_use(monkeypatch):
    monkeypatch.delenv("RAY_OVERRIDE_RESOURCES", raising=False)
    script = (
        "import ray; from rllib_novelty.cluster.connection import connected\n"
        "with connected('local'): print(ray.cluster_resources()['CPU'])"
    )
    bound = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), sys.executable, "-c", script]
    assert subprocess.check_output(bound, text=True).split()[-1] == "1.0"
