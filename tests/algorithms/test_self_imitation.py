"""Self-imitation, correlated sampling and exploration workers: what `robust` does while it explores."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cases import SMALL, assert_same_state, batch_of, figures, random_batches, walk, whole_run
from novelty_envs.batched import RUNNING, TERMINATED, TIME_LIMIT
from rllib_novelty import InputError, dry_run
from rllib_novelty.algorithms.ppo import self_imitation_loss
from rllib_novelty.algorithms.ppo_config import Ppo
from rllib_novelty.algorithms.self_imitation import SelfImitationBuffer, trajectories_to
from rllib_novelty.runs.checkpoint import pack, unpack
from rllib_novelty.sampling.exploring import explored, explorers_actions

ROBUST = {"recipe": "robust"}
# A team that acts at random is paid here about once in a batch.
SELDOM = ROBUST | {"env": "Foraging-5x5-2p-1f-coop-v3", "novelty.observation": "state", "ppo.scouts": 0.5}
PLAIN_PPO = {"scheme": "none", "ppo.kept_wins": 0}


def one_walk(rewards, outcomes=None, scouting=False):
    steps = walk(range(len(rewards) + 1))
    outcomes = np.c_[outcomes or [RUNNING] * len(rewards)]
    return batch_of([steps], outcomes, rewards=np.float32(rewards)[None, :, None], scouting=np.array([scouting]))


@given(st.integers(0, 1000), st.sampled_from([5, 80]))
def test_a_lead_up_is_the_last_steps_of_its_episode(seed, length):
    rng, gamma = np.random.default_rng(seed), 0.9
    (steps,), _ = random_batches(seed, np.arange(9.0)[:, None], [length], end_chance=0.03)
    ends = np.roll(steps.first, -1, axis=0) * rng.choice([TERMINATED, TIME_LIMIT], steps.first.shape)
    batch = batch_of([steps, steps], ends, rewards=rng.random((2, length, 3), np.float32))
    time, env, won = rng.integers(length), rng.integers(3), np.zeros((2, length, 3), np.float32)
    won[1, time, env] = 0.5

    wins = trajectories_to(batch, won, np.zeros((length, 3), int), (np.array([time]), np.array([env])), gamma)

    start = max(np.flatnonzero(steps.first[: time + 1, env])[-1], time - 63)
    count = time + 1 - start
    assert not wins.weights[0, 0].any() and not wins.weights[0, 1, :-count].any()
    assert wins.first[0, 1, -count:].tolist() == [True] + [False] * (count - 1)
    for place, step in enumerate(range(start, time + 1), -count):
        assert wins.observations[0, 1, place] == steps.observations[steps.before[step, env]]
        assert wins.actions[0, 1, place] == steps.actions[step, env]
        paid = sum(gamma ** (later - step) * batch["rewards"][1, later, env] for later in range(step, time + 1))
        later = gamma ** (time + 1 - step) * (ends[time, env] != TERMINATED)
        found = wins.weights[0, 1, place], wins.returns[0, 1, place], wins.discounts[0, 1, place]
        np.testing.assert_allclose(found, (0.5 * 0.96 ** (time - step), paid, later), rtol=1e-4)


def add(kept, episodes, scouting=False):
    """A batch of 512 steps. It ends with those episodes, each a list of its rewards."""
    episodes = [[0] * (512 - sum(map(len, episodes))), *episodes]
    outcomes = [outcome for own in episodes for outcome in [RUNNING] * (len(own) - 1) + [TIME_LIMIT]]
    batch = one_walk(np.concatenate(episodes), outcomes, scouting)
    kept.add(batch, batch["rewards"] > 0)
    return kept.draw(np.random.default_rng(0))


def test_wins_are_repeated_as_far_as_the_policy_lacks_them_and_then_dropped():
    kept = SelfImitationBuffer(Ppo(kept_wins=4, num_envs=1))
    assert add(kept, []) is None
    assert len(add(kept, [[1]] * 3, scouting=True).stages) == 3
    assert len(add(kept, [[1]] * 11).stages) == 2  # the rate is a fifth of those eleven
    assert add(kept, [[1]] * 20) is None and kept.get_state()["wins"] == {}


def test_a_second_win_in_an_episode_is_kept_once_the_first_is_frequent_and_only_the_steps_between_them():
    kept = SelfImitationBuffer(Ppo(kept_wins=4, num_envs=1))
    drawn = add(kept, [[0, 1]] * 30 + [[0, 1, 0, 0, 1]])
    assert drawn.stages.tolist() == [1] and np.count_nonzero(drawn.weights) == 3


def with_kept_wins(algorithm):
    for _ in range(30):
        algorithm.train()
        if wins := algorithm.learner._self_imitation.draw(np.random.default_rng(0)):
            return wins
    raise AssertionError("no win was kept")


def test_the_loss_is_the_formula_over_single_steps(build):
    algorithm = build(**SELDOM)
    wins, learner = with_kept_wins(algorithm), algorithm.learner
    later = 0.25
    learner._self_imitation = SimpleNamespace(add=lambda *_: None, draw=lambda _: wins)
    targets = SimpleNamespace(estimates={"critic": SimpleNamespace(values=np.full((2, 1, 1), later, np.float32))})
    minibatch = learner._evaluate(learner._trajectories({}, targets))
    networks, terms = learner.modules["agent_1"], []
    for win, time in np.argwhere(wins.weights[:, 1]):
        at = win, 1, time
        inputs = torch.from_numpy(networks.policy.layout([wins.observations[at][None]], 1))
        log_prob = torch.distributions.Categorical(logits=networks.actor(inputs)[0]).logits[wins.actions[at]]
        wanted = networks.outputs_of("critic", np.float32([wins.returns[at] + later * wins.discounts[at]]))
        error = abs(networks.critic(inputs).item() - wanted.item())
        terms.append(-wins.weights[at] * log_prob.item() + (error**2 / 2 if error < 10 else 10 * (error - 5)))
    found = self_imitation_loss(minibatch, learner.critic_values(minibatch))
    assert found[1].item() == pytest.approx(np.mean(terms), rel=1e-3)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"ppo.recurrent": True, "ppo.share_weights": True},
        {"ppo.critic": "state", "ppo.share_weights": True},
        pytest.param({"ppo.critic": "central", "num_env_runners": 1}, marks=pytest.mark.cluster),
    ],
    ids=str,
)
def test_a_run_with_kept_wins_and_scouts_resumes_exactly(build, keys):
    unbroken, resumed = build(**SELDOM, **keys), build(**SELDOM, **keys | {"num_env_runners": 0})
    with_kept_wins(unbroken)
    resumed.set_state(unpack(pack(unbroken.get_state())))
    np.testing.assert_equal(figures(resumed, 2), figures(unbroken, 2))
    assert unbroken.last_batch["scouting"].any()
    assert_same_state(resumed.get_state(), unbroken.get_state())


def test_shared_draws_leave_each_agents_own_numbers_uniform():
    rng = np.random.default_rng(0)
    uniforms, scouts = explored(rng.random((400, 3, 100)), Ppo(shared_draws=0.8, scouts=0.4), 0.5, rng)
    assert (uniforms[:, 1] == uniforms[:, 2]).mean() == pytest.approx(0.4, abs=0.01)
    for own in uniforms.swapaxes(0, 1):
        np.testing.assert_allclose(np.histogram(own, 10, (0, 1))[0] / own.size, 0.1, atol=0.006)
    assert scouts.shape == (400, 3, 20) and (scouts == scouts[:, :1]).all()
    # With a mean hold of 6 ** u, for a uniform u, a number is new with the chance (1 - 1 / 6) / ln 6 on average.
    many = explored(rng.random((50, 1, 4000)), Ppo(scouts=0.5), 1.0, rng)[1]
    assert (many[1:] != many[:-1]).mean() == pytest.approx(5 / 6 / np.log(6), abs=0.02)


def test_without_shared_draws_no_two_agents_get_one_number():
    rng = np.random.default_rng(0)
    for numbers in explored(rng.random((50, 2, 16)), Ppo(shared_draws=0, scouts=0.5), 1.0, rng):
        assert numbers.size and not np.isin(numbers[:, 0], numbers[:, 1]).any()


def test_a_scout_takes_each_allowed_action_equally_often_and_the_dead_the_first():
    numbers = np.tile((np.arange(6) + 0.5) / 6, (3, 1))
    masks = np.repeat(np.float32([[0, 1, 0, 1, 1], [1, 0, 0, 0, 1], [0, 0, 0, 0, 0]])[:, None], 6, axis=1)
    assert explorers_actions(numbers, masks, 5).tolist() == [[1, 1, 3, 3, 4, 4], [0, 0, 0, 4, 4, 4], [0] * 6]
    assert explorers_actions(numbers, masks[..., :0], 3)[0].tolist() == [0, 0, 1, 1, 2, 2]


def test_ppo_learns_nothing_from_the_steps_of_scouts_and_their_episodes_are_not_logged(build):
    def weights_after(change):
        algorithm = build(**ROBUST, **{"ppo.scouts": 0.25})
        row = figures(algorithm, 2)[-1]
        assert row["episodes"] == np.count_nonzero(algorithm.last_batch["outcomes"][:, 2:]) == 6
        batch = algorithm.connectors(algorithm.sample())
        assert batch["scouting"].tolist() == [True] * 2 + [False] * 6
        np.testing.assert_allclose(batch["log_probs"][..., :2], -np.log(4), rtol=1e-6)
        batch["bonus_rewards"][..., change] += np.random.default_rng(0).random((2, 25), np.float32)
        batch["steps"][0].actions[:, change] = 0
        algorithm.learner.update(batch)
        return algorithm.get_weights()["agent_0"]["actor.flat"]

    np.testing.assert_array_equal(weights_after(0), weights_after(1))
    assert not np.array_equal(weights_after(0), weights_after(2))


@pytest.mark.parametrize(
    "keys", [{"recipe": "paper"}, ROBUST | PLAIN_PPO, ROBUST | {"env": "mpe/simple_spread"}], ids=str
)
def test_the_papers_recipe_and_a_task_that_pays_often_share_no_numbers(build, keys):
    algorithm = build(**keys)
    for _ in range(3):
        algorithm.train()
        assert algorithm.learner.exploration == 0


def test_a_bonus_inside_the_reward_would_hide_the_wins(build, tmp_path):
    assert build(**ROBUST, **{"ppo.bonus_critic": False}).trial.ppo.kept_wins == 0
    with pytest.raises(InputError, match=r"Set ppo\.bonus_critic too"):
        dry_run(SMALL | {"ppo.kept_wins": 8}, out=tmp_path)


@pytest.mark.learning
def test_the_win_alone_teaches_3m_from_random_starts_and_does_not_without_the_bonus():
    task = ROBUST | {"env": "smac-sim/3m", "env_config.random_starts": True, "ppo.share_weights": True}
    assert whole_run(task | {"steps": 1.2e6, "stop_at_success": 0.4})[-1]["evaluation/success_rate"] > 0.25
    assert whole_run(task | {"steps": 4e5, "scheme": "none"})[-1]["evaluation/success_rate"] < 0.05
