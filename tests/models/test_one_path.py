"""An evaluation, `play`, `load_policy` and training act alike, and an action space's units do not matter."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tasks_with_answers
from cases import whole_run
from novelty_envs.outside.actions import TeamActions
from novelty_envs.outside.agents import Agent
from rllib_novelty import InputError, build_algorithm, check, dry_run, load_policy, play
from stored_runs import store_algorithm

TASKS = f"{tasks_with_answers.__file__}:"
SMALL = {"scheme": "none", "ppo.num_envs": 2, "ppo.rollout_length": 7, "model.hidden": 8, "evaluation.episodes": 2}
ACTORS = {
    "no memory": {},
    "GRU": {"ppo.recurrent": True, "model.memory": "gru"},
    "shared minimal GRU": {"ppo.recurrent": True, "ppo.share_weights": True},
    "Q-learner with its last action": {"learner": "replay"},
}


@settings(max_examples=16)
@given(
    others=st.lists(st.text("xx.", min_size=9, max_size=9), min_size=1, max_size=2),
    actors=st.sampled_from(list(ACTORS)),
    seed=st.integers(0, 9),
)
@example(others=["xxx..xxx."], actors="GRU", seed=0)
def test_every_way_to_play_a_team_has_the_same_return(others, actors, seed):
    lives, rng = ["x" * 9, *others], np.random.default_rng(seed)
    algorithm = build_algorithm(SMALL | ACTORS[actors] | {"env": TASKS + "Lives", "env_config.lives": lives})
    algorithm.set_weights(  # large ones, under which a memory decides the actions
        {
            name: {
                key: array + rng.normal(0, 1, array.shape).astype("f4") * key.startswith("actor")
                for key, array in arrays.items()
            }
            for name, arrays in algorithm.get_weights().items()
        }
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = store_algorithm(Path(scratch, "run"), algorithm, 1)
        policy, played = load_policy(folder), play(folder, episodes=2, greedy=True, trust_code=True)
    env, by_hand = tasks_with_answers.Lives(lives), []
    for _ in range(2):
        (seen, infos), total = env.reset(), 0
        policy.reset()
        while env.agents:
            seen, rewards, *_, infos = env.step(policy.act(seen, infos, greedy=True, agents=env.agents))
            total += sum(rewards.values())
        by_hand.append(total / sum("x" in life for life in lives))
    evaluated = algorithm.evaluate()["figures"]["evaluation/greedy_return_mean"]
    assert [*played["return"], *by_hand] == pytest.approx([evaluated] * 4)


def test_an_agent_who_never_comes_does_not_count_in_the_return():
    task = {"env": TASKS + "Lives", "env_config": {"lives": ["x", "x", "."], "reward": 1}}
    algorithm = build_algorithm(SMALL | task | {"adapter.success": "return >= 1"})
    trained, evaluated = algorithm.train(), algorithm.evaluate()
    assert trained["figures"]["return_mean"] == evaluated["figures"]["evaluation/return_mean"] == pytest.approx(1)
    assert trained["figures"]["success_rate"] == 1
    assert [own["env_runners"]["episode_return_mean"] for own in (trained, evaluated)] == pytest.approx([2, 2])


def mapped(space, actions, raw=False):
    team = TeamActions([Agent.of("a", Discrete(2), space)], raw)
    return team.in_its_space(0, np.float32(actions)[:, None])[:, 0]


@pytest.mark.parametrize(
    ("space", "expected", "raw"),
    [
        (Box(1e4, 9e4), [1e4, 5e4, 7e4], [1e4, 1e4, 1e4]),
        (Box(0, 2), [0, 1, 1.5], [0, 1, 1.5]),
        (Box(5, np.inf), 5 + 5 * np.exp([-2, 0, 0.5]), [5, 5, 5]),
        (Box(-np.inf, 0), -np.exp([2, 0, -0.5]), [-2, 0, 0]),
        (Box(-np.inf, np.inf), np.sinh([-2, 0, 0.5]), [-2, 0, 0.5]),
        (Box(0, np.finfo("f4").max), np.exp([-2, 0, 0.5]), [0, 0, 0.5]),
        (Box(0, 10**6, dtype=int), [0, 500_000, 750_000], [0, 0, 0]),
    ],
    ids=str,
)
def test_standard_units_are_mapped_to_any_box(space, expected, raw):
    np.testing.assert_allclose(mapped(space, [-2, 0, 0.5]), expected, rtol=1e-6)
    np.testing.assert_allclose(mapped(space, [-2, 0, 0.5], raw=True), raw)
    assert all(space.contains(action[None]) for action in mapped(space, [-1e9, 1e9]))


PRICES = [
    {"low": 5},
    {"low": 1e4, "high": 9e4, "best": 3e4},
    {"low": 0, "best": 2e-3},
    {"high": -100, "best": -3e4},
    {"best": 500},
]


@pytest.mark.learning
@pytest.mark.parametrize("task", PRICES, ids=str)
def test_a_price_is_learned_in_any_units_and_not_from_raw_actions(task):
    keys = {"env": TASKS + "Price", "env_config": task, "scheme": "none", "steps": 150_000, "ppo.rollout_length": 4}
    keys["ppo.optimiser"] = "adam"  # on so small a batch, SOAP would take most of the time
    assert whole_run(keys)[-1]["evaluation/greedy_return_mean"] > -0.05
    if task == {"low": 1e4, "high": 9e4, "best": 3e4}:
        assert whole_run(keys | {"adapter.raw_actions": True})[-1]["evaluation/greedy_return_mean"] < -0.5


def test_multibinary_actions_are_learned_and_other_spaces_are_refused_with_advice_that_works():
    rows = whole_run({"env": TASKS + "Switches", "scheme": "none", "steps": 4096, "ppo.rollout_length": 4})
    assert rows[0]["return_mean"] < 0.6 and rows[-1]["evaluation/greedy_return_mean"] == 1
    with pytest.raises(InputError, match="Give it one Discrete, MultiDiscrete, MultiBinary or Box"):
        Agent.of("a", Discrete(2), Dict(move=Discrete(2)))


@pytest.mark.parametrize("learner", ["ppo", "pqn"])
def test_a_huge_reward_is_named_and_the_largest_allowed_trains(learner):
    keys = {"env": TASKS + "Jackpot", "learner": learner, "recipe": "paper", "ppo.rollout_length": 2}
    with pytest.raises(InputError, match=r"the task's reward reaches 1e\+25"):
        build_algorithm(keys | {"env_config.size": 1e25}).train()
    assert "the task's reward reaches" in check(keys | {"env_config.size": 1e25})[-1].text
    algorithm = build_algorithm(keys | {"env_config.size": 9e11})
    assert [algorithm.train()["figures"]["return_mean"] > 0 for _ in range(2)] == [True, True]


def test_noisy_observations_are_not_taken_for_a_restart():
    assert dry_run(TASKS + "Noisy")
    with pytest.raises(InputError, match="seems to ignore options"):
        dry_run({"env": TASKS + "Noisy", "env_config.ignores_mask": True})


@pytest.mark.parametrize(
    ("task", "needed"),
    [
        (
            {"env": "rware-tiny-2ag-v2"},
            32 * 2048,
        ),  # four episodes of 500 steps in each environment, in batches of 64
        ({"env": TASKS + "Lives", "env_config": {"lives": ["x" * 3600] * 2, "reward": 1}}, 4 * 3600 * 32),
    ],
)
def test_a_replay_learner_that_would_never_update_is_refused_with_the_steps_that_it_needs(task, needed):
    with pytest.raises(InputError, match=f"before the first update.* about {needed:,} steps"):
        dry_run(task | {"learner": "replay", "steps": 30_000})
    assert dry_run(task | {"learner": "replay", "steps": needed})


def test_a_finished_q_learner_is_greedy(build):
    algorithm = build(env="Foraging-5x5-2p-1f-v3", learner="pqn", steps=200)
    row = algorithm.train()["figures"]
    assert row["evaluation/episode_length"] == row["evaluation/greedy_episode_length"]
    assert algorithm._actors().policies[0].distribution.epsilon == 0
