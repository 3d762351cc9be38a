from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cases import random_batches, walk
from rllib_novelty.bonuses.estimators.embedding import EmbeddingNovelty, elliptical, least_distance
from rllib_novelty.bonuses.estimators.reachability import Reachability
from rllib_novelty.bonuses.estimators.rnd import Rnd
from rllib_novelty.runs.checkpoint import pack
from rllib_novelty.seeding import Stream, generator

RNG = partial(generator, 0, Stream.EPISODIC)
POINTS = np.random.default_rng(0).normal(size=(40, 6)).astype(np.float32)
SEEDS, WINDOWS = st.integers(0, 10**6), st.none() | st.integers(1, 12)


def unscaled(observations):
    return observations


@pytest.mark.parametrize("seed", range(8))
def test_rnd_falls_on_what_it_has_seen_stays_higher_elsewhere_and_keeps_its_target(seed):
    rnd = Rnd(unscaled, 6, generator(seed, Stream.LIFELONG))
    seen, unseen = walk(range(10), POINTS), walk(range(20, 40), POINTS)
    at_first, weights = rnd.score(seen).mean(), rnd.get_state()["weights"]
    for _ in range(60):
        rnd.learn(seen)
    assert rnd.score(seen).mean() < at_first / 100 and rnd.score(unseen).mean() > 100 * rnd.score(seen).mean()
    for name, array in rnd.get_state()["weights"].items():
        assert (array == weights[name]).all() == name.startswith("target")


def test_normalised_rnd_divides_by_the_deviation_of_all_errors_so_far():
    plain, normalised, errors = Rnd(unscaled, 6, RNG()), Rnd(unscaled, 6, RNG(), normalise=True), []
    for steps in random_batches(0, POINTS)[0]:
        errors.append(plain.score(steps))
        np.testing.assert_allclose(normalised.score(steps), errors[-1] / np.concatenate(errors).std(), 1e-4)


@pytest.mark.parametrize(
    "build",
    [lambda: Rnd(unscaled, 6, RNG()), lambda: EmbeddingNovelty(unscaled, 6, 4, None, least_distance, RNG())],
    ids=["rnd", "encoder"],
)
def test_a_row_weighs_as_much_as_its_samples(build):
    path, actions = np.array([0, 1, 1, 1, 1, 2, 1, 1, 3, 0, 1]), [0, 1, 1, 2, 3, 0, 1, 2, 3, 0]
    grouped, one_by_one = walk(path, POINTS, actions), walk(range(len(path)), POINTS[path], actions)
    assert build().learn(grouped) == pytest.approx(build().learn(one_by_one), rel=1e-3)


def brute_distance(now, earlier):
    return min(np.linalg.norm(now - other) for other in earlier)


def explicit_inverse(now, earlier):
    return now @ np.linalg.inv(0.1 * np.eye(32) + earlier.T @ earlier) @ now


@settings(max_examples=10)
@given(seed=SEEDS, window=WINDOWS)
@pytest.mark.parametrize(("formula", "plain"), [(least_distance, brute_distance), (elliptical, explicit_inverse)])
def test_bonuses_equal_plain_loops_across_batches_while_the_encoder_changes(formula, plain, seed, window):
    estimator, before = EmbeddingNovelty(unscaled, 6, 4, window, formula, RNG()), 0
    for steps, expected in zip(*random_batches(seed, POINTS[:12]), strict=True):
        phi = estimator.embed(POINTS).astype(float)
        assert np.abs(phi - before).max() > 1e-3
        memories = [(now, earlier[-(window or 99) :]) for row in expected for earlier, now in row]
        scores = estimator.score(steps).ravel()
        np.testing.assert_allclose(scores, [plain(phi[now], phi[kept]) for now, kept in memories], 1e-4, 1e-5)
        if formula is least_distance:
            assert (scores == 0).tolist() == [now in kept for now, kept in memories]
        estimator.learn(steps)
        before = phi


def chain_walk(rng, length, shuffled=False):
    """Left and right along 40 cells, with turns rare enough to get somewhere."""
    actions, path = np.cumsum(rng.random(length) < 0.3) % 2, [rng.integers(40)]
    for action in actions:
        path.append(np.clip(path[-1] + 2 * action - 1, 0, 39))
    return walk(path, POINTS, rng.integers(2, size=length) if shuffled else actions)


@pytest.mark.parametrize(("shuffled", "low", "high"), [(False, 0.95, 1.01), (True, 0.4, 0.6)])
def test_the_encoder_predicts_actions_unless_they_are_random(shuffled, low, high):
    rng, estimator = np.random.default_rng(0), EmbeddingNovelty(unscaled, 6, 2, None, least_distance, RNG())
    accuracies = [estimator.learn(chain_walk(rng, 1000, shuffled))["encoder_accuracy"] for _ in range(40)]
    assert low < np.mean(accuracies[-5:]) < high


def test_reachability_ranks_near_above_far_on_a_chain():
    estimator = Reachability(unscaled, 6, 1, RNG)
    for _ in range(25):
        estimator.learn(walk(range(40), POINTS))
    near, far = ([estimator.score(walk([a, a + gap], POINTS)).item() for a in range(10)] for gap in (2, 29))
    assert 0 <= max(near) < 0.2 and 0.8 < min(far) <= 1


@settings(max_examples=10)
@given(seed=SEEDS, window=WINDOWS)
def test_reachability_is_one_minus_the_90th_percentile(seed, window):
    estimator = Reachability(unscaled, 6, window, RNG)
    for steps, expected in zip(*random_batches(seed, POINTS, (20, 3, 25), end_chance=0.02), strict=True):
        plain = []
        for earlier, now in (step for row in expected for step in row):
            kept = np.array(earlier[-(window or 99) :])
            with torch.no_grad():
                plain.append(
                    1 - np.quantile(estimator.logits(POINTS, kept, np.full_like(kept, now)).sigmoid(), 0.9)
                )
        np.testing.assert_allclose(estimator.score(steps).ravel(), plain, atol=1e-5)
        estimator.learn(steps)


def test_reachability_learns_nothing_before_an_episode_is_long_enough():
    assert set(Reachability(unscaled, 6, None, RNG).learn(walk(range(26), POINTS)).values()) == {None}


def test_the_memory_keeps_only_the_running_episode():
    estimator, sizes = EmbeddingNovelty(unscaled, 6, 4, None, least_distance, RNG()), set()
    for batch in range(5):
        estimator.score(walk(range(40), POINTS + batch))
        sizes.add(len(pack(estimator.get_state())))
    assert len(sizes) == 1
