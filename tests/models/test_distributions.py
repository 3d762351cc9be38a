"""Each distribution against `torch.distributions`."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torch import distributions

from rllib_novelty.models.distributions import GREEDY, Categorical, EpsilonGreedy, Gaussian, Independent, OneHot


def drawn(distribution, outputs, masks, rng):
    uniforms = rng.random((len(outputs), *distribution.noise_shape))
    actions, log_probs = distribution.draw(outputs, masks, uniforms)
    evaluated, entropies = distribution.evaluate(*map(torch.tensor, (outputs, masks, actions)))
    np.testing.assert_allclose(evaluated, log_probs, atol=1e-4)
    return torch.tensor(actions), evaluated, entropies


@given(seed=st.integers(0, 10**6), size=st.integers(1, 6), is_masked=st.booleans())
def test_a_choice(seed, size, is_masked):
    rng = np.random.default_rng(seed)
    logits, allowed = (
        3 * rng.standard_normal((20, size), np.float32),
        rng.random((20, size)) < 0.6 + (not is_masked),
    )
    allowed[:, -1] |= ~allowed.any(axis=1)
    masks = allowed[:, : size * is_masked]
    actions, *ours = drawn(Categorical(size), logits, masks, rng)
    theirs = distributions.Categorical(logits=torch.tensor(np.where(allowed, logits, -np.inf)))
    torch.testing.assert_close(ours, [theirs.log_prob(actions), theirs.entropy()], atol=1e-5, rtol=1e-5)
    np.testing.assert_allclose(Categorical(size).uniform_entropies(masks), np.log(allowed.sum(axis=1)))

    chances = 0.3 * allowed / allowed.sum(axis=1, keepdims=True) + 0.7 * np.eye(size)[theirs.probs.argmax(dim=1)]
    actions, *ours = drawn(EpsilonGreedy(size, 0.3), logits, masks, rng)
    theirs = distributions.Categorical(torch.tensor(chances, dtype=torch.float32))
    torch.testing.assert_close(ours, [theirs.log_prob(actions), theirs.entropy()], atol=1e-5, rtol=1e-5)


@given(seed=st.integers(0, 10**6), choices=st.lists(st.integers(1, 4), max_size=3), own=st.integers(1, 3))
def test_choices_and_reals_of_which_an_agent_lacks_some(seed, choices, own):
    """It has `own` of three reals, and every choice but the first."""
    rng = np.random.default_rng(seed)
    log_std, outputs = (
        torch.tensor(rng.normal(-0.5, 0.5, 3), dtype=torch.float32),
        rng.normal(size=(20, sum(choices) + 3)),
    )
    outputs, reals = outputs.astype(np.float32), Gaussian(3, lambda: log_std)
    has = [[place > 0] * count for place, count in enumerate(choices)]
    masks = np.tile(np.hstack([*has, np.arange(3) < own]).astype(bool), (20, 1))
    distribution = Independent([*map(OneHot, choices), reals]) if choices else reals
    actions, *ours = drawn(distribution, outputs, masks, rng)
    (*logits, means), (*one_hots, values) = (
        torch.as_tensor(array).split([*choices, 3], 1) for array in (outputs, actions)
    )
    parts = [
        (distributions.OneHotCategorical(logits=own), taken)
        for own, taken in zip(logits[1:], one_hots[1:], strict=True)
    ]
    normal = distributions.Normal(means[:, :own], log_std[:own].exp())
    parts.append((distributions.Independent(normal, 1), values[:, :own]))
    expected = [sum(part.log_prob(taken) for part, taken in parts), sum(part.entropy() for part, _ in parts)]
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-4)
    assert not actions[~masks].any()
    np.testing.assert_allclose(distribution.uniform_entropies(masks), np.log([*choices[1:], 2**own]).sum())


def test_reals_are_drawn_unclipped_from_their_normal_and_greedily_at_its_mean():
    distribution, means = Gaussian(1, lambda: torch.tensor([2.0]).log()), np.full((5000, 1), 0.5, np.float32)
    actions, *_ = drawn(distribution, means, means[:, :0], np.random.default_rng(0))
    assert stats.kstest(actions.ravel(), stats.norm(0.5, 2).cdf).pvalue > 0.01
    assert distribution.draw(means, means[:, :0], np.full(means.shape, GREEDY))[0] == pytest.approx(0.5)
