"""The field's tasks and baseline bonuses, by name."""

import itertools
import sys

import gymnasium
import numpy as np
import pytest
import torch

from cases import SMALL, walk, whole_run
from novelty_envs import env_names, parallel_env
from novelty_envs.batched import RUNNING, SUCCESS, TIME_LIMIT
from novelty_envs.catalog import load_task
from novelty_envs.outside.tuple_env import TupleEnv
from novelty_envs.stepping import random_actions
from rllib_novelty import InputError, check, dry_run
from rllib_novelty.bonuses.building import build_estimator
from rllib_novelty.bonuses.estimators import ngu
from rllib_novelty.config.identity import shown
from rllib_novelty.planning.experiment import trial_config

FORAGING, WAREHOUSE = "lbforaging:Foraging-8x8-2p-2f-coop-v3", "rware:rware-tiny-2ag-v2"
CRAMPED_WAREHOUSE = {"layout": "xgx\n.g.", "request_queue_size": 1, "max_steps": 60}  # where random play delivers


@pytest.mark.parametrize("reward", ["team", "individual"])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [("lbforaging:Foraging-5x5-2p-1f-v3", {"max_episode_steps": 60}), (WAREHOUSE, CRAMPED_WAREHOUSE)],
)
def test_returns_equal_a_plain_loop_over_the_package(build, monkeypatch, name, arguments, reward):
    seeds, reset = [], TupleEnv.reset

    def noting(env, seed):
        seeds.append(seed)
        return reset(env, seed)

    monkeypatch.setattr(TupleEnv, "reset", noting)
    size = {"ppo.num_envs": 1, "ppo.rollout_length": 1500}
    algorithm = build(
        env=name, env_config=arguments | {"reward": reward, "backend": "package"}, scheme="none", **size
    )
    seeds.clear()
    row, batch = algorithm.train()["figures"], algorithm.last_batch
    spec = gymnasium.spec(name.partition(":")[2])
    env = gymnasium.envs.registration.load_env_creator(spec.entry_point)(**spec.kwargs | arguments)
    returns, total, length = [], 0, 0
    env.reset(seed=seeds[0])
    for time in range(1500):
        _, rewards, done, _, _ = env.step([int(steps.actions[time, 0]) for steps in batch["steps"]])
        paid = [sum(rewards)] * 2 if reward == "team" else rewards
        assert batch["extrinsic"][:, time, 0].tolist() == pytest.approx(paid)
        total, length = total + np.mean(paid), length + 1
        is_won = name != WAREHOUSE and not env.field.any()
        assert batch["outcomes"][time, 0] == (SUCCESS if is_won else TIME_LIMIT if length == 60 else RUNNING)
        if done:
            returns.append(total)
            total = length = 0
            env.reset(seed=seeds[len(returns)])
    assert row["return_mean"] == pytest.approx(np.mean(returns)) and len(set(returns)) > 1


def test_a_task_keeps_its_name_and_a_missing_package_is_named(monkeypatch):
    trials = dry_run({}, grid={"env": [FORAGING, WAREHOUSE, "Foraging-5x5-2p-1f-v3"]})
    assert [trial.name for trial in trials[:2]] == [
        "env=lbforaging-Foraging-8x8-2p-2f-coop-v3",
        "env=rware-rware-tiny-2ag-v2",
    ]
    assert shown("env", trials[0].config.env) == FORAGING
    for name, message in (
        ("lbforaging:Foraging-8x8-2p-2f-coop-v2", "Did you mean 'lbforaging:Foraging-8x8-2p-2f-coop-v3'"),
        ("CartPole-v1", "should be tuples"),
    ):
        with pytest.raises(InputError, match=message):
            dry_run(name)
    monkeypatch.setitem(sys.modules, "rware", None)
    with pytest.raises(InputError, match="Run: pip install rware"):
        dry_run({"env": WAREHOUSE, "env_config.backend": "package"})


