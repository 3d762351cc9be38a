"""The kernels' cache."""

import json
import os
import subprocess
import sys

import pytest

WITHOUT_RAY = """
import json
import numpy as np
from rllib_novelty.algorithms.ppo import PpoLearner
from rllib_novelty.models.actors import Actors
from rllib_novelty.planning.experiment import trial_config
from rllib_novelty.sampling.sampler import Sampler, join

from rllib_novelty.fast import switch

switch.install()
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
