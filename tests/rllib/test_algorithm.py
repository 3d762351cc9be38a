from collections import Counter, defaultdict

import numpy as np
import pytest
from ray.rllib.algorithms.ppo import PPOConfig

import rllib_novelty
from cases import KITCHEN, SMALL, assert_same_state, figures, whole_run
from novelty_envs import parallel_env
from rllib_novelty.rllib.config import own_module
from rllib_novelty.seeding import Stream, generator


def test_one_seed_gives_one_result_twice_and_another_seed_another(build):
    one, again, other = build(seed=1), build(seed=1), build(seed=2)
    np.testing.assert_equal(figures(one, 5), figures(again, 5))
    assert_same_state(one.get_state(), again.get_state())
    figures(other, 5)
    assert (one.last_batch["steps"][0].actions != other.last_batch["steps"][0].actions).mean() > 0.6


def test_neighbouring_seeds_agents_and_iterations_share_no_stream(build):
    draws = [
        generator(seed, stream, place).random(500) for seed in range(4) for stream in Stream for place in range(4)
    ]
    assert len(np.unique(draws)) == np.size(draws)
    weights = [
        team["actor.flat"][0] for seed in (0, 1) for team in build(seed=seed).get_state()["weights"].values()
    ]
    assert len(set(weights)) == 4


def test_a_coefficient_of_0_equals_none(build):
    zero, none, hybrid = build(novelty={"coef": 0}), build(scheme="none"), build()
    for algorithm in (zero, none, hybrid):
        figures(algorithm, 5)
    np.testing.assert_equal(zero.get_state()["weights"], none.get_state()["weights"])
    with pytest.raises(AssertionError):
        np.testing.assert_equal(hybrid.get_state()["weights"], none.get_state()["weights"])


@pytest.mark.parametrize("env", [SMALL["env"], "overcooked/small-coor"])
def test_mace_with_its_weight_at_0_equals_sum(build, env):
    zero, mace = (build(env=env, sharing="mace", novelty={"influence_coef": coef}) for coef in (0, 0.1))
    summed = build(env=env, sharing="sum")
    rows = [figures(algorithm, 4)[-1] for algorithm in (zero, mace, summed)]
    np.testing.assert_equal(zero.get_state()["weights"], summed.get_state()["weights"])
    assert rows[0]["agent_0/influence"] == 0 != rows[1]["agent_0/influence"]
    assert rows[1]["agent_0/value_loss"] != rows[2]["agent_0/value_loss"]


def test_the_return_of_a_team_that_has_learned_to_win_has_no_bonus_in_it():
    """The test of ASHA in test_cluster.py has the control with no bonus."""
    hybrid = whole_run({"env": "grid/maze", "steps": 5e6, "stop_at_success": 0.9})
    assert np.mean([row["success_rate"] for row in hybrid[-5:]]) > 0.9
    for row in hybrid:
        assert row["agent_0/bonus"] > 0 and row["return_mean"] == pytest.approx(100 * row["success_rate"])


@pytest.mark.parametrize("sharing", ["local", "sum"])
def test_a_runs_rewards_equal_those_of_dicts_and_sets(build, sharing):
    algorithm = build(env="grid/pass-narrow-corridor", sharing=sharing, **{"ppo.rollout_length": 130})
    counts, seen = [Counter(), Counter()], defaultdict(set)
    for _ in range(5):
        algorithm.train()
        batch = algorithm.last_batch
        novelty = np.zeros(batch["rewards"].shape)
        for agent, steps in enumerate(batch["steps"]):
            cells = [tuple(row[:2]) for row in steps.observations.tolist()]
            counts[agent].update(cells[row] for row in steps.after.flat)
            for (time, env), row in np.ndenumerate(steps.after):
                if steps.first[time, env]:
                    seen[agent, env] = {cells[steps.before[time, env]]}
                if cells[row] not in seen[agent, env] and not batch["extrinsic"][agent, time, env]:
                    novelty[agent, time, env] = (counts[agent][cells[row]] + 1) ** -0.5
                seen[agent, env].add(cells[row])
        paid = novelty[0] + novelty[1] if sharing == "sum" else novelty
        np.testing.assert_allclose(batch["rewards"], batch["extrinsic"] + 10 * paid, rtol=1e-5)


