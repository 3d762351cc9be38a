"""VMAS, MaMuJoCo and JaxMARL by name, against the packages themselves."""

import random
import sys

import numpy as np
import pytest
import torch
from gymnasium.vector.utils import batch_space
from pettingzoo.test import parallel_api_test

from cases import figures
from novelty_envs import parallel_env
from novelty_envs.batched import RUNNING, TERMINATED, TIME_LIMIT
from novelty_envs.catalog import load_task
from novelty_envs.extras.vmas import BENCHMARL, Scenario
from novelty_envs.stepping import random_actions
from rllib_novelty import InputError, dry_run

pytestmark = pytest.mark.slow

TINY = {"ppo.num_envs": 3, "ppo.rollout_length": 12, "ppo.minibatches": 1, "ppo.epochs": 1}


@pytest.mark.parametrize(
    ("scenario", "keys"), [("balance", {"n_agents": 4}), ("navigation", {"n_agents": 3, "shared_rew": False})]
)
def test_each_agent_gets_vmas_own_reward_for_its_action(scenario, keys):
    import vmas

    ours, rng = load_task(f"vmas/{scenario}").batched(range(5)), np.random.default_rng(0)
    theirs = vmas.make_env(scenario, 5, **keys)
    theirs.reset(seed=random.Random("0 0").getrandbits(31))  # that of the first episode of the first copy
    for _ in range(20):
        ours.step(actions := rng.normal(size=(keys["n_agents"], 5, 2)).astype(np.float32))
        seen, rewards, *_ = theirs.step(list(torch.tensor(actions).clamp(-1, 1)))
        np.testing.assert_allclose(ours.rewards, torch.stack(rewards), atol=1e-5)
        np.testing.assert_allclose(ours.observations[..., :-2], torch.stack(seen), atol=1e-5)


@pytest.mark.parametrize("keys", [{}, {"continuous_actions": False, "multidiscrete_actions": True}], ids=str)
def test_an_evaluation_leaves_vmas_training_as_it_was(build, keys):
    settings = TINY | {"env": "vmas/navigation", "env_config": keys | {"max_steps": 5}, "adapter.infos": "pos_rew"}
    plain, evaluated = (
        figures(build(**settings | more), 2)[1] for more in ({}, {"evaluation": {"every": 1, "episodes": 1}})
    )
    np.testing.assert_equal({name: evaluated[name] for name in plain}, plain)
    assert np.isfinite(plain["info/pos_rew/sum"])


def test_the_cheetahs_return_is_gymnasiums_for_the_joined_actions(build, tmp_path, monkeypatch, capfd):
    import gymnasium

    monkeypatch.chdir(tmp_path)
    algorithm = build(env="mamujoco/HalfCheetah-2x3", **TINY | {"ppo.critic": "state"})
    batch, source = algorithm.sample(), algorithm.runners._local._sampler.env.source.env(0)
    cheetah, names = gymnasium.make("HalfCheetah-v5"), source.possible_agents
    cheetah.reset(seed=source.single_agent_env.unwrapped.np_random_seed)
    for time in range(12):
        own = {name: steps.actions[time, 0].clip(-1, 1) for name, steps in zip(names, batch["steps"], strict=True)}
        reward = cheetah.step(source.map_local_actions_to_global_action(own))[1]
        assert batch["extrinsic"][:, time, 0] == pytest.approx(reward, abs=1e-4)
    assert not list(tmp_path.iterdir()) and "WARNING" not in "".join(capfd.readouterr())


def test_hanabi_is_the_packages_game_under_its_masks():
    import jax
    import jaxmarl

    task, rng, theirs = load_task("jaxmarl/Hanabi"), np.random.default_rng(0), jaxmarl.make("hanabi")
    ours, facts, ended = task.batched(range(7)), task.describe(), 0
    step = jax.jit(lambda state, actions: theirs.step_env(jax.random.key(0), state, actions))
    for _ in range(30):
        state = jax.tree.map(lambda array: array[3], ours.source.env(0)._now[1])  # the deck decides all
        ours.step(actions := random_actions(ours.observations, facts, rng))
        seen, state, rewards, dones, _ = step(state, dict(zip(theirs.agents, actions[:, 3], strict=True)))
        assert ours.rewards[:, 3].tolist() == [rewards[agent] for agent in theirs.agents]
        assert ours.outcomes[3] == (TERMINATED if dones["__all__"] else RUNNING)
        for row, agent in zip(ours.observations[:, 3], theirs.agents, strict=True) if not dones["__all__"] else ():
            np.testing.assert_allclose(row, np.append(seen[agent], theirs.get_legal_moves(state)[agent]), atol=1e-6)
        ended += bool(dones["__all__"])
        going_on, before = ours.outcomes == RUNNING, ours.observations.copy()
        ours.reset(ours.outcomes.copy())
        np.testing.assert_array_equal(ours.observations[:, going_on], before[:, going_on])
    assert ended


