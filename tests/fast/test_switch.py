"""The fast path runs only in place of unedited code, and stands for nothing but that code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import tree

import snapshot
from cases import ROOT, figures, without_fast
from rllib_novelty import PpoLearner, fast
from rllib_novelty.algorithms import ppo
from rllib_novelty.fast import switch
from rllib_novelty.models.adam import Adam
from rllib_novelty.models.distributions import Categorical
from rllib_novelty.models.inputs import Encoding
from rllib_novelty.models.mlp import Mlp
from rllib_novelty.models.recurrent import Gru, MinGru
from rllib_novelty.models.relu import ReluNetwork

GRU, BATTLE = {"ppo.recurrent": True}, {"env": "smac-sim/3m", "env_config.reward": "shaped"}
SPREAD = {"env": "mpe/simple_spread", "env_config.continuous_actions": True}


@pytest.fixture(autouse=True)
def installed_again():
    yield
    switch.install()


def test_every_part_is_in_use():
    assert switch.install() == [], "the edit takes effect, but more slowly. fast/switch.py says what to do"
    assert fast.enabled == set(switch.PARTS)


@pytest.mark.parametrize(
    "case", ["GRU, robust", "mace, learned", "PPO, continuous, shared minimal GRU", "CDS, foraging"]
)
def test_the_reference_code_alone_gives_the_recorded_metrics(case):
    with without_fast("all"):
        snapshot.assert_as_recorded(case)
        assert not fast.enabled


def doubled(function):
    def edited(*arguments):
        return 2 * function(*arguments)

    return edited


def only_at_a_large_entropy_coefficient(ppo_loss):
    def edited(minibatch, values, clip):
        return ppo_loss(minibatch.replace(entropy_coefs=minibatch.entropy_coefs.clamp(max=0.2)), values, clip)

    return edited


def with_a_larger_step(move):
    return lambda adam, moving, max_norm, rate, epsilon: move(adam, moving, max_norm, 2 * rate, epsilon)


EDITS = {
    "the loss": (ppo, "ppo_loss", only_at_a_large_entropy_coefficient, {"ppo.entropy_coef": 0.5}),
    "a constant": (ppo, "HUBER_DELTA", lambda delta: 0.1, {}),
    "the network": (Mlp, "forward", doubled, {}),
    "its input": (Encoding, "__call__", doubled, {}),
    "the distribution": (Categorical, "masked", doubled, {}),
    "the GRU": (Gru, "read", doubled, GRU),
    "the minimal GRU": (MinGru, "read", doubled, GRU | {"model.memory": "mingru"}),
    "an estimator's network": (ReluNetwork, "forward", doubled, {"novelty.lifelong": "rnd"}),
    "Adam": (Adam, "move", with_a_larger_step, {}),
}


def weights_after_an_update(algorithm):
    algorithm.train()
    return np.concatenate(tree.flatten(algorithm.get_weights()), axis=None)


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_trains_as_it_does_without_the_fast_path_and_is_named(build, monkeypatch, caplog, edit):
    owner, name, change, settings = EDITS[edit]
    unedited = weights_after_an_update(build(**settings))
    with without_fast("all"):
        monkeypatch.setattr(owner, name, change(getattr(owner, name)))
        expected = weights_after_an_update(build(**settings))
    found = weights_after_an_update(build(**settings))
    monkeypatch.undo()
    assert np.abs(found - expected).mean() < 0.02 * np.abs(unedited - expected).mean()
    assert "has been edited" in caplog.text


def test_a_subclasss_loss_and_a_hook_on_a_network_take_effect(build):
    class Idle(PpoLearner):
        def loss(self, minibatch):
            return 0 * super().loss(minibatch)

    algorithm = build()
    algorithm.learner.__class__, before = Idle, np.concatenate(tree.flatten(algorithm.get_weights()), axis=None)
    np.testing.assert_array_equal(weights_after_an_update(algorithm), before)
    algorithm = build()
    algorithm.learner.module_of(0).actor.register_forward_hook(
        lambda _, rows, logits: logits + torch.eye(4)[0] * 20
    )
    row = figures(algorithm, 1)[0]
    assert row["agent_0/entropy"] < 0.01 < 1 < row["agent_1/entropy"]


@pytest.mark.slow
def test_an_edit_to_the_file_takes_effect_and_a_comment_costs_no_speed(tmp_path):
    shutil.copytree(ROOT / "rllib_novelty", tmp_path / "rllib_novelty")
    for file, old, new in (
        ("algorithms/ppo.py", "ratio.clamp(1 - clip, 1 + clip)", "ratio.clamp(1 - clip, 1 + 2 * clip)"),
        ("models/adam.py", "clipped = factor * gradient", "clipped = factor * gradient  # a remark"),
    ):
        path = tmp_path / "rllib_novelty" / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
    code = "from rllib_novelty.fast import switch; print(*switch.install())"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=os.environ, text=True)
    assert printed == "ppo_loss has been edited, so it runs in place of the faster `ppo_loss`\n"


def functions_run_by(work):
    """Ours, as (file, name). A comprehension or a local function counts as the function around it."""
    found = set()

    def note(frame, event, _):
        path = Path(frame.f_code.co_filename) if event == "call" and "novelty" in frame.f_code.co_filename else None
        if path and path.is_relative_to(ROOT) and path.relative_to(ROOT).parts[0] in ("rllib_novelty", "envs"):
            found.add((path.relative_to(ROOT).as_posix(), frame.f_code.co_qualname.partition(".<locals>")[0]))

    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(None)
    return found


@pytest.mark.parametrize(
    "settings",
    [
        BATTLE | {"model.standardise": True},
        BATTLE | GRU | {"learner": "pqn"},
        SPREAD | GRU | {"ppo.critic": "state", "ppo.share_weights": True},
        {"env": "mpe/simple_speaker_listener"},
    ],
    ids=str,
)
def test_all_that_the_fast_path_skips_is_watched_for_edits(build, settings):
    with without_fast("all"):
        reference = functions_run_by(build(**settings).train)
    skipped = {
        name for file, name in reference - functions_run_by(build(**settings).train) if "upgrade/" not in file
    }
    assert skipped and not skipped - {name for part in switch.PARTS.values() for name, _ in switch.functions(part)}


@pytest.mark.parametrize(("recipe", "most"), [("paper", 20), ("robust", 24)])
def test_one_ppo_update_runs_in_few_files(build, recipe, most):
    algorithm = build(**SPREAD, recipe=recipe)
    figures(algorithm, 2)
    batch = algorithm.connectors(algorithm.sample())
    files = {file for file, _ in functions_run_by(lambda: algorithm.learner.update(batch))}
    assert "rllib_novelty/fast/ppo.py" in files and len(files) <= most, sorted(files)
