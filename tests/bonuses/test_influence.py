from collections import Counter
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cases import batch_of, random_batches
from novelty_envs.batched import TIME_LIMIT, Description
from novelty_envs.catalog import load_task
from rllib_novelty.bonuses.mace.influence import Influence, NoveltyLevels, influence, novelty_returns
from rllib_novelty.bonuses.mace.posteriors import CountedPosterior, NeuralPosterior
from rllib_novelty.connectors.team import ScoreTeam
from rllib_novelty.data.steps import Steps
from rllib_novelty.seeding import Stream, generator

ONES = np.ones(2, np.float32)
POSTERIORS = {
    "counted": lambda teammates=1: CountedPosterior(4),
    "neural": lambda teammates=1: NeuralPosterior(
        Description(teammates + 1, 4, 1, -ONES, ONES, ONES, 0 * ONES, ()), partial(generator, 0, Stream.POSTERIOR)
    ),
}
QUARTER = np.log(0.25)


def uniform_steps(rng, shape=(100, 40)):
    rows, actions = rng.integers(2, size=shape, dtype=np.int32), rng.integers(4, size=shape, dtype=np.int32)
    return Steps(np.eye(2, dtype=np.float32), rows, rows, actions, np.zeros(shape, bool), np.ones(shape, bool))


@pytest.mark.parametrize(("name", "tolerance"), [("counted", 1e-5), ("neural", 0.02)])
def test_the_action_that_alone_gives_10_gets_10_log_4(name, tolerance):
    rng, posterior = np.random.default_rng(0), POSTERIORS[name]()
    for _ in range(40):
        steps = uniform_steps(rng)
        returns = np.float32(10 * (steps.actions[None] == 2))
        paid = influence(returns, posterior.log_probabilities(steps, returns), QUARTER)[0]
    np.testing.assert_allclose(paid, 10 * np.log(4) * (steps.actions == 2), atol=tolerance)


@pytest.mark.parametrize("name", POSTERIORS)
def test_the_log_ratio_averages_to_0_where_the_action_has_no_bearing(name):
    rng, posterior = np.random.default_rng(0), POSTERIORS[name]()
    for _ in range(12):
        steps, returns = uniform_steps(rng), rng.uniform(0, 30, (1, 100, 40)).astype(np.float32)
        log_ratio = posterior.log_probabilities(steps, returns) - QUARTER
    assert abs(log_ratio.mean()) < 0.01 and log_ratio.std() < 0.15


@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_the_counted_posterior_equals_a_plain_count_over_ten_batches(seed):
    rng, posterior, window = np.random.default_rng(seed), CountedPosterior(4), []
    for steps in random_batches(seed, np.arange(9)[:, None], lengths=[4] * 14)[0]:
        returns = rng.choice(np.float32([0, 2.9, 3.1, 88, 500]), (2, 4, 3))
        cases = [
            (
                teammate,
                steps.observations[steps.before[time, env]].item(),
                min(z // 3, 29),
                steps.actions[time, env],
            )
            for (teammate, time, env), z in np.ndenumerate(returns)
        ]
        window = [*window, cases][-10:]
        chosen, met = (Counter(case[:length] for batch in window for case in batch) for length in (4, 3))
        expected = [chosen[case] / met[case[:3]] for case in cases]
        np.testing.assert_allclose(np.exp(posterior.log_probabilities(steps, returns)).ravel(), expected, 1e-5)


def test_returns_stop_at_the_end_of_the_episode_and_of_the_batch():
    novelty, ended = np.float32([1, 2, 4, 8]).reshape(1, 4, 1), np.array([[False], [True], [False], [False]])
    np.testing.assert_allclose(novelty_returns(novelty, ended).ravel(), [2.98, 2, 11.92, 8], 1e-6)


def test_levels_follow_running_quantiles_and_zeros_take_the_lowest():
    levels, ramp = NoveltyLevels(), np.arange(11, dtype=np.float32)
    tied = np.float32([0] * 10 + [3])
    first = levels(np.stack([ramp, tied])[..., None])[..., 0]
    np.testing.assert_allclose(first[0], [0.1, 0.1, 0.1, 0.3, 0.3, 0.5, 0.5, 0.7, 0.7, 0.9, 0.9], 1e-6)
    np.testing.assert_allclose(first[1], [0.1] * 10 + [0.9], 1e-6)
    levels(np.stack([ramp + 10, tied])[..., None])
    np.testing.assert_allclose(levels.get_state()["edges"], [[3, 5, 7, 9], [0, 0, 0, 0]], 1e-6)


def influenced(name, team, novelty, log_probability=QUARTER, levels=None):
    """Episodes of one step, so that a return is that step's novelty."""
    batch = batch_of(team, TIME_LIMIT, novelty=novelty, log_probs=np.full_like(novelty, log_probability))
    term = Influence([POSTERIORS[name](len(team) - 1) for _ in team], levels, 0.1)
    return ScoreTeam(term, "influence", load_task("grid/pass").describe(), None)(
        batch=batch | {"extrinsic": novelty}
    )


def test_every_ordered_pair_counts_and_an_agents_own_novelty_does_not():
    """Agent 0's action 2 gives every agent novelty, and the others' actions give none."""
    team = [uniform_steps(np.random.default_rng(agent)) for agent in range(3)]
    decisive = team[0].actions == 2
    batch = influenced("counted", team, np.float32([50 * decisive, 10 * decisive, 20 * decisive]))
    np.testing.assert_allclose(batch["influence"][0], 0.1 * 30 * np.log(4) * decisive, atol=1e-4)
    assert np.abs(batch["influence"][1:].mean(axis=(1, 2))).max() < 0.02


@pytest.mark.parametrize("name", POSTERIORS)
@pytest.mark.parametrize("share", [0, 0.05])
def test_it_stays_finite_with_tied_edges_and_an_all_but_impossible_action(name, share):
    rng = np.random.default_rng(0)
    novelty, levels = np.float32(rng.random((2, 100, 40)) < share), NoveltyLevels() if name == "counted" else None
    paid = influenced(name, [uniform_steps(rng)] * 2, novelty, -np.inf, levels)["influence"]
    assert np.isfinite(paid).all() and paid.any() == bool(share)