def test_overcooked_v2_trains_and_its_end_is_a_time_limit(build):
    keys = {"env_config": {"layout": "cramped_room", "max_steps": 9}, "ppo.num_envs": 7}
    algorithm = build(env="jaxmarl/overcooked_v2", **TINY | keys | {"adapter.infos": "shaped_reward.agent_0"})
    row = algorithm.train()["figures"]
    assert algorithm.last_batch["outcomes"][:, 0].tolist() == [RUNNING] * 8 + [TIME_LIMIT] + [RUNNING] * 3
    assert algorithm.description.shape == (4, 5, 30) and np.isfinite(row["info/shaped_reward.agent_0/sum"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("vmas/balanse", "Did you mean 'vmas/balance'"),
        ("jaxmarl/overcooked-v2", "Did you mean 'jaxmarl/overcooked_v2'"),
        ("mamujoco/HalfCheetah", "not of the form .* Did you mean 'mamujoco/HalfCheetah"),
        ("mamujoco/Cheetah-2x3", "no robot called Cheetah"),
        ("mamujoco/HalfCheetah-5x5", "5x5"),
    ],
)
def test_a_bad_name_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        dry_run(name)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "vmas", None)
    with pytest.raises(InputError, match="Install the extra `vmas`"):
        dry_run("vmas/balance")


def test_every_scenario_of_vmas_is_taken_and_has_benchmarls_time_limit():
    import vmas

    limits = dict.fromkeys(["ball_passage", "football", "joint_passage", "joint_passage_size", "passage"], 500)
    for scenario in [*vmas.scenarios, *vmas.mpe_scenarios, *vmas.debug_scenarios]:
        env = Scenario(2, scenario, **BENCHMARL.get(scenario, {}))
        assert env._env.max_steps == (limits | {"multi_give_way": 200}).get(scenario, 100)
        assert np.shape(env.step(batch_space(env.single_action_space, 2).sample())[1])[1:] == (2,)


@pytest.mark.parametrize("scenario", ["wheel", "asym_joint"])
def test_vmas_trains_with_rewards_in_a_column_and_with_noisy_observations(build, scenario):
    row = build(env=f"vmas/{scenario}", **TINY | {"env_config.max_steps": 5}).train()["figures"]
    assert row["episodes"] == 6 and np.isfinite(row["return_mean"])


def test_every_agent_of_a_robot_sees_its_whole_state_as_in_harl():
    env = load_task("mamujoco/HalfCheetah-2x3").batched([0])
    np.testing.assert_allclose(env.observations[:, 0, :17], [env.global_state()[0]] * 2)


def test_a_jaxmarl_task_that_counts_rounds_ends_by_its_time_limit():
    task = load_task("jaxmarl/coin_game", {"num_inner_steps": 2, "num_outer_steps": 2})
    env, outcomes = task.batched(range(7)), []
    for _ in range(4):
        env.step(np.zeros((2, 7), np.int32))
        outcomes.append(env.outcomes[0])
    assert outcomes == [RUNNING] * 3 + [TIME_LIMIT]


def test_a_vmas_scenario_from_a_users_class_is_the_same_task_as_by_its_name(build, tmp_path):
    (file := tmp_path / "mine.py").write_text(
        "from vmas.scenarios import transport\nclass Mine(transport.Scenario): ..."
    )
    keys = TINY | {"env_config": {"n_agents": 2, "max_steps": 5}}
    own, named = build(env=f"{file}:Mine", **keys), build(env="vmas/transport", **keys)
    assert own.description.num_agents == 2 and own.trial.family.name == "vmas"
    np.testing.assert_equal(figures(own, 2), figures(named, 2))


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("vmas/navigation", {"max_steps": 7}),
        ("mamujoco/Hopper-3x1", {}),
        ("jaxmarl/coin_game", {"num_inner_steps": 2, "num_outer_steps": 2}),
        ("mpe/simple_spread", {"backend": "package"}),
    ],
)
def test_parallel_env_serves_the_packages_tasks(name, keys):
    env = parallel_env(name, **keys)
    parallel_api_test(env, num_cycles=30)
    first, again = (env.reset(seed=3)[0] for _ in range(2))
    np.testing.assert_equal(first, again)
