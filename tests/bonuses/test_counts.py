import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cases import batch_of, random_batches, walk
from novelty_envs.batched import RUNNING, SUCCESS, TIME_LIMIT
from novelty_envs.catalog import load_task
from rllib_novelty.bonuses.estimators.counts import EpisodicCount, LifelongCount, first_visit, inverse_root
from rllib_novelty.connectors.novelty import SumRewards
from rllib_novelty.connectors.pipeline import bonus_connectors
from rllib_novelty.planning.experiment import trial_config

A, B, C = 0, 1, 2
ROOT_2, ROOT_3 = 0.70711, 0.57735
CELLS = np.array([[0, column / 30, 0] for column in range(3)])


def bonuses(paths, outcome=RUNNING, observations=CELLS, **settings):
    """The bonus connectors' work on one environment of Pass, in which each agent walks a path."""
    config = trial_config({"env": "grid/pass"} | settings)
    outcomes = np.zeros((len(paths[0]) - 1, 1), np.int8)
    outcomes[-1] = outcome
    extrinsic = np.stack([100 * (outcomes == SUCCESS)] * 2).astype(np.float32)
    batch = batch_of([walk(path, observations) for path in paths], outcomes, extrinsic=extrinsic)
    connectors = bonus_connectors(config, load_task("grid/pass").describe())
    for connector in [*connectors.values(), SumRewards(keeps_apart=False, column="bonus")]:
        batch = connector(batch=batch)
    return batch


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"scheme": "none"}, [0, 0, 0, 0, 0]),
        ({"scheme": "lifelong"}, [ROOT_3, ROOT_2, ROOT_3, ROOT_3, ROOT_3]),
        ({"scheme": "episodic"}, [1, 0, 0, 1, 0]),
        ({"scheme": "episodic", "novelty.window": 1}, [1, 1, 1, 1, 0]),
        ({"scheme": "episodic", "novelty.episodic": "inverse-count"}, [1, ROOT_2, ROOT_2, 1, ROOT_2]),
        ({"scheme": "hybrid"}, [ROOT_3, 0, 0, ROOT_3, 0]),
        ({"scheme": "additive"}, [1 + ROOT_3, ROOT_2, ROOT_3, 1 + ROOT_3, ROOT_3]),
    ],
)
def test_worked_answers_whatever_the_teammate_does(settings, expected):
    batch = bonuses([[A, B, A, B, C, C], [C, B, B, B, A, C]], **settings)
    np.testing.assert_allclose(batch["novelty"][0].ravel(), expected, atol=1e-5)
    np.testing.assert_allclose(batch["rewards"][0].ravel(), 10 * np.array(expected), atol=1e-4)


def test_sum_pays_each_agent_for_the_whole_team():
    batch = bonuses([[A, B, A, C], [A, B, C, C]], scheme="episodic", sharing="sum", novelty={"coef": 2})
    assert batch["rewards"][..., 0].tolist() == [[4, 2, 2], [4, 2, 2]]


@pytest.mark.parametrize(("outcome", "last_reward"), [(SUCCESS, 100), (TIME_LIMIT, 10)])
def test_a_terminating_step_earns_no_bonus_and_the_time_limit_does(outcome, last_reward):
    batch = bonuses([[A, B, C]] * 2, outcome, scheme="episodic")
    assert batch["rewards"][0].ravel().tolist() == [10, last_reward]


def test_the_key_is_the_cell_and_not_the_door():
    batch = bonuses([[0, 1, 0]] * 2, observations=np.array([[0, 0, 0], [0, 0, 1]]))
    assert batch["episodic"][0].ravel().tolist() == [0, 0]
    np.testing.assert_allclose(batch["lifelong"][0].ravel(), ROOT_3, atol=1e-5)


def first_entry(observations):
    return observations[:, :1].astype(np.int32)


@given(seed=st.integers(0, 10**6), window=st.none() | st.integers(1, 12), counted=st.booleans())
def test_episodic_memory_crosses_batches_and_saves_but_not_episodes_or_environments(seed, window, counted):
    batches, plain = random_batches(seed, np.arange(5)[:, None])
    state = {}
    for steps, expected in zip(batches, plain, strict=True):
        estimator = EpisodicCount(first_entry, window, inverse_root if counted else first_visit)
        estimator.set_state(state)
        visits = np.array([[earlier[-(window or 99) :].count(cell) for earlier, cell in row] for row in expected])
        np.testing.assert_allclose(estimator.score(steps), (visits + 1) ** -0.5 if counted else visits == 0, 1e-6)
        state = estimator.get_state()


@given(seed=st.integers(0, 10**6))
def test_lifelong_counts_take_in_the_whole_batch_first(seed):
    estimator, seen = LifelongCount(first_entry), []
    for steps, expected in zip(*random_batches(seed, np.arange(5)[:, None]), strict=True):
        seen += [cell for row in expected for _, cell in row]
        visits = np.array([[seen.count(cell) for _, cell in row] for row in expected])
        np.testing.assert_allclose(estimator.score(steps), (visits + 1) ** -0.5, 1e-6)
        state, estimator = estimator.get_state(), LifelongCount(first_entry)
        estimator.set_state(state)
