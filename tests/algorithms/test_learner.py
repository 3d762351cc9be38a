"""Other networks, MAPPO, a user's own rules, schedules, evaluation and `init_from`."""

import numpy as np
import pytest
import torch

import odd_envs
import own_code
from cases import DATA, ROOT, SMALL, assert_same_state, chances_of, figures, without_fast
from rllib_novelty import InputError, build_config, check, dry_run, load_policy, play, train

ENVS, OWN = odd_envs.__file__, own_code.__file__
NETWORK = f"{ROOT}/examples/own_network.py:build"
MAPPO = {"ppo.critic": "central", "ppo.share_weights": True}


@pytest.mark.parametrize("settings", [{}, MAPPO, {"env": "smac-sim/3m"}, {"ppo.recurrent": True}], ids=str)
def test_the_torch_route_gives_the_compiled_routes_update(build, settings):
    def run():
        algorithm = build(**settings)
        return figures(algorithm, 2), algorithm.get_weights()

    fast_rows, fast = run()
    with without_fast("all"):
        plain_rows, plain = run()
    np.testing.assert_allclose(
        *([list(row.values()) for row in rows] for rows in (fast_rows, plain_rows)), rtol=1e-3, atol=1e-4
    )
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=0)
    assert any((fast[name][key] != plain[name][key]).any() for name in fast for key in fast[name])


def test_shared_weights_tell_agents_apart(build):
    algorithm = build(**MAPPO)
    module = algorithm.get_module()
    logits = [
        module.forward_inference({"obs": torch.zeros(1, 3), "agent": agent})["action_dist_inputs"]
        for agent in (0, 1)
    ]
    assert list(algorithm.get_weights()) == ["shared"] and not torch.equal(*logits)


@pytest.mark.parametrize(("critic", "low", "high"), [("own", 0.11, 0.14), ("central", 0, 0.001)])
def test_only_a_central_critic_can_value_what_the_teammate_alone_sees(build, critic, low, high):
    """The coin's variance is 1/4, and Huber's loss halves a square."""
    rows = figures(
        build(env=f"{ENVS}:Secret", scheme="none", recipe="paper", **{"ppo.critic": critic, "ppo.epochs": 10}), 20
    )
    assert low < np.mean([row["agent_0/value_loss"] for row in rows[-5:]]) < high


@pytest.mark.learning
def test_the_cnn_learns_where_a_patch_lies(build):
    keys = {"model.network": "cnn", "ppo.epochs": 5, "ppo.optimiser": "adam"}
    rows = figures(build(env=f"{ENVS}:Guess", scheme="none", **keys), 40)
    assert rows[0]["return_mean"] < 0.4 and np.mean([row["return_mean"] for row in rows[-3:]]) > 0.85


def test_images_of_84_by_84_train_with_the_defaults():
    config = build_config({"env": f"{ENVS}:Guess", "env_config.side": 84, "ppo.rollout_length": 4} | MAPPO)
    assert config.trial.model.network == "cnn" and np.isfinite(
        config.build_algo().train()["figures"]["agent_1/value_loss"]
    )
    assert dry_run({"env": f"{ENVS}:Noise", "env_config": {"shape": [84, 84, 3], "agents": 20}})


@pytest.mark.parametrize(
    "settings",
    [
        {"model.network": NETWORK, "ppo.recurrent": True} | MAPPO,
        {"model.depth": 3, "ppo.share_weights": True, "novelty.observation": "team", "sharing": "mace"},
        MAPPO | {"evaluation": {"every": 400, "episodes": 3}, "ppo.lr": [[0, 0.01], [2000, 0]]},
        {"scheme": "ngu", "novelty.coef": [[0, 1], [900, 0]], "ppo.entropy_coef": [[0, 0], [900, 1]]},
        {"scheme": "icm"},
        {"ppo.minibatches": 3, "recipe": "robust"},
        {"ppo.minibatches": 3, "ppo.recurrent": True},
        {"scheme": "noveld", "env": "smac-sim/3m", "ppo.critic": "central"},
    ],
    ids=lambda settings: str(settings)[-70:],
)
def test_resuming_stays_exact(build, tmp_path, settings):
    unbroken, resumed = build(**settings), build(**settings)
    figures(unbroken, 3)
    unbroken.save(str(tmp_path))
    resumed.restore(str(tmp_path))
    np.testing.assert_equal(figures(resumed, 3), figures(unbroken, 3))
    assert_same_state(resumed.get_state(), unbroken.get_state())


@pytest.mark.cluster
def test_a_gru_gives_the_same_run_however_its_environments_are_divided(build):
    alone, spread = (
        build(num_env_runners=runners, **{"ppo.recurrent": True, "ppo.num_envs": 5}) for runners in (0, 2)
    )
    np.testing.assert_equal(figures(spread, 25), figures(alone, 25))
    assert_same_state(spread.get_state(), alone.get_state())


def test_own_rules_equal_the_built_in_ones_that_they_spell_out(build):
    own = build(scheme=f"{OWN}:product", sharing=f"{OWN}:total")
    np.testing.assert_equal(figures(own, 3), figures(build(scheme="hybrid", sharing="sum"), 3))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sharing": f"{OWN}:flat_total"}, "flat_total: should return .agent, time, env."),
        ({"scheme": f"{OWN}:ratio"}, "ratio returned a number that is not finite"),
        ({"model.network": f"{OWN}:wrong_width"}, "should return a tensor .n, num_outputs., here .2, 4."),
        ({"model.network": f"{OWN}:no_module"}, "expected a torch module, got int"),
    ],
)
def test_a_broken_rule_or_network_is_named_by_training_and_by_check(build, settings, message):
    with pytest.raises(InputError, match=message):
        build(**settings).train()
    assert [finding for finding in check(SMALL | settings) if finding.level == "problem"]