def test_batches_replay_in_the_pettingzoo_environment(build):
    algorithm, env, opens = build(), parallel_env(SMALL["env"]), True
    for _ in range(4):
        algorithm.train()
        batch = algorithm.last_batch
        team = dict(zip(env.possible_agents, batch["steps"], strict=True))
        for time in range(25):
            if opens:
                seen, _ = env.reset()
            np.testing.assert_equal(
                seen, {name: own.observations[own.before[time, 3]] for name, own in team.items()}
            )
            assert team["agent_1"].first[time, 3] == opens
            seen, *_ = env.step({name: own.actions[time, 3] for name, own in team.items()})
            np.testing.assert_equal(
                seen, {name: own.observations[own.after[time, 3]] for name, own in team.items()}
            )
            opens = not env.agents
            assert bool(batch["outcomes"][time, 3]) == opens


@pytest.mark.parametrize(
    "settings",
    [
        {"sharing": "mace"},
        {"ppo.recurrent": True},
        {"env": "smac-sim/3m", "sharing": "mace"},
        {"env": "smac-sim/3m", "recipe": "robust"},
        {"recipe": "robust", "ppo.recurrent": True},
        {"novelty": {"lifelong": "rnd", "normalise_rnd": True, "episodic": "e3b", "window": 7}},
        KITCHEN | {"sharing": "mace"},
        KITCHEN | {"novelty.episodic": "reachability", "env_config.backend": "package"},
    ],
    ids=str,
)
def test_a_checkpoint_resumes_exactly(build, tmp_path, settings):
    unbroken, resumed = build(**settings), build(**settings)
    figures(unbroken, 3)
    unbroken.save(str(tmp_path))
    resumed.restore(str(tmp_path))
    np.testing.assert_equal(figures(resumed, 4), figures(unbroken, 4))
    assert_same_state(resumed.get_state(), unbroken.get_state())
    assert [path.suffix for path in tmp_path.iterdir()] == [".safetensors"]


@pytest.mark.cluster
def test_two_env_runners_count_every_step_and_give_the_same_run_as_none(build):
    alone, spread = build(), build(num_env_runners=2)
    np.testing.assert_equal(figures(spread, 3), figures(alone, 3))
    for own in spread.get_state()["connectors"]["novelty"]["lifelong"].values():
        assert own["counts"].sum() == 3 * 8 * 25
    figures(alone, 2)
    spread.set_state(alone.get_state())
    np.testing.assert_equal(figures(spread, 3), figures(alone, 3))
    assert_same_state(spread.get_state(), alone.get_state())


def test_stop_at_success_needs_five_iterations_in_a_row(build, tmp_path):
    (tmp_path / "won.yaml").write_text("grid: '0.'\ngoal: {rows: [0, 0], cols: [0, 1]}")
    algorithm = build(env=str(tmp_path / "won.yaml"), stop_at_success=0.9)
    assert [algorithm.train()["done"] for _ in range(5)] == [False] * 4 + [True]


def test_stock_ppo_trains_on_a_registered_environment(local_ray):
    rllib_novelty.register_envs(SMALL["env"])
    for name, steps, length in (("grid/pass", 300, 300), (SMALL["env"], 80, 40)):
        config = PPOConfig().environment(name).env_runners(num_env_runners=0)
        config.multi_agent(policies={"agent_0", "agent_1"}, policy_mapping_fn=own_module)
        algorithm = config.training(
            train_batch_size_per_learner=steps, minibatch_size=40, num_epochs=1
        ).build_algo()
        assert algorithm.train()["env_runners"]["episode_len_mean"] == length
        algorithm.stop()
