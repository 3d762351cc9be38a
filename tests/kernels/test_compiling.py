"""The kernels' cache, and the product without them."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from cases import ROOT

WITHOUT_RAY = """
import json
import numpy as np
from rllib_novelty.learners.ppo.learner import PpoLearner
from rllib_novelty.policies.actors import Actors
from rllib_novelty.planning.experiment import trial_config
from rllib_novelty.sampling.sampler import Sampler, join

config = trial_config({"env": "grid/pass", "ppo.num_envs": 16})
env = config.task().describe()
sampler, learner = Sampler(config.task(), Actors(config, env), range(16), 300), PpoLearner(config, env)
batch = join([sampler.sample(np.random.default_rng(0).random((300, 2, 16)))])
learner.update(batch | {"env_steps": 0, "rewards": batch["log_probs"]})
print(json.dumps([array.tolist() for array in (batch["log_probs"], *learner.get_weights()["agent_0"].values())]))
"""


@pytest.mark.slow
def test_kernels_give_the_same_bits_just_compiled_and_from_the_cache(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (
        json.loads(subprocess.check_output([sys.executable, "-c", WITHOUT_RAY], env=env)) for _ in range(2)
    )
    assert list(tmp_path.rglob("*.nbc")) and fresh == cached


def test_kernels_compile_where_no_cache_can_be_written():
    from novelty_envs.compiling import compiled

    exec(compile("def double(x):\n    return 2 * x", "/nowhere/kernel.py", "exec"), space := {})
    assert compiled(space["double"])(4) == 8


@pytest.mark.slow
def test_without_the_folder_of_kernels_a_run_gives_the_recorded_figures(tmp_path):
    shutil.copytree(ROOT / "rllib_novelty", tmp_path / "rllib_novelty", ignore=shutil.ignore_patterns("kernels"))
    code = """
import sys, snapshot
for case in ("GRU, robust", "mace, learned"):
    snapshot.assert_as_recorded(case)
assert not [name for name in sys.modules if name.startswith("rllib_novelty.kernels")]
"""
    paths = os.pathsep.join([str(tmp_path), str(ROOT / "tests/support")])
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": paths}, cwd=tmp_path, check=True)
