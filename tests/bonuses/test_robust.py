"""The parts of the robust recipe, against answers worked out by hand and against a plain twin."""

from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import odd_envs
from cases import SMALL, batch_of, figures, random_batches, walk
from novelty_envs.batched import RUNNING, SUCCESS, TIME_LIMIT
from rllib_novelty import InputError, dry_run
from rllib_novelty.algorithms.advantages import Values, continuing_estimate
from rllib_novelty.bonuses.estimators.entries import EntryCounts, EntryFirstVisits, SameWalk
from rllib_novelty.bonuses.setup import EstimatorSetup
from rllib_novelty.models.actor_critic import ValueScale

CORNERS = np.array([[-1, -1], [1, -1], [-1, 1], [1, 1]])


def setup_of(size, **others):
    return EstimatorSetup(size, 4, False, None, False, np.asarray, None, np.random.default_rng, **others)


def hybrid_of(setup):
    counts = EntryCounts(setup)
    visits, counts.prefers_new = SameWalk(counts), True
    return lambda steps: counts.score(steps) * visits.score(steps)


def test_a_worked_answer_by_entry():
    hybrid = hybrid_of(setup_of(2))
    # Both entries have been 1 before the last corner, which is new only as a pair.
    assert hybrid(walk([0, 1, 0, 2, 3, 1], CORNERS)).ravel().tolist() == [1, 0, 1, 1, 0]
    # One episode has reached each of those, however often.
    np.testing.assert_allclose(hybrid(walk([0, 1, 1, 0], CORNERS)).ravel(), [2**-0.5, 0, 0])
    # The same episode goes on in the next batch.
    np.testing.assert_allclose(hybrid(walk([0, 1, 2], CORNERS, opens=False)).ravel(), [0, 2**-0.5])
    np.testing.assert_allclose(hybrid(walk([0, 1], CORNERS)).ravel(), [3**-0.5])


def features_of(observation):
    """Of over 128 entries, each is paired only with those that are near it, around the end too."""
    singles, size = list(enumerate(observation.tolist())), len(observation)
    reach = size if size <= 128 else 8192 // size
    pairs = {(one, singles[(one[0] + step) % size]) for one in singles for step in range(1, min(reach + 1, size))}
    return {*singles, *(frozenset(pair) for pair in pairs)}


@pytest.mark.parametrize("size", [23, 129, 700])
def test_the_sets_of_bits_equal_sets_of_features_where_they_take_many_words(size):
    rng, setup = np.random.default_rng(size), setup_of(size, has_tight_bounds=True)
    observations = np.where(rng.random((9, size)) < 3 / size, rng.integers(-1, 2, (9, size)), 0)
    estimator, counts = EntryCounts(setup), Counter()
    estimator.prefers_new = True
    for path in rng.integers(9, size=(3, 8)):
        earlier, seen, expected = counts.copy(), features_of(observations[path[0]]), []
        for features in map(features_of, observations[path[1:]]):
            expected.append((min(earlier[feature] for feature in features - seen or features) + 1) ** -0.5)
            counts.update(features - seen)
            seen |= features
        np.testing.assert_allclose(estimator.score(walk(path.tolist(), observations)).ravel(), expected, 1e-6)
    assert sorted(estimator.counts[estimator.counts > 0]) == sorted(counts.values())


def test_an_episode_goes_on_from_the_bit_for_each_feature_that_format_3_stored():
    """Two entries have 33 bins each, and then their pairs. The corners lie in the first bin and the last."""
    estimator, seen = EntryFirstVisits(setup_of(2, has_tight_bounds=True)), np.zeros(66 + 33 * 33, bool)
    seen[[0, 32, 33, 65, 66, 66 + 32 * 33, 66 + 32]] = True  # all but the pair of the last corner
    estimator.set_state({"counts": estimator.counts, "seen": np.packbits(seen, bitorder="little")[None]})
    assert estimator.score(walk([0, 1, 3, 2, 0, 3], CORNERS, opens=False)).ravel().tolist() == [0, 1, 0, 0, 0]


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_the_estimators_by_entry_equal_a_plain_twin(seed, size):
    observations = np.random.default_rng(seed).integers(-1, 2, (8, size))
    setup, counts = setup_of(size), Counter()
    hybrid, lifelong, episodic = hybrid_of(setup), EntryCounts(setup), EntryFirstVisits(setup)
    for steps, plain in zip(*random_batches(seed, observations), strict=True):
        earlier, expected = counts.copy(), np.zeros((3, *steps.first.shape))
        for time, env in np.ndindex(steps.first.shape):
            before, reached = plain[time][env]
            features = features_of(observations[reached])
            new = features.difference(*(features_of(observations[row]) for row in before))
            counts.update(new)
            for index, among in enumerate([new, features]):
                expected[index, time, env] = max(((earlier[feature] + 1) ** -0.5 for feature in among), default=0)
            expected[2, time, env] = bool(new)
        np.testing.assert_allclose([hybrid(steps), lifelong.score(steps), episodic.score(steps)], expected, 1e-6)


