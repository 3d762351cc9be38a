"""`scheme: adaptive`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cases import batch_of, figures, walk
from novelty_envs.batched import RUNNING, SUCCESS
from novelty_envs.catalog import load_task
from rllib_novelty.bonuses.adaptive import AdaptiveBonus
from rllib_novelty.connectors import columns
from rllib_novelty.connectors.pipeline import bonus_connectors
from rllib_novelty.experiments.trainable import trial_config

CELLS = np.array([[0, column / 30, 0] for column in range(3)])
# The first visits are steps 1 and 4, to cells that the batch visits 3 times and once. So hybrid is 1/2 and
# 1/sqrt(2) there: 2.0711 and 2.9289 times its mean over the five steps. The episodic factor is 2.5 times its own.
PATH = [0, 1, 1, 1, 2, 0]


def bonuses(teammate=PATH, rewards=(0, 0), **settings):
    """Each agent's, for one episode on Pass. It ends in a success if anyone is rewarded."""
    config = trial_config({"env": "grid/pass", "scheme": "adaptive"} | settings)
    outcomes, extrinsic = np.full((5, 1), RUNNING), np.zeros((2, 5, 1), np.float32)
    outcomes[-1], extrinsic[:, -1, 0] = SUCCESS if any(rewards) else RUNNING, rewards
    batch = batch_of([walk(PATH, CELLS), walk(teammate, CELLS)], outcomes, extrinsic=extrinsic)
    for connector in bonus_connectors(config, load_task("grid/pass").describe(), 0.99):
        batch = connector(batch=batch)
    return batch[columns.BONUS][..., 0]


@pytest.mark.parametrize(
    ("settings", "first", "fourth"),
    [
        ({}, 0.087991, 0.112009),
        ({"novelty.coef": 77}, 0.087991, 0.112009),
        ({"novelty.level": 1, "novelty.episodic_share": 0}, 2.0711, 2.9289),
        ({"novelty.level": 1, "novelty.episodic_share": 1}, 2.5, 2.5),
    ],
)
def test_worked_answers(settings, first, fourth):
    np.testing.assert_allclose(bonuses(**settings)[0], [first, 0, 0, fourth, 0], rtol=1e-4)


def test_an_agent_knows_nothing_of_its_teammates_steps_or_rewards():
    own, teammate = bonuses([2, 1, 0, 1, 1, 1], rewards=(0, 100))
    assert own.tolist() == bonuses()[0].tolist() and own.any()
    assert not teammate.any()  # its every episode pays


def test_sharing_pays_the_teams_mean():
    np.testing.assert_allclose(bonuses([0] * 6, sharing="sum"), [bonuses()[0] / 2] * 2)


@pytest.mark.parametrize(
    ("batches", "gamma", "weight"),
    [
        ([([0], 4)], 0.99, 0.25),
        ([([-1, -1], 4)], 0.99, 0.25),
        ([([100], 4)], 0.99, 0.25 * 3 / 4),
        ([([100, -100], 4)], 0.99, 0.25 * 3 / 4),
        ([([100] * 4, 4)], 0.99, 0),
        ([([100] * 5, 4)], 0.99, 0),
        ([([100], 0)], 0.99, 0),
        ([([100] * 4, 4), ([0], 4)], 0.99, 0.25 * 4 / 7.6),  # a reward that is lost brings the bonus back
        ([([1], 4)], 0.99, 0.005 * 3 / 4),  # going on is then worth 0.5 at most
        ([([100], 4)], 0.999, 0.05 * 3 / 4),
        ([([1] * 4, 4), ([100], 4)], 0.99, 0.25 * (1 - 103.6 / 760)),
    ],
)
def test_the_weight_recedes_as_rewards_flow_and_stays_under_the_prize(batches, gamma, weight):
    receding, steady = (AdaptiveBonus(0.25, 0.5, recede, gamma) for recede in (True, False))
    for rewards, episodes in batches:
        state, receding = receding.get_state(), AdaptiveBonus(0.25, 0.5, True, gamma)
        receding.set_state(state)
        for own in (receding, steady):
            own.observe(np.float32(rewards), episodes)
    assert (receding.weight, steady.weight) == (pytest.approx(weight), 0.25)


@given(seed=st.integers(0, 10**6), fading=st.floats(-20, 6), share=st.floats(0, 1))
def test_the_mean_is_the_level_however_far_the_lifelong_factor_has_faded(seed, fading, share):
    lifelong, episodic = np.random.default_rng(seed).lognormal(0, 2, (2, 9, 3)).astype(np.float32)
    bonus = AdaptiveBonus(0.04, share, True, 0.99)
    fresh, faded = (bonus(scale * lifelong * episodic, episodic, 27) for scale in (1, 10**fading))
    np.testing.assert_allclose(faded, fresh, rtol=1e-4)
    assert faded.mean() == pytest.approx(0.04, rel=1e-4)


def test_no_novelty_at_all_gives_no_bonus():
    nothing = np.zeros((4, 2), np.float32)
    assert AdaptiveBonus(0.04, 0.3, True, 0.99)(nothing, nothing, 0).tolist() == nothing.tolist()


@pytest.mark.parametrize(("scheme", "finishes"), [("adaptive", True), ("additive", False)])
def test_on_an_easy_map_the_bonus_gives_way_to_finishing(build, tmp_path, scheme, finishes):
    rows = ["01" + "." * 8, *["." * 10] * 9]
    (path := tmp_path / "open.yaml").write_text(
        "grid: |\n" + "".join(f"  {row}\n" for row in rows) + "goal: {rows: [6, 9], cols: [6, 9]}\nmax_steps: 40"
    )
    settings = {"ppo.num_envs": 64, "ppo.rollout_length": 40, "ppo.epochs": 10}
    *_, last = figures(build(env=str(path), scheme=scheme, **settings), 100)
    assert (last["success_rate"] > 0.9, last["agent_0/bonus"] < 0.004) == (finishes, finishes)
