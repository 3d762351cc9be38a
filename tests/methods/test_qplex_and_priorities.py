"""QPLEX and prioritised replay, which are written on the public names alone."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import team_code
from rllib_novelty import Episode
from rllib_novelty.methods.prioritised import PrioritisedBuffer
from rllib_novelty.methods.qplex import Qplex


@given(st.integers(0, 1000))
def test_the_teams_best_joint_action_is_each_agents_best_allowed_one(seed):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        mixer, all_values, state = Qplex(2, 4, 3), torch.randn(2, 3), torch.randn(4)
    masks = torch.tensor([[True, False, True], [True, True, True]])
    actions = torch.tensor(list(itertools.product([0, 2], range(3))))
    team = mixer(all_values[[0, 1], actions], state.expand(6, 4), all_values.expand(6, 2, 3), actions, masks)
    assert torch.equal(actions[team.argmax()], all_values.masked_fill(~masks, -99).argmax(dim=1))


def test_the_teams_value_by_hand_and_no_gradient_through_the_advantages():
    """With w = 2, b = 1, and lambda = 4 heads * 3 * 1/2 * 1/2. The first agent takes an action 4 under its best."""
    mixer = Qplex(2, 1, 3).requires_grad_(False)
    for weights in mixer.parameters():
        weights.zero_()
    for network, output in ((mixer.weights, -2), (mixer.biases, 1), *((key, 3) for key in mixer.keys)):
        network[-1].bias.fill_(output)
    all_values, actions = torch.tensor([[[5.0, 1, 9], [0, 7, 2]]], requires_grad=True), torch.tensor([[1, 1]])
    masks = torch.tensor([[[True, True, False], [True, True, True]]])
    team = mixer(all_values[..., 1], torch.ones(1, 1), all_values, actions, masks)
    assert team.item() == pytest.approx((2 * 5 + 1) + (2 * 7 + 1) + 3 * 2 * -4)
    assert torch.autograd.grad(team, all_values)[0].tolist() == [[[0, 2, 0], [0, 2, 0]]]


def test_an_agents_importance_depends_on_its_teammates_action():
    joint_actions = torch.tensor([[1.0, 0, 1, 0], [1, 0, 0, 1]])
    one, other = Qplex(2, 1, 2).importance(torch.ones(2, 1), joint_actions)[:, 0]
    assert one != other and min(one, other) > 0


@pytest.mark.slow
def test_a_lone_reward_makes_it_diverge_under_adam_and_not_under_its_own_optimiser(build):
    """The learning rate is 20 times the recipe's, so that a thousand updates show it."""
    keys = {"env": f"{team_code.__file__}:PaysOnce", "recipe": "qplex", "scheme": "none", "steps": 4000}
    keys |= {"replay.lr": 0.01, "replay.epsilon": 0.05, "ppo.num_envs": 16, "ppo.rollout_length": 20}

    def diverges(seed, settings):
        algorithm = build(**keys | settings, seed=seed)
        return any(algorithm.train()["figures"]["agent_0/grad_norm"] > 100 for _ in range(13))

    assert not any(diverges(seed, {}) for seed in range(3))
    assert any(diverges(seed, {"replay.optimiser": "adam"}) for seed in range(3))


def test_episodes_are_drawn_by_their_errors_and_weighed_against_that():
    buffer = PrioritisedBuffer({})
    for steps in range(3):
        buffer.add(Episode(b"", steps, 0, 0))
    buffer.update(buffer.episodes[:2], np.array([32, 1 / 32]))  # to the power of 0.6, those are 8 and 1 / 8
    buffer.add(Episode(b"", 3, 0, 0))
    drawn, weights = buffer.sample(40_000, np.random.default_rng(0))
    numbers, shares = np.array([episode.steps for episode in drawn]), np.array([8, 1 / 8, 1, 8])
    np.testing.assert_allclose(np.bincount(numbers) / len(numbers), shares / shares.sum(), atol=0.005)
    np.testing.assert_allclose(weights, (shares[numbers] * 8) ** -0.4, rtol=1e-4)


def test_the_buffer_is_told_each_episodes_mean_absolute_error(build):
    """Untrained values are near 0, so in a game of one step the error is the reward."""
    keys = {"mixer": "vdn", "buffer": "prioritised", "lr": 1e-9, "batch_episodes": 50, "episodes_per_update": 20}
    algorithm = build(env=f"{team_code.__file__}:Matrix", scheme="none", learner="replay", replay=keys)
    algorithm.train()
    drawn = [
        (own.priority, abs(own.total_reward)) for own in algorithm.learner.buffer.episodes if own.priority != 1
    ]
    assert len(drawn) > 50 and len({reward for _, reward in drawn}) == 3
    np.testing.assert_allclose(*zip(*drawn, strict=True), atol=0.2)
