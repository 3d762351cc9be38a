from types import SimpleNamespace

import numba
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cases import without_fast
from rllib_novelty.fast import layers as kernels
from rllib_novelty.fast import products, switch
from rllib_novelty.fast.blocks import BLOCK, VaryingBlocks
from rllib_novelty.fast.drawing import draw
from rllib_novelty.fast.mlp import CompiledMlp, forward
from rllib_novelty.fast.table import TableActing
from rllib_novelty.models.adam import Adam, RmsProp
from rllib_novelty.models.distributions import Categorical
from rllib_novelty.models.inputs import Encoding
from rllib_novelty.models.mlp import Mlp
from rllib_novelty.models.pairs import PairNetwork
from rllib_novelty.models.relu import ReluNetwork

ENCODING = Encoding(np.float32([2, 2, 2]), np.float32([-1, -1, -1]), np.array([0, 1]))


@pytest.fixture(autouse=True, scope="module")
def installed():
    switch.install()


def compiled_pass(mlp, inputs):
    return forward(mlp, CompiledMlp(mlp), VaryingBlocks(inputs, np.arange(len(inputs))))


def trained_looking(rng, hidden, outputs, layer_norm, depth=2):
    mlp = Mlp(ENCODING.size, hidden, outputs, head_gain=1, layer_norm=layer_norm, rng=rng, depth=depth)
    mlp.flat.data += torch.tensor(rng.normal(0, 0.2, mlp.flat.shape), dtype=torch.float32)
    return mlp


def test_the_input_is_scaled_and_has_sines_of_the_position():
    waves = [wave(np.pi * k * position) for position in (0.1, 0.7) for k in (1, 2, 4) for wave in (np.sin, np.cos)]
    np.testing.assert_allclose(ENCODING(np.array([[0.1, 0.7, 1]]))[0], [-0.8, 0.4, 1, *waves], atol=1e-6)


def test_weights_start_orthogonal_with_zero_biases():
    mlp = Mlp(15, 64, 4, head_gain=0.01, layer_norm=True, rng=np.random.default_rng(0))
    *layers, _ = CompiledMlp(mlp).split(mlp.flat.detach().numpy())
    for layer, gain in zip(layers, (5 / 3, 5 / 3, 0.01), strict=True):
        np.testing.assert_allclose(np.linalg.svd(layer[:, :-1], compute_uv=False), gain, 1e-5)
        assert not layer[:, -1].any()


def test_tanh_is_as_close_as_it_says():
    points, tanh = np.linspace(-30, 30, 6001, dtype=np.float32), numba.njit(lambda x: kernels.tanh(x))
    np.testing.assert_allclose([tanh(x) for x in points], np.tanh(points), atol=4e-6, rtol=0)
    assert np.isnan(tanh(np.float32("nan")))


@given(
    seed=st.integers(0, 10**6),
    rows=st.sampled_from([1, 5, 128, 129, 300]),
    hidden=st.sampled_from([7, 64]),
    outputs=st.sampled_from([1, 2, 5, 16, 37]),
    layer_norm=st.booleans(),
    depth=st.integers(1, 3),
)
def test_compiled_passes_equal_torch(seed, rows, hidden, outputs, layer_norm, depth):
    rng = np.random.default_rng(seed)
    mlp, observations = trained_looking(rng, hidden, outputs, layer_norm, depth), rng.random((rows, 3), np.float32)
    gradient, inputs = rng.standard_normal((rows, outputs), np.float32), ENCODING(observations)
    expected = mlp(torch.from_numpy(inputs))
    values = compiled_pass(mlp, inputs)
    values.backward(torch.from_numpy(gradient))
    (slope,) = torch.autograd.grad(expected, mlp.flat, torch.from_numpy(gradient))
    results = (values.detach().numpy(), mlp.flat.grad.numpy()), (expected.detach().numpy(), slope.numpy())
    for fast, plain in zip(*results, strict=True):
        np.testing.assert_allclose(fast, plain, atol=1e-4 * max(1, np.abs(plain).max()))


@pytest.mark.parametrize(("layer_norm", "depth"), [(True, 2), (False, 2), (True, 1), (True, 3)])
def test_the_policy_table_holds_the_actors_probabilities_once_for_each_observation(layer_norm, depth):
    rng = np.random.default_rng(0)
    actors = [trained_looking(rng, 64, 4, layer_norm, depth) for _ in range(2)]
    layout, env = (
        SimpleNamespace(encoding=ENCODING),
        SimpleNamespace(num_agents=2, row_size=3, mask_columns=slice(3, 3)),
    )
    policies = [SimpleNamespace(actor=actor, layout=layout, distribution=Categorical(4)) for actor in actors]
    tables = TableActing(SimpleNamespace(policies=policies), env, 600, None, 4)
    tables.begin_batch()
    seen, asked = (rng.integers(8, size=(6, 2, 100, 3)) / 8).astype(np.float32), rng.random((6, 2, 100)) < 0.8
    numbers = np.full(asked.shape, -1, np.int32)
    for step in zip(seen.view(np.uint32), asked, numbers, strict=True):
        tables.look_up(*step)
    assert (numbers[~asked] == -1).all()
    for agent, actor in enumerate(actors):
        observations, rows = seen[:, agent][asked[:, agent]], numbers[:, agent][asked[:, agent]]
        assert len(tables.end_batch(np.ones(1))[0][agent]) == len(np.unique(observations, axis=0))
        np.testing.assert_array_equal(tables.end_batch(np.ones(1))[0][agent][rows], observations)
        expected = actor(torch.from_numpy(ENCODING(observations))).softmax(1).detach()
        np.testing.assert_allclose(tables._tables[agent, rows], expected, atol=2e-5)