def test_check_says_when_the_bonus_dwarfs_foragings_reward():
    def says_so(config, **overrides):
        return any("out of scale" in finding.text for finding in check(config, overrides=overrides))

    assert (
        says_so(FORAGING, scheme="lifelong", recipe="paper")
        and not says_so("foraging")
        and not says_so("grid/pass")
    )


def test_every_kitchen_that_the_package_ships_plays_on_to_step_400():
    from pathlib import Path

    from overcooked_ai_py.static import LAYOUTS_DIR

    names = [f"overcooked/{path.stem}" for path in Path(LAYOUTS_DIR).glob("*.layout")]
    assert len(names) == 45 and set(names) < set(env_names())
    for name in names:
        task, rng = load_task(name, {"reward": "deliveries"}), np.random.default_rng(0)
        env, facts = task.batched([0]), task.describe()
        assert [env.step(random_actions(env.observations, facts, rng)) for _ in range(400)] == [0] * 399 + [1]
    with pytest.raises(InputError, match=r"`float\('inf'\)` would have to be run"):
        load_task(Path(LAYOUTS_DIR, "tutorial_3.layout"))


def test_shaping_is_learned_from_and_is_no_part_of_the_return(build):
    algorithm = build(
        env="overcooked/cramped_room",
        env_config={"reward": "shaped", "max_steps": 100},
        scheme="none",
        **{"ppo.rollout_length": 100},
    )
    row, batch = algorithm.train()["figures"], algorithm.last_batch
    assert row["return_mean"] == 0 and {0, 3} <= set(batch["rewards"].ravel()) <= {0, 3, 5}


def test_a_kitchen_that_plays_on_is_truncated_and_has_succeeded():
    from test_overcooked import PLAN, play

    *steps, last = play(
        parallel_env("overcooked/small-coor", reward="deliveries", max_steps=38), [plan + ".." for plan in PLAN]
    )
    assert steps[35][1]["agent_0"] == 100 and not steps[35][2]["agent_0"]
    assert (last[2]["agent_0"], last[3]["agent_0"], last[4]["agent_0"]["success"]) == (False, True, True)


@pytest.mark.parametrize(("reward", "death"), [("kills", -5), ("kills-only", 0)])
def test_kills_and_deaths_pay_in_the_simulator(reward, death):
    task, rng = load_task("smac-sim/3m", {"reward": reward}), np.random.default_rng(0)
    env, facts, returns, seen = task.batched(range(16)), task.describe(), np.zeros(16), set()
    for _ in range(200):
        attacks = env.observations[..., -3:]
        actions = np.where(
            attacks.any(axis=2) & (np.arange(16) % 2 == 0),
            6 + attacks.argmax(axis=2),
            np.where(np.arange(16) % 2, random_actions(env.observations, facts, rng), 1),
        )
        env.step(actions.astype(np.int32))
        returns += env.rewards[0]
        dead = env.get_state()["health"] == 0
        np.testing.assert_array_equal(
            returns, 10 * dead[:, 3:].sum(1) + death * dead[:, :3].sum(1) + 200 * (env.outcomes == SUCCESS)
        )
        seen.update(env.rewards[0])
        returns *= env.outcomes == RUNNING
        env.reset(env.outcomes.copy())
    assert {10, death} < seen and max(seen) >= 200


def estimator(scheme, kind):
    config = trial_config({"env": "smac-sim/2m_vs_1z", "scheme": scheme})
    return build_estimator(kind, config, config.task().describe(), 0)


POINTS = np.random.default_rng(0).uniform(-1, 1, (4, 16)).astype(np.float32)
PATH, ACTIONS = [0, 1, 2, 1, 1, 3], [2, 0, 5, 1, 2]


def rnd_differences(built):
    inputs = torch.from_numpy(POINTS)
    return (built._predictor(inputs) - built._target(inputs)).detach().numpy()


