"""The entropy that a policy keeps while its task pays nothing."""

import numpy as np
import pytest

from cases import batch_of, figures, walk
from novelty_envs.batched import RUNNING, TERMINATED
from rllib_novelty.algorithms.ppo import added_entropy_coef, entropy_share
from rllib_novelty.algorithms.reward_history import RewardHistory


@pytest.mark.parametrize(
    ("chances", "choices", "weight"),
    [
        ([1 / 4, 1 / 4], [4, 4], 0),  # uniform
        ([1 / 2, 1 / 2], [4, 4], 0),  # 2 bits of 4, which is the floor
        ([1, 1 / 2], [4, 4], 0.15),  # half of the floor
        ([1, 1], [4, 4], 0.3),
        ([1, 1 / 2], [1, 16], 0.15),  # a step with one allowed action asks for no entropy
        ([1, 1], [1, 1], 0),
        ([], [], 0),  # the agent never acted
    ],
)
def test_the_added_weight_follows_what_the_entropy_lacks(chances, choices, weight):
    assert added_entropy_coef(0.5, entropy_share(np.log(chances), np.log(choices))) == pytest.approx(weight)


@pytest.mark.parametrize(
    ("batches", "terminates", "is_silent"),
    [
        ([[0, 0]], False, True),
        ([[-1, -1]], False, True),  # a cost for each step
        ([[0, 5], [0, 0]], False, True),  # one lucky win, some time ago
        ([[0, 0], [0, 5]], False, False),
        ([[0, 1], [1, 1]], False, False),  # it has learned to be paid at every step
        ([[1, 1]], True, False),  # it is paid for staying alive
        ([[-1, -1]], True, False),  # it has found the way out
    ],
)
def test_a_task_is_silent_while_it_pays_only_its_least(batches, terminates, is_silent):
    history = RewardHistory(1, 0.05)
    for rewards in batches:
        endings = [[RUNNING], [TERMINATED if terminates else RUNNING]]
        history.add_batch(batch_of([walk([0, 1, 2])], endings, rewards=np.float32([np.c_[rewards]])))
    assert history.is_silent.tolist() == [is_silent]


@pytest.mark.learning
def test_the_floor_holds_the_entropy_up_only_while_the_task_is_silent(build):
    def entropy(env, floor, iterations):
        keys = {"ppo.num_envs": 16, "ppo.rollout_length": 100, "ppo.entropy_coef": 0, "ppo.lr": 0.003}
        rows = figures(build(env=env, recipe="robust", **keys, **{"ppo.entropy_floor": floor}), iterations)
        return np.mean([[row["agent_0/entropy"], row["agent_1/entropy"]] for row in rows[-20:]])

    assert entropy("grid/pass", 0.99, 60) > 1.2 * entropy("grid/pass", 0, 60)  # twenty seeds gave 1.29 to 2.3
    assert entropy("mpe/simple_spread", 0.99, 20) == entropy("mpe/simple_spread", 0, 20)
