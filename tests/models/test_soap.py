"""SOAP, against a plain twin in NumPy, and on a problem that Adam is slow on."""

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector

from cases import assert_same_state, figures
from rllib_novelty.models.adam import Adam
from rllib_novelty.models.soap import Soap
from rllib_novelty.runs.checkpoint import pack, unpack

DENSE = {"env": "mpe/simple_spread", "recipe": "robust"}


def started(layer, factor=1.0, max_norm=np.inf):
    (optimiser := Soap(layer, 1e-5, max_norm)).start(factor)
    return optimiser


@pytest.mark.parametrize("columns", [4, 300])
def test_it_equals_a_plain_twin(columns):
    """The gradients have full rank, so that the bases are unique but for signs. A side of 300 keeps its axes."""
    rng, layer = np.random.default_rng(0), torch.nn.Linear(columns, 4, bias=False)
    optimiser, weights = started(layer, factor=2.0, max_norm=3.0), layer.weight.detach().numpy().astype(float)
    mean = square = rows = others = 0
    for step in range(1, 46):
        gradient = rng.normal(size=weights.shape)
        layer.weight.grad = torch.tensor(gradient, dtype=torch.float32)
        assert optimiser.step(0.01) == pytest.approx(np.linalg.norm(gradient), rel=1e-5)
        gradient *= min(3 / np.linalg.norm(gradient), 1)
        rows, others = rows + gradient @ gradient.T, others + gradient.T @ gradient
        if step in (1, 21, 41):
            left, right = np.linalg.eigh(rows)[1], np.linalg.eigh(others)[1] if columns == 4 else np.eye(columns)
            rows, others = 0.99**20 * rows, 0.99**20 * others
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * (left.T @ gradient @ right) ** 2
        scaled = left.T @ mean @ right / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-5)
        weights -= 0.02 * left @ scaled @ right.T
    np.testing.assert_allclose(layer.weight.detach(), weights, atol=2e-3)


def test_it_fits_correlated_inputs_sooner_than_adam():
    def error(make):
        torch.manual_seed(0)
        inputs = torch.randn(256, 1) + 0.03 * torch.randn(256, 16)
        layer, targets = torch.nn.Linear(16, 8, bias=False), inputs @ torch.randn(16, 8)
        optimiser = make(layer)
        for _ in range(300):
            (loss := (layer(inputs) - targets).square().mean()).backward()
            optimiser.step(0.02)
        return loss.item()

    assert error(started) < error(lambda layer: Adam(layer.parameters(), 0.0)) / 10


def test_it_is_adam_until_wins_are_common(build):
    def rows(keys, optimiser):
        return figures(build(**keys, **{"ppo.optimiser": optimiser}), 2)[-1]["agent_0/entropy"]

    assert rows({"recipe": "robust"}, "soap") == rows({"recipe": "robust"}, "adam")
    assert rows(DENSE, "soap") != rows(DENSE, "adam")


@pytest.mark.parametrize("keys", [{}, {"ppo.recurrent": True, "model.memory": "gru"}], ids=str)
def test_a_run_resumes_exactly(build, keys):
    unbroken, resumed = build(**DENSE, **keys), build(**DENSE, **keys)
    figures(unbroken, 1)
    assert "soap" in unbroken.learner.optimizers["agent_0_actor"].get_state()
    resumed.set_state(unpack(pack(unbroken.get_state())))
    np.testing.assert_equal(figures(resumed, 1), figures(unbroken, 1))
    assert_same_state(resumed.get_state(), unbroken.get_state())


def test_a_policy_that_is_almost_deterministic_comes_to_rest(build, monkeypatch):
    def last_move():
        size = {"ppo.num_envs": 16, "ppo.rollout_length": 20}
        algorithm = build(env="odd_envs:PaysForOnes", env_config={"pay": 1}, recipe="robust", **size)
        assert figures(algorithm, 20)[-1]["return_mean"] > 4.8
        before = parameters_to_vector(algorithm.learner.module_of(0).actor.parameters()).clone()
        figures(algorithm, 1)
        return (parameters_to_vector(algorithm.learner.module_of(0).actor.parameters()) - before).norm()

    shrunk = last_move()
    monkeypatch.setattr("rllib_novelty.algorithms.ppo.SMALL_ENTROPY", 1e-30)
    assert shrunk < last_move() / 10
