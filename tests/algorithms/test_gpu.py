"""Every learner on a pretend GPU, and on a real one where there is one."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
import tree

import own_learners
import team_code
from cases import ROOT, figures
from novelty_envs.global_seeds import seeded_globals
from pretend_gpu import DEVICE, Elsewhere, PretendGpu
from rllib_novelty import InputError
from rllib_novelty.algorithms import learner
from rllib_novelty.models import device
from rllib_novelty.runs.checkpoint import pack, unpack

pytestmark = pytest.mark.filterwarnings("ignore:.*copying from a non-meta parameter")  # the pretend device is meta
TINY = {
    "ppo.num_envs": 2,
    "ppo.rollout_length": 6,
    "env_config.max_steps": 5,
    "evaluation": {"every": 24, "episodes": 1},
}
BATTLE, GRU = {"env": "smac-sim/3m", "env_config.reward": "shaped"}, {"ppo.recurrent": True}
PQN = BATTLE | {"learner": "pqn", "pqn.minibatches": 2, "pqn.epochs": 1}
REPLAY = {"replay.batch_episodes": 2, "replay.episodes_per_update": 1}
CASES = {
    "PPO": {"sharing": "mace", "ppo.minibatches": 2, "novelty.team": f"{team_code.__file__}:Watcher"},
    "robust MAPPO with a GRU": BATTLE
    | GRU
    | {"recipe": "robust", "ppo.critic": "state", "ppo.share_weights": True},
    "a user's network and loss": {
        "model.network": f"{ROOT}/examples/own_network.py:build",
        "ppo.extra_loss": f"{ROOT}/examples/diversity_loss.py:diversity",
        "ppo.normalise_values": True,
    },
    "independent Q with a GRU": PQN | GRU | {"pqn.mixer": "none"},
    "VDN": PQN,
    "HAPPO": BATTLE | {"learner": "happo"},
    "QMIX with replay": BATTLE | REPLAY | {"learner": "replay"},
    "QPLEX": BATTLE | REPLAY | {"learner": "replay", "replay.mixer": "qplex", "replay.buffer": "prioritised"},
    "CDS": BATTLE | REPLAY | {"recipe": "cds"},
    "MAVEN": BATTLE | REPLAY | {"recipe": "maven"},
    "a user's learner": BATTLE | {"learner": f"{own_learners.__file__}:OnPpo", "model.latent_size": 2},
    "QMIX": PQN | {"pqn.mixer": "qmix", "ppo.share_weights": True},
}


def weights(algorithm):
    return np.concatenate([array.ravel() for array in tree.flatten(algorithm.get_weights())])


needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("is_real", [False, pytest.param(True, marks=needs_cuda)], ids=["pretend", "CUDA"])
@pytest.mark.parametrize("case", CASES)
def test_it_trains_and_resumes_there_and_agrees_with_the_cpu(build, monkeypatch, case, is_real):
    on_the_cpu = build(**TINY | CASES[case])
    if not is_real:
        monkeypatch.setattr(learner, "learning_device", lambda num_gpus: DEVICE)
    with nullcontext() if is_real else PretendGpu():
        algorithm = build(**TINY | CASES[case], num_gpus=1)
        assert not any(parameter.is_cpu for parameter in algorithm.learner.modules.parameters())
        figures(algorithm, 1)
        saved, start, results = pack(algorithm.get_state()), weights(algorithm), []
        for _ in range(2):
            algorithm.set_state(unpack(saved))
            figures(algorithm, 1)
            results.append(weights(algorithm))
    on_the_cpu.set_state(unpack(saved))
    figures(on_the_cpu, 1)
    np.testing.assert_equal(*results)
    assert np.abs(weights(on_the_cpu) - results[0]).mean() < 0.05 * np.abs(start - results[0]).mean()


def test_what_a_learner_has_saved_comes_back_where_it_was(build, monkeypatch):
    monkeypatch.setattr(learner, "learning_device", lambda num_gpus: DEVICE)
    with PretendGpu():
        own = build(**TINY, num_gpus=1).learner
        own.saved = {"there": torch.ones(2).to(DEVICE), "here": torch.ones(2)}
        own.set_state(unpack(pack(own.get_state())))
    assert isinstance(own.saved["there"], Elsewhere) and own.saved["here"].is_cpu


@needs_cuda
def test_cudas_generator_follows_the_seed_and_is_left_as_it_was():
    def drawn(seed):
        with seeded_globals(seed):
            return torch.rand(1, device=cuda).item()

    cuda = device.learning_device(1)
    before = torch.cuda.get_rng_state()
    assert drawn(1) == drawn(1) != drawn(2) and torch.equal(before, torch.cuda.get_rng_state())


def test_the_pretence_refuses_what_cuda_refuses():
    with PretendGpu():
        there = torch.ones(2).to(DEVICE)
        for fault in (there.numpy, lambda: there + torch.ones(2)):
            with pytest.raises((TypeError, RuntimeError)):
                fault()


def test_without_cuda_it_is_refused_in_a_sentence(build, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="num_gpus: torch"):
        build(num_gpus=1)


def test_on_a_gpu_torch_is_told_to_be_deterministic(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "init", lambda: None)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    try:
        assert device.learning_device(1).type == "cuda" and torch.are_deterministic_algorithms_enabled()
    finally:
        torch.use_deterministic_algorithms(False)


def test_a_users_recurrent_layer_stays_in_the_mode_in_which_cudnn_gives_gradients(build, tmp_path):
    (tmp_path / "net.py").write_text(
        "from torch import nn\n"
        "class Net(nn.Module):\n"
        "    def __init__(self, shape, outputs):\n"
        "        super().__init__()\n"
        "        self.gru, self.drop = nn.GRU(1, outputs, 2, batch_first=True, dropout=0.5), nn.Dropout()\n"
        "    def forward(self, rows):\n"
        "        return self.drop(self.gru(rows[..., None])[0][:, -1])\n"
    )
    actor = build(**{"model.network": f"{tmp_path}/net.py:Net"}).get_module().eval().networks.actor
    rows = torch.rand(3, 15)
    assert actor.module.gru.training and torch.equal(actor(rows), actor(rows))
