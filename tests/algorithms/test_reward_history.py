"""What counts as a win, when exploring ends, and that it does no harm on tasks whose optimum is known."""

import numpy as np
import pytest

import known_optima
from cases import batch_of, figures, walk
from novelty_envs.batched import RUNNING, SUCCESS, TERMINATED, TIME_LIMIT
from rllib_novelty import build_algorithm
from rllib_novelty.algorithms.reward_history import RewardHistory


def after(*episodes, history=None, judged=False, **columns):
    """One batch of those episodes, each of which is its rewards and how it ended."""
    rewards = np.float32([reward for own, _ in episodes for reward in own])[None, :, None]
    outcomes = [outcome for own, ending in episodes for outcome in [RUNNING] * (len(own) - 1) + [ending]]
    batch = batch_of([walk(range(len(outcomes) + 1))], np.c_[outcomes], rewards=rewards, judged=np.array([judged]))
    history = history or RewardHistory(1, 0.05)
    history.add_batch(batch | columns)
    return history


@pytest.mark.parametrize(
    ("rewards", "ending", "others", "is_a_win"),
    [
        ([-1, -1, 0], RUNNING, {}, True),
        ([1, 1, 1], RUNNING, {}, False),
        ([0, 0, -1], RUNNING, {}, False),
        ([0, 0, 0], SUCCESS, {"judged": True}, True),
        ([-1, -1, -1], TERMINATED, {}, True),
        ([-1, -1, -1], TERMINATED, {"judged": True}, False),
        ([-1, -1, -9], TERMINATED, {}, False),
        ([-1, -1, -1], TIME_LIMIT, {}, False),
        ([0, 0, 0], TERMINATED, {}, False),
        ([0, 0, 3], RUNNING, {"shaping": np.float32([[[0], [0], [3]]])}, False),
    ],
)
def test_what_is_a_win(rewards, ending, others, is_a_win):
    assert after((rewards, ending), **others).wins.ravel().tolist() == [False, False, is_a_win]


def test_where_most_steps_are_rewarded_each_of_them_is_a_win_of_its_own_size():
    assert after(([0, 1, 4], RUNNING)).wins.ravel().tolist() == [0, 0.25, 1]


WON, LOST = ([0] * 319 + [1], TERMINATED), ([0] * 320, TIME_LIMIT)


@pytest.mark.parametrize(
    ("episodes", "exploration"),
    [
        ([LOST], 1),
        ([WON, *[LOST] * 9], (1 - 0.1 / 0.9) * (1 - 32 / 3200)),
        ([*[WON] * 9, LOST], 0),
        ([(([0] * 63 + [1]) * 5, TIME_LIMIT)], 0.5),
        ([([0, 0, 0, 1], RUNNING)], 0),
    ],
    ids=["no win", "a tenth succeed", "nine tenths succeed", "a win in 64 steps", "frequent wins"],
)
def test_exploring_ends_as_episodes_succeed_or_wins_become_frequent(episodes, exploration):
    history = after(*episodes)
    assert history.team_exploration == pytest.approx(exploration, abs=1e-9)
    assert history.bonus_shares == pytest.approx([max(exploration, 0.05)])


def test_batches_in_which_no_episode_ends_do_not_start_it_again():
    history = after(WON)
    for _ in range(100):
        after(([0] * 10, RUNNING), history=history)
    assert history.team_exploration == 0


def test_the_success_of_an_exploration_worker_does_not_end_it():
    history = after(WON, history=after(LOST), scouting=np.array([True]))
    assert history.wins.any() and history.team_exploration == 1


@pytest.mark.parametrize(("loss", "is_safe"), [(0, True), (0.4, True), (0.6, False), (50, False)])
def test_wins_are_imitated_only_while_losses_are_a_twentieth_of_the_gains(loss, is_safe):
    assert after(([0, 0, 0, -loss, 10], RUNNING)).is_safe_to_imitate == is_safe


def trained(task, batches, **keys):
    algorithm = build_algorithm({"env": f"{known_optima.__file__}:{task}", "ppo.share_weights": True} | keys)
    rows = [row for row in figures(algorithm, batches)[-batches // 4 :] if row["episodes"]]
    return np.mean([row["return_mean"] for row in rows]), algorithm.learner


@pytest.mark.learning
@pytest.mark.parametrize("task", ["Lottery", "Gamble"])
def test_it_leaves_a_bad_bet_alone(task):
    """Random play loses 0.53 in one, and 0.96 in the other."""
    mean_return, _ = trained(task, 60)
    assert mean_return > -0.05


@pytest.mark.learning
def test_exploring_ends_once_a_cost_for_each_step_is_ended():
    mean_return, learner = trained("StepCost", 30)
    assert mean_return > -7.5 and learner.exploration == 0


def test_a_policy_rests_between_the_ends_of_long_episodes():
    """An episode spans 31 batches. Without the rule, the policy moves in every one of them."""
    algorithm = build_algorithm({"env": f"{known_optima.__file__}:Long", "ppo.share_weights": True})
    weight, at_rest = next(algorithm.learner.module_of(0).policy.actor.parameters()), []
    for _ in range(125):
        before, (row,) = weight.clone(), figures(algorithm, 1)
        at_rest.append(weight.equal(before))
        assert not (at_rest[-1] and row["episodes"])
    assert not any(at_rest[:31]) and sum(at_rest) > 20


@pytest.mark.learning
def test_a_choice_is_learned_in_a_batch_without_reward_or_bonus():
    """Random play gets 0.11."""
    mean_return, _ = trained("Early", 200, scheme="none", **{"ppo.kept_wins": 0})
    assert mean_return > 0.5


@pytest.mark.parametrize("least_weight", [0, 0.05])
def test_a_bonus_whose_weight_is_0_is_not_computed_and_comes_back_when_it_is_needed(build, least_weight):
    """On spread every step has a reward of its own, so exploring ends with the first batch."""
    algorithm = build(env="mpe/simple_spread", **{"novelty.least_weight": least_weight})
    first, second = (algorithm.train()["figures"] for _ in range(2))
    assert first["agent_0/lifelong"] > 0 and second["agent_0/bonus_weight"] == pytest.approx(0.3 * least_weight)
    assert np.isnan(second["agent_0/lifelong"]) == ("state" not in algorithm.last_batch) == (not least_weight)
    algorithm.learner._advantages.history._recent[0] = 0  # as if it had lost all that it had learned
    assert algorithm.train()["figures"]["agent_0/lifelong"] > 0
