"""`export`: the files run in onnxruntime, in a process without our package, and act as `load_policy` does."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from gymnasium.spaces import flatten

from action_envs import Aiming
from cases import ROOT
from novelty_envs import parallel_env
from rllib_novelty import InputError, export, load_policy
from stored_runs import store_algorithm

pytestmark = pytest.mark.slow

# It gets each agent's observations and masks through some episodes, and gives the actions. It keeps the memory.
PLAYER = """
import json, pickle, sys
sys.modules.update(dict.fromkeys(["rllib_novelty", "novelty_envs", "torch"]))
import numpy as np, onnxruntime
episodes, actions = pickle.load(sys.stdin.buffer), []
agents = {own["agent"]: own for own in json.load(open("policies.json"))["agents"]}
sessions = {name: onnxruntime.InferenceSession(own["file"]) for name, own in agents.items()}
for episode in episodes:
    memories = {}
    for name, given in episode:
        inputs, outputs = agents[name]["inputs"], list(agents[name]["outputs"])
        if "memory" in inputs:
            given["memory"] = memories.get(name, np.zeros(inputs["memory"]["shape"][1:]))
        found = dict(zip(outputs, sessions[name].run(outputs, {key: np.float32([given[key]]) for key in inputs})))
        memories[name] = found.get("next_memory", [None])[0]
        actions.append(found["action"][0])
pickle.dump(actions, sys.stdout.buffer)
"""
REPLAY = {"replay.batch_episodes": 4, "ppo.rollout_length": 60}
CASES = {
    "sines": {"env": "grid/pass", "env_config.max_steps": 30},
    "masks and a minimal GRU": {"env": "smax/custom", "ppo.recurrent": True, "ppo.share_weights": True}
    | {"env_config": {"allies": ["marine", "zealot"], "enemies": ["stalker"]}},
    "a GRU, a last action and a latent": {"env": "Foraging-6x6-2p-2f-v3", "recipe": "maven"} | REPLAY,
    "unlike continuous agents": {"env": "mpe/simple_speaker_listener", "env_config.continuous_actions": True},
    "continuous with a memory": {"env": "vmas/navigation", "ppo.recurrent": True}
    | {"env_config": {"max_steps": 20, "n_agents": 2}},
    "every kind of action": {"env": f"{ROOT}/tests/support/action_envs.py:Aiming"},
}


def played(policy, env):
    """What each agent was given in two episodes, and all their greedy actions."""
    episodes, actions = [], []
    for seed in range(2):
        (seen, infos), steps = env.reset(seed=seed), []
        policy.reset()
        while env.agents:
            chosen = policy.act(seen, infos, greedy=True, agents=env.agents)
            for name in (name for name in env.agents if infos.get(name, {}).get("alive", True)):
                space, given = env.action_space(name), {"latent": policy._carried.latents[0].copy()}
                given["observation"] = flatten(env.observation_space(name), seen[name])
                given["action_mask"] = np.hstack(
                    infos.get(name, {}).get("action_mask", [1] * getattr(space, "n", 1))
                )
                steps.append((name, given))
                actions.append(chosen[name])
            seen, *_, infos = env.step(chosen)
        episodes.append(steps)
    return episodes, actions


@pytest.mark.parametrize("case", CASES)
def test_its_greedy_actions_are_the_policys_over_whole_episodes(build, tmp_path, case):
    settings = CASES[case] | ({} if "recipe" in CASES[case] else {"ppo.lr": 0.01})
    algorithm = build(**settings)
    folder = store_algorithm(tmp_path / "run", algorithm, 3)
    written = export(folder, tmp_path / "team", trust_code=False)
    assert [path.name for path in written] == [f"{name}.onnx" for name in algorithm.description.agents] + [
        "policies.json"
    ]
    assert not any(str(ROOT).encode() in path.read_bytes() for path in written)

    env = Aiming() if "Aiming" in settings["env"] else parallel_env(settings["env"], **algorithm.trial.env_config)
    episodes, expected = played(load_policy(folder), env)
    arguments = {"input": pickle.dumps(episodes), "cwd": tmp_path / "team", "stdout": subprocess.PIPE}
    found = pickle.loads(subprocess.run([sys.executable, "-c", PLAYER], check=True, **arguments).stdout)
    assert len(found) == len(expected) > 20 and len({np.asarray(action).tobytes() for action in expected}) > 1
    for ours, theirs in zip(expected, found, strict=True):
        assert np.shape(theirs) == np.shape(ours)
        np.testing.assert_allclose(theirs, ours, atol=1e-4, rtol=1e-4)
    described = json.loads(written[-1].read_text())["agents"][0]
    assert ("memory" in described["inputs"]) == algorithm.trial.common.recurrent


def test_it_overwrites_nothing(build, tmp_path):
    folder = store_algorithm(tmp_path / "run", build(), 1)
    with pytest.raises(InputError, match="is in the way"):
        export(folder, folder)