@given(seed=st.integers(0, 10**6), pairs=st.sampled_from([1, 128, 300]), outputs=st.sampled_from([1, 6]))
def test_the_pair_network_equals_one_that_runs_on_each_pair(seed, pairs, outputs):
    rng = np.random.default_rng(seed)
    head, (lefts, rights) = PairNetwork(8, outputs, rng), rng.integers(20, size=(2, pairs))
    head.last.bias.data += 1
    embeddings = torch.tensor(rng.standard_normal((20, 8), np.float32), requires_grad=True)
    plain = head.last(head.first(torch.cat([embeddings[lefts], embeddings[rights]], dim=1)).relu()).T
    gradient = torch.tensor(rng.standard_normal((outputs, pairs), np.float32))
    results = [
        (result, *torch.autograd.grad(result, [embeddings, *head.parameters()], gradient))
        for result in (head(embeddings, lefts, rights), plain)
    ]
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


@numba.njit
def twice_the_product(left, right, total):
    products.multiply(left, right, total)
    products.add_product(left, right, total)


@numba.njit
def add_dots(left, right, total, room):
    products.add_dots(left, right, total, room)


@given(seed=st.integers(0, 10**6), rows=st.integers(1, 9), inner=st.integers(1, 9), columns=st.integers(1, 140))
def test_the_products_equal_numpys_at_every_edge(seed, rows, inner, columns):
    rng, total = np.random.default_rng(seed), products.whole_tiles(rows, columns)
    assert total.ctypes.data % 64 == 0 and total.shape[1] % products.WIDTH == 0
    left, right = (rng.standard_normal(shape, np.float32) for shape in ((rows, inner), (inner, total.shape[1])))
    for laid_out in (left, np.asfortranarray(left)):
        twice_the_product(laid_out, right, total)
        np.testing.assert_allclose(total, 2 * left @ right, atol=1e-4)
    expected, (one, other) = total.copy(), (rng.standard_normal((n, BLOCK), np.float32) for n in (rows, columns))
    add_dots(one, other, total, products.room_to_turn(columns))
    np.testing.assert_allclose(total[:, :columns], expected[:, :columns] + one @ other.T, atol=1e-4)


@given(seed=st.integers(0, 10**6), rows=st.sampled_from([1, 128, 300]), depth=st.sampled_from([1, 2, 4]))
def test_the_compiled_relu_network_equals_torch(seed, rows, depth):
    rng = np.random.default_rng(seed)
    network = ReluNetwork(5, depth, 3, rng)
    network.flat.data += torch.tensor(rng.normal(0, 0.05, network.flat.shape), dtype=torch.float32)
    inputs, gradient = (torch.tensor(rng.standard_normal((rows, size), np.float32)) for size in (5, 3))
    with without_fast("relu"):
        plain = network(inputs)
    results = [
        (result, *torch.autograd.grad(result, network.flat, gradient)) for result in (network(inputs), plain)
    ]
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


def test_actions_are_drawn_in_proportion():
    actions = np.empty((1, 1001), np.int32)
    uniforms = np.append(np.arange(0.0005, 1, 0.001), 1 - 1e-12)
    draw(
        np.float32([[[0.1, 0, 0.6, 0.29999, 0]]]),
        np.zeros_like(actions),
        uniforms[None],
        actions,
        chances := np.empty((1, 1001), np.float32),
    )
    np.testing.assert_allclose(chances, np.array([0.1, 0, 0.6, 0.29999])[actions], 1e-6)
    assert np.bincount(actions[0], minlength=5).tolist() == [100, 0, 600, 301, 0]


@pytest.mark.parametrize("switched_off", ["nothing", "adam"])
@pytest.mark.parametrize(("kind", "torchs"), [(Adam, torch.optim.Adam), (RmsProp, torch.optim.RMSprop)])
def test_an_optimiser_equals_torchs_with_clipping(kind, torchs, switched_off):
    torch.manual_seed(0)
    ours = [torch.randn(3, 4, requires_grad=True), torch.randn(5, requires_grad=True)]
    theirs = [weights.detach().clone().requires_grad_() for weights in ours]
    fast, plain = kind(ours, 0.01, 1e-5, max_norm=2), torchs(theirs, 0.01, eps=1e-5)
    for scale in [10, 0.1, 1e-5, 3] * 5:
        for one, other in zip(ours, theirs, strict=True):
            one.grad = scale * torch.randn_like(one)
            other.grad = one.grad.clone()
        with without_fast(switched_off):
            assert float(fast.step()) == pytest.approx(torch.nn.utils.clip_grad_norm_(theirs, 2).item(), rel=1e-5)
        plain.step()
    torch.testing.assert_close(ours, theirs)


@given(seed=st.integers(0, 10**6), share=st.sampled_from([0, 0.2, 1]))
def test_features_that_never_vary_get_their_gradient_though_they_are_left_out(seed, share):
    rng = np.random.default_rng(seed)
    mlp, inputs = Mlp(50, 16, 3, head_gain=1, layer_norm=True, rng=rng), rng.standard_normal((70, 50), np.float32)
    inputs = np.where(rng.random(50) < share, inputs, inputs[0])
    gradient = torch.tensor(rng.standard_normal((70, 3), np.float32))
    outputs = compiled_pass(mlp, inputs)
    outputs.backward(gradient)
    expected = mlp(torch.from_numpy(inputs))
    torch.testing.assert_close(
        (outputs, mlp.flat.grad),
        (expected, *torch.autograd.grad(expected, mlp.flat, gradient)),
        atol=1e-3,
        rtol=1e-3,
    )
