"""The robust recipe's bonus, against an answer worked out by hand and against a plain twin."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cases import SMALL, figures, random_batches, walk
from rllib_novelty import InputError, dry_run
from rllib_novelty.bonuses.estimators import rarity
from rllib_novelty.bonuses.estimators.rarity import FeatureNovelty
from rllib_novelty.bonuses.setup import EstimatorSetup

ROBUST = {"recipe": "robust"}
BATTLE = ROBUST | {"env": "smac-sim/3m"}


def estimator_of(size, by_rarity=True, first_only=True):
    setup = EstimatorSetup(size, 4, False, None, False, np.asarray, None, np.random.default_rng)
    return FeatureNovelty(setup, by_rarity, first_only)


def test_a_worked_answer():
    """Of four episodes, all start at 0, two reach 1, and one reaches 2."""
    estimator = estimator_of(1)
    for path in ([0, 0], [0, 0], [0, 1]):
        estimator.score(walk(path))
    earned = math.log(2) / 2 + math.log(4) / 4
    expected = np.array([math.log(2), 0, 0, math.log(4), 0]) / (earned + 0.3)
    np.testing.assert_allclose(estimator.score(walk([0, 1, 0, 1, 2, 2])).ravel(), expected, rtol=1e-4)


def features_of(observation):
    return set(enumerate(observation))


@pytest.mark.parametrize(("by_rarity", "first_only"), [(True, True), (True, False), (False, True)])
@given(st.integers(0, 10**6), st.integers(1, 4))
def test_it_equals_a_plain_twin(by_rarity, first_only, seed, size):
    observations = np.random.default_rng(seed).integers(-1, 2, (8, size))
    estimator, episodes, reached, credited = estimator_of(size, by_rarity, first_only), 0, Counter(), Counter()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rarity, "MEMORY", 50)
        for steps, plain in zip(*random_batches(seed, observations), strict=True):
            kept, sums = math.exp(-steps.first.size / 50), []
            episodes = kept * episodes + steps.first.sum()
            reached, credited = (Counter({key: kept * n for key, n in own.items()}) for own in (reached, credited))
            for before, after in itertools.chain(*plain):
                features, earlier = (
                    features_of(observations[after]),
                    [features_of(observations[row]) for row in before],
                )
                reached.update(
                    [*features.difference(*earlier), *(earlier[0] if len(before) == 1 and not first_only else ())]
                )
                sums.append(features.difference(*earlier) if first_only else features)
                credited.update(sums[-1])
            worths = {key: max(math.log(episodes / reached[key]), 0) if by_rarity else 1 for key in credited}
            earned = Counter()
            for key, worth in worths.items():
                earned[key[0]] += worth * credited[key] / episodes
            expected = [sum(worths[key] / (earned[key[0]] + 0.3) for key in own) for own in sums]
            np.testing.assert_allclose(estimator.score(steps).ravel(), expected, rtol=1e-4, atol=1e-6)


@given(st.integers(0, 10**6))
def test_the_order_and_the_units_of_the_dimensions_change_nothing(seed):
    rng = np.random.default_rng(seed)
    observations = rng.integers(9, size=(20, 5))
    changed = (observations * rng.choice([-1e-3, 1, 1e5], 5) + rng.integers(9, size=5))[:, rng.permutation(5)]
    scores = []
    for seen in (observations, changed):
        estimator = estimator_of(5)
        scores.append(np.concatenate([estimator.score(steps) for steps in random_batches(seed, seen)[0]]))
    assert scores[0].any()
    np.testing.assert_allclose(*scores, rtol=1e-5, atol=1e-6)


def test_a_dimension_that_seldom_changes_earns_half_as_much_as_one_that_wanders():
    rng, sums = np.random.default_rng(0), np.zeros(2)
    wandering, stubborn = estimator_of(1), estimator_of(1)
    for episode in range(600):
        paths = np.cumsum([0, *rng.choice([-1, 1], 14)]) + 14, [0] * 14 + [rng.random() < 0.2]
        scores = [own.score(walk(path)).sum() for own, path in zip((wandering, stubborn), paths, strict=True)]
        sums += np.multiply(scores, episode >= 100) / 500
    unbalanced = -0.2 * math.log(0.2)
    assert 0.85 < sums[0] < 1 and sums[1] == pytest.approx(unbalanced / (unbalanced + 0.3), abs=0.05)


def test_a_stray_reading_costs_the_other_values_no_bin():
    places, estimator = np.array([[0], [1], [2], [1e9]]), estimator_of(1, by_rarity=False)
    assert (estimator.score(walk([0, 3, 1, 2, 1], places)).ravel() > 0).tolist() == [True, True, True, False]


def test_a_dimension_whose_bins_widen_is_counted_afresh():
    estimator = estimator_of(1)
    for _ in range(50):
        estimator.score(walk([0, 1]))
    assert not estimator.score(walk(range(100))).any()  # the one episode that counts has reached all that it has


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, "feature-rarity feature-first-visit state"),
        ({"scheme": "additive"}, "feature-rarity feature-first-visit state"),
        ({"env": "odd_envs:Noise", "env_config.shape": [11]}, "feature-rarity feature-first-visit team"),
        ({"env": "odd_envs:Noise", "env_config.shape": [10]}, "entry-count entry-first-visit own"),
        ({"env": "grid/secret-room"}, "entry-count entry-first-visit own"),
        ({"env": "grid/secret-room", "novelty.observation": "state"}, "feature-rarity feature-first-visit state"),
        ({"sharing": "local"}, "entry-count entry-first-visit own"),
        ({"sharing": "sum"}, "entry-count entry-first-visit own"),
        ({"novelty.observation": "own"}, "entry-count entry-first-visit own"),
        ({"novelty.lifelong": "rnd"}, "rnd entry-first-visit own"),
        ({"novelty.window": 5}, "entry-count distance own"),
        ({"scheme": "noveld"}, "entry-count entry-first-visit own"),
        ({"recipe": "paper"}, "rnd distance own"),
    ],
    ids=str,
)
def test_only_the_recipes_own_bonus_reads_the_state(keys, expected, tmp_path):
    (planned,) = dry_run(BATTLE | keys, out=tmp_path)
    novelty = planned.config.novelty
    assert f"{novelty.lifelong} {novelty.episodic} {novelty.observation}" == expected
    assert planned.config.needs_state == (novelty.observation == "state")


def test_the_team_gets_one_bonus_which_is_the_product_for_each_feature_of_the_state(build):
    figures(algorithm := build(**ROBUST, **{"novelty.observation": "state"}), 1)
    batch, size = algorithm.last_batch, algorithm.description.state_size
    steps = type(batch["steps"][0]).of(
        batch["state"],
        batch["next_state"],
        *(getattr(batch["steps"][0], name) for name in ("actions", "first", "valid")),
    )
    expected = estimator_of(size).score(steps)
    assert expected.any()
    np.testing.assert_allclose(batch["novelty"], [expected, expected], rtol=1e-5)


def test_any_estimator_can_see_the_state(build):
    algorithm = build(**ROBUST, **{"novelty.observation": "state", "novelty.lifelong": "rnd"})
    assert figures(algorithm, 2)[-1]["agent_1/novelty"] > 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"env": "own_code:Shifts"}, "has no global state"), ({"novelty.lifelong": "count"}, "count counts cells")],
)
def test_what_cannot_see_a_state_is_refused(keys, message, tmp_path):
    with pytest.raises(InputError, match=message):
        dry_run(SMALL | ROBUST | {"novelty.observation": "state"} | keys, out=tmp_path)