def test_an_estimator_knows_its_agent_and_its_settings_and_can_see_the_team(build):
    novelty = {"lifelong": f"{OWN}:Reports", "observation": "team", "coef": 1}
    algorithm = build(scheme="lifelong", novelty=novelty, estimator_config={"factor": 3})
    row, batch = algorithm.train()["figures"], algorithm.last_batch
    assert [row[f"agent_{agent}/lifelong_told"] for agent in (0, 1)] == [6 + 0, 6 + 3]
    second = batch["steps"][1]
    np.testing.assert_array_equal(batch["bonus"][0], second.observations[second.after][..., 0])
    assert algorithm.get_module().networks.actor.sizes == build().get_module().networks.actor.sizes


def test_schedules_follow_the_environment_steps(build):
    algorithm = build(scheme="episodic", **{"novelty.coef": [[0, 8], [400, 0]], "ppo.lr": [[0, 0.01], [600, 0]]})
    rows, weights = [], []
    for _ in range(4):
        rows += figures(algorithm, 1)
        weights.append(algorithm.get_weights()["agent_0"]["actor.flat"])
    assert [row["agent_0/bonus"] / row["agent_0/novelty"] for row in rows] == pytest.approx([8, 4, 0, 0])
    assert (weights[1] != weights[2]).any() and (weights[2] == weights[3]).all()
    rising, constant = (figures(build(**{"ppo.entropy_coef": coef}), 2) for coef in ([[0, 0], [200, 50]], 0))
    assert (
        rising[0]["agent_0/entropy"] == constant[0]["agent_0/entropy"]
        and rising[1]["agent_0/entropy"] > constant[1]["agent_0/entropy"]
    )


@pytest.mark.parametrize(
    "settings", [{"ppo.recurrent": True}, {"env": f"{ENVS}:GlobalDice"}], ids=["gru", "globals"]
)
def test_evaluating_changes_nothing_in_training(build, settings):
    plain, evaluated = build(**settings), build(**settings, evaluation={"every": 300, "episodes": 11})
    rows, with_evaluation = figures(plain, 5), figures(evaluated, 5)
    assert [np.isfinite(row["evaluation/return_mean"]) for row in with_evaluation] == [0, 1, 1, 0, 1]
    np.testing.assert_equal([{name: row[name] for name in rows[0]} for row in with_evaluation], rows)
    assert_same_state(evaluated.get_state(), plain.get_state())


def test_evaluation_favours_no_short_episodes_and_greedy_takes_the_likeliest_action(build, tmp_path):
    """One step to the right wins, and the policy takes it with probability 0.4. Else the episode goes on."""
    (tmp_path / "step.yaml").write_text("grid: '0.'\ngoal: {rows: [0, 0], cols: [1, 1]}\nmax_steps: 3")
    algorithm = build(
        env=str(tmp_path / "step.yaml"),
        evaluation={"episodes": 4000},
        **{"ppo.num_envs": 4000, "ppo.rollout_length": 2},
    )
    actor = algorithm.get_module().networks.actor
    head = actor._parts(actor.flat.data)[2]
    head[:], head[3, -1] = 0, np.log(2)
    results = algorithm.evaluate()["figures"]
    assert results["evaluation/success_rate"] == pytest.approx(1 - 0.6**3, abs=0.02)
    assert results["evaluation/episode_length"] == pytest.approx(1 + 0.6 + 0.36, abs=0.05)
    assert [results[f"evaluation/greedy_{name}"] for name in ("success_rate", "return_mean", "episode_length")] == [
        1,
        100,
        1,
    ]


def test_a_run_with_an_own_network_plays_and_starts_another(local_ray, build, tmp_path):
    settings = {"model.network": NETWORK, "steps": 600, "evaluation": {"every": 400, "episodes": 2}} | MAPPO
    (first,) = train(SMALL | settings, out=tmp_path / "first", progress=False).runs
    assert first.metrics["evaluation/greedy_return_mean"].notna().tolist() == [False, True, True]
    with pytest.raises(InputError, match="trust_code=True"):
        load_policy(first.folder)
    assert len(play(first.folder, episodes=2, trust_code=True)) == 2

    started = settings | {"init_from": str(first.folder), "seed": 5, "ppo.lr": 1e-30}
    (second,) = train(SMALL | started, out=tmp_path / "second", progress=False).runs
    row = np.float32([0.5, 0.2, 1])
    chances = [chances_of(load_policy(run.folder, trust_code=True), 1, [row])[0] for run in (first, second)]
    logits = (
        build(**started)
        .get_module()
        .forward_inference({"obs": torch.tensor(row[None]), "agent": 1})["action_dist_inputs"]
    )
    np.testing.assert_allclose(chances, [logits.softmax(1)[0].detach()] * 2, atol=1e-6)
    with pytest.raises(InputError, match=r"the networks differ\. actions: 4 here, 6 in"):
        kitchen = DATA / "stored/format-1-overcooked/scheme=hybrid,seed=0"
        dry_run(SMALL | {"init_from": str(kitchen), "model.hidden": 8})