def test_noveld_pays_the_rise_in_novelty_at_a_first_sight():
    lifelong, steps = estimator("noveld", "lifelong"), walk(PATH, POINTS)
    for _ in range(30):  # until the point 1 is far better known than the point 3
        lifelong.learn(walk([1, 1, 1], POINTS))
    norm = np.linalg.norm(rnd_differences(lifelong), axis=1)
    expected = [max(norm[after] - norm[before] / 2, 0) for before, after in itertools.pairwise(PATH)]
    np.testing.assert_allclose(lifelong.score(steps).ravel(), expected, atol=1e-4)
    assert expected[0] == 0 < expected[-1] and estimator("noveld", "episodic").score(steps).ravel().tolist() == [
        1,
        1,
        0,
        0,
        1,
    ]


def test_icm_pays_the_forward_models_error_which_falls_for_what_is_repeated():
    icm, steps = estimator("icm", "lifelong"), walk(PATH, POINTS, ACTIONS)
    phi, expected = torch.from_numpy(icm.inverse.embed(POINTS)), []
    for before, action, after in zip(PATH, ACTIONS, PATH[1:], strict=False):
        guess = icm.forward(torch.cat([phi[before], torch.eye(7)[action]])[None])
        expected.append(((guess - phi[after]) ** 2).sum().item() / 2)
    np.testing.assert_allclose(icm.score(steps).ravel(), expected, rtol=1e-4)
    for _ in range(60):
        icm.learn(steps)
    assert icm.score(steps).max() < 0.1 * icm.score(walk([3, 0], POINTS, [6])).item()


def test_ngus_two_factors_by_hand():
    modulator, counts, steps = estimator("ngu", "lifelong"), estimator("ngu", "episodic"), walk(PATH, POINTS)
    errors = np.square(rnd_differences(modulator)).mean(axis=1)[PATH[1:]]
    np.testing.assert_allclose(
        modulator.score(steps).ravel(), np.clip(1 + (errors - errors.mean()) / errors.std(), 1, 5), rtol=1e-3
    )

    path = [0, 1, 2, *[1] * 12, 3]
    phi = counts.embed(POINTS)
    nearest = [
        sorted(np.square(phi[path[:time]] - phi[path[time]]).sum(axis=1))[:10] for time in range(1, len(path))
    ]
    mean = np.concatenate(nearest).mean()
    kernels = [[1e-4 / (max(square / mean - 0.008, 0) + 1e-4) for square in own] for own in nearest]
    scores = counts.score(walk(path, POINTS)).ravel()
    np.testing.assert_allclose(scores, [1 / (sum(own) ** 0.5 + 0.001) for own in kernels], rtol=1e-3)
    assert scores[-2] == pytest.approx(1 / (10**0.5 + 0.001)) and ngu.pseudo_count_bonus(np.zeros(65), 1) == 0


@pytest.mark.learning
@pytest.mark.parametrize("scheme", ["icm", "noveld", "ngu", "none"])
def test_each_baseline_solves_a_winding_map_that_no_bonus_does_not(tmp_path, scheme):
    """Under the paper's recipe there is no such control: one team in eight gets there with no bonus."""
    rows = ["0.........", "#########.", "..........", ".#########", ".........."]
    (tmp_path / "snake.yaml").write_text(
        "grid: |\n  " + "\n  ".join(rows) + "\ngoal: {rows: [4, 4], cols: [9, 9]}\nmax_steps: 50"
    )
    settings = SMALL | {"env": str(tmp_path / "snake.yaml"), "scheme": scheme, "stop_at_success": 0.9, "steps": 5e5}
    settings |= {"recipe": "robust", "ppo.num_envs": 32, "ppo.rollout_length": 50, "ppo.epochs": 10}
    *_, row = whole_run(settings)
    assert row["success_rate"] >= 0.9 if scheme != "none" else row["success_rate"] < 0.1