@pytest.mark.parametrize("unit", [1e-3, 1e6])
def test_each_value_has_a_bin_until_they_run_out_and_then_neighbours_share_one(unit):
    hybrid = hybrid_of(setup_of(1))
    places = unit * np.array([[0], [5], [5.01], [10], *np.linspace(0, 10, 40)[:, None]])
    assert hybrid(walk([0, 1, 2, 3, 0], places)).ravel().tolist() == [1, 1, 1, 0]
    hybrid(walk(range(len(places)), places))
    assert (hybrid(walk([0, 1, 2, 3, 0], places)).ravel() > 0).tolist() == [True, False, True, False]


@pytest.mark.parametrize(
    ("ending", "survives", "expected"),
    [
        (RUNNING, True, [1 + (2 + (4 + 30 / 2) / 2) / 2, 2 + (4 + 30 / 2) / 2]),
        (SUCCESS, True, [1 + (2 + 100 / 2) / 2, 2 + 100 / 2]),
        (RUNNING, False, [1 + (2 + 100 / 2) / 2, 2 + 100 / 2]),
        (TIME_LIMIT, True, [1 + (2 + 20 / 2) / 2, 2 + 20 / 2]),
    ],
    ids=["nothing", "a win", "a death", "a time limit"],
)
def test_the_bonus_return_goes_on_past(ending, survives, expected):
    """It comes at the second step of three. The rows are worth 0, 10, 20 and 30, and a start 100."""
    steps, worth = walk([0, 1, 2, 3]), np.float32([0, 10, 20, 30])
    steps.valid[1] = survives
    batch = batch_of([steps], [[RUNNING], [ending], [RUNNING]], bonus_rewards=np.float32([[[1], [2], [4]]]))
    values = Values(worth[None, steps.before], worth[None, steps.after])
    assert continuing_estimate(batch, values, np.array([100.0]), 0.5, 1.0).targets[0, :2, 0].tolist() == expected


def test_normalisation_follows_the_targets_and_leaves_the_values_unchanged():
    torch.manual_seed(0)
    critic = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
    inputs, scale = torch.randn(20, 3), ValueScale()
    before = critic(inputs).detach().numpy()
    scale.update(np.array([10.0, 30.0]), critic)
    assert scale.outputs_of(np.array([10.0, 30.0])).tolist() == [-1, 1]
    scale.update(np.array([-50.0, 70.0]), critic)
    pooled = np.repeat([10, 30, -50, 70], [9, 9, 10, 10])  # the earlier batch weighs 0.9 of the later
    np.testing.assert_allclose(scale.values_of(np.array([0, 1])), pooled.mean() + pooled.std() * np.arange(2), 1e-6)
    np.testing.assert_allclose(scale.values_of(critic(inputs).detach().numpy()), before, atol=1e-4)


def test_the_unit_of_the_rewards_changes_nothing_but_rounding(build):
    def actors(pay, recipe="robust"):
        env = {
            "env": f"{odd_envs.__file__}:PaysForOnes",
            "env_config": {"pay": pay},
            "ppo.optimiser": "adam",
        }  # SOAP amplifies rounding
        figures(algorithm := build(**env, recipe=recipe), 4)
        weights = algorithm.get_weights()["agent_0"]
        return np.concatenate([own.ravel() for name, own in weights.items() if name.startswith("actor")])

    plain = actors(1.0)
    assert max(abs(actors(pay) - plain).max() for pay in (1000.0, 0.001)) < 1e-4 < abs(actors(-1.0) - plain).max()
    assert abs(actors(1000.0, "paper") - actors(1.0, "paper")).max() > 1e-3


def test_the_recipe_is_only_defaults(tmp_path):
    (planned,) = dry_run(
        SMALL | {"recipe": "robust", "ppo.bonus_critic": False, "ppo.entropy_coef": 0.2}, out=tmp_path
    )
    trial = planned.config
    assert (trial.novelty.lifelong, trial.ppo.normalise_values) == ("entry-count", True)
    assert (trial.ppo.bonus_critic, trial.ppo.bonus_weight, trial.ppo.entropy_coef) == (False, None, 0.2)
    with pytest.raises(InputError, match="Set bonus_critic too"):
        dry_run(SMALL | {"ppo.bonus_weight": 1}, out=tmp_path)
    with pytest.raises(InputError, match="remembers the whole episode"):
        dry_run(SMALL | {"novelty.episodic": "entry-first-visit", "novelty.window": 5}, out=tmp_path)


def test_a_critic_that_was_idle_takes_its_first_step_as_if_new(build):
    keys = {"recipe": "robust", "ppo.lr": 1e-3, "ppo.epochs": 1, "ppo.minibatches": 1, "ppo.kept_wins": 0}
    figures(algorithm := build(**keys), 30)
    batch, before = algorithm.connectors(algorithm.sample()), algorithm.get_weights()["agent_0"]["critic.flat"]
    batch["rewards"][:, 3, 0] = 1
    algorithm.learner.update(batch)
    moved = np.abs(algorithm.get_weights()["agent_0"]["critic.flat"] - before)
    assert np.median(moved[moved > 0]) == pytest.approx(1e-3, rel=0.02)  # Adam's first step is the step size
