"""A user's VectorEnv, in each autoreset mode."""

from functools import partial

import numpy as np
import pytest
from gymnasium import Env
from gymnasium.spaces import Box, Discrete, Tuple
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper

from cases import ROOT, figures
from novelty_envs.batched import TIME_LIMIT
from rllib_novelty import InputError, check, dry_run


class Counting(Env):
    """It pays 1 a step, and sees the time. An episode of 3 steps wins, and one of 5 runs out of time."""

    observation_space, action_space = Tuple([Box(0, 10, (1,))] * 2), Tuple([Discrete(3)] * 2)

    def __init__(self, length):
        self.length = length

    def seen(self):
        return (np.float32([self.time]),) * 2, {
            "action_mask": [np.eye(3)[self.time % 3]] * 2,
            "success": self.length == 3,
        }

    def reset(self, seed=None, options=None):
        self.time = 0
        return self.seen()

    def step(self, actions):
        assert actions == (self.time % 3,) * 2
        self.time += 1
        return self.seen()[0], 1.0, self.time == self.length == 3, self.time == self.length == 5, self.seen()[1]


def make(num_envs, mode, hidden, lengths):
    """Behind a wrapper, it is not known to take a `reset_mask`."""
    makers = [partial(Counting, lengths[index % len(lengths)]) for index in range(num_envs)]
    env = SyncVectorEnv(makers, autoreset_mode=AutoresetMode[mode])
    return VectorWrapper(env) if hidden else env


@pytest.mark.parametrize("lengths", [[3, 5], [5]], ids=str)
@pytest.mark.parametrize(
    ("mode", "hidden"), [("NEXT_STEP", False), ("NEXT_STEP", True), ("SAME_STEP", False), ("DISABLED", True)]
)
def test_a_reset_is_no_step(build, mode, hidden, lengths):
    env_config = {"mode": mode, "hidden": hidden, "lengths": lengths}
    algorithm = build(
        env="test_vector_envs:make", env_config=env_config, **{"ppo.num_envs": 2, "ppo.rollout_length": 30}
    )
    row, batch = algorithm.train()["figures"], algorithm.last_batch
    steps, acted = batch["steps"][0], batch["acted"][0]
    times = np.rint(5 * (steps.observations[:, 0] + 1))
    for env, length in enumerate((lengths * 2)[:2]):
        before, after = (times[rows[acted[:, env], env]] for rows in (steps.before, steps.after))
        assert before.tolist() == [time % length for time in range(len(before))] and (after == before + 1).all()
    assert acted.all() == (not (mode == "NEXT_STEP" and hidden and len(lengths) > 1))
    wins = np.count_nonzero(times[steps.after[acted[:, 0], 0]] == 3) if 3 in lengths else 0
    losses = np.count_nonzero(batch["endings"][0] == TIME_LIMIT)
    assert (row["episodes"], row["success_rate"]) == (wins + losses, wins / (wins + losses))
    assert row["return_mean"] == row["episode_length"] == (3 * wins + 5 * losses) / (wins + losses)


def test_the_example_gives_the_run_of_its_pettingzoo_twin_and_has_a_state(build):
    vector, twin = (
        build(env=f"{ROOT}/examples/{file}.py:Ladders", env_config={"rungs": 4}, **{"novelty.observation": "team"})
        for file in ("own_vector_env", "own_env")
    )
    np.testing.assert_equal(rows := figures(vector, 4), figures(twin, 4))
    assert rows[-1]["success_rate"] > 0 and (vector.description.state_size, twin.description.state_size) == (2, 0)
    assert "problem" not in {finding.level for finding in check(f"{ROOT}/examples/own_vector_env.py:Ladders")}


def test_the_number_of_environments_is_not_the_users_to_give():
    with pytest.raises(InputError, match="gets `num_envs` from ppo"):
        dry_run({"env": f"{ROOT}/examples/own_vector_env.py:Ladders", "env_config.num_envs": 4})
