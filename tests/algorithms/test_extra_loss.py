"""`ppo.extra_loss`, a critic on the global state, and weights that are shared by type."""

import numpy as np
import pytest
import torch
import tree

import team_code
from cases import SMALL, figures, train_once, without_fast
from rllib_novelty import InputError, check, dry_run

BATTLE = {"env": "smac-sim/3m", "ppo.rollout_length": 40}
SETTINGS = [
    {},
    BATTLE | {"ppo.share_weights": True, "ppo.minibatches": 3},
    BATTLE | {"ppo.recurrent": True, "ppo.minibatches": 2, "ppo.share_weights": True},
    {
        "env": "overcooked/cramped_room",
        "env_config.observation": "lossless",
        "model.network": "cnn",
        "ppo.share_weights": True,
    },
]


def loss(name):
    return {"ppo.extra_loss": f"{team_code.__file__}:{name}"}


@pytest.mark.parametrize("name", ["minus_entropy", "minus_entropy_by_the_actor"])
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_an_entropy_term_of_ones_own_trains_as_the_built_in_one_does(build, settings, name):
    by_hand, built_in, neither = (
        build(**settings | keys)
        for keys in (loss(name) | {"ppo.entropy_coef": 0}, {"ppo.entropy_coef": 0.5}, {"ppo.entropy_coef": 0})
    )
    row, *_ = (algorithm.train()["figures"] for algorithm in (by_hand, built_in, neither))
    ours, expected, control = (
        np.concatenate([array.ravel() for array in tree.flatten(algorithm.get_weights())])
        for algorithm in (by_hand, built_in, neither)
    )
    assert np.abs(ours - expected).mean() < 0.02 * np.abs(control - expected).mean()
    assert row["agent_0/extra_loss"] == pytest.approx(-0.5 * row["agent_0/entropy"], rel=1e-4)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_teammates_actors_give_their_own_logits_under_the_masks(build, settings):
    assert build(**settings | loss("teammates_agree")).train()["figures"]["agent_1/extra_loss"] == 7


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("shape", "returned shape"),
        ("float", "returned float"),
        ("nan", "a number that is not finite"),
        ("gradient", "gradient is not"),
        ("other", "KeyError"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(build, fault, message):
    settings = loss("faulty") | {"estimator_config.fault": fault}
    with pytest.raises(InputError, match=rf"team_code\.py.*{message}"):
        build(**settings).train()
    assert any(message in finding.text for finding in check(SMALL | settings) if finding.level == "problem")


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("env", [SMALL["env"], "rware:rware-tiny-2ag-v2", "smac-sim/3m"])
def test_a_critic_on_the_state_values_each_step_and_what_it_led_to(build, env, shared):
    keys = {"ppo.critic": "state", "ppo.share_weights": shared, "ppo.gae_lambda": 0, "ppo.lr": 1e-12}
    algorithm = build(env=env, recipe="paper", scheme="none", env_config={"max_steps": 10}, **keys)
    _, batch, team = train_once(algorithm)
    module, estimate = algorithm.get_module(algorithm.learner.module_ids[1]), team[1].estimates["critic"]
    before, after = (
        module.compute_values({"state": torch.tensor(batch[name]), "agent": 1}).detach().numpy().reshape(25, 8)
        for name in ("state", "next_state")
    )
    np.testing.assert_allclose(estimate.values, before, atol=1e-4)
    is_plain = batch["steps"][1].valid & (batch["endings"][1] != 3)
    np.testing.assert_allclose(
        estimate.targets[is_plain], (batch["rewards"][1] + 0.99 * after)[is_plain], atol=1e-4
    )


def test_a_task_without_a_state_is_refused():
    with pytest.raises(InputError, match="has no global state"):
        dry_run({"env": "odd_envs:Timer", "ppo.critic": "state"})


@pytest.mark.parametrize(
    ("env", "modules"),
    [
        ("mpe/simple_speaker_listener", [0, 1]),
        ("mpe/simple_spread", [0, 0, 0]),
        ("smac-sim/2s3z", [0, 0, 1, 1, 1]),
        ("pettingzoo.butterfly.knights_archers_zombies_v11:parallel_env", [0, 0, 1, 1]),
    ],
)
def test_agents_of_one_type_share_their_weights(build, env, modules):
    algorithm = build(env=env, **{"ppo.share_weights": "type", "ppo.num_envs": 2})
    figures(algorithm, 1)
    assert algorithm.learner.module_ids == [f"type_{number}" for number in modules]
    assert set(algorithm.get_weights()) == set(algorithm.config.policies) == set(algorithm.learner.module_ids)


@pytest.mark.parametrize("keys", [{}, {"ppo.recurrent": True}, {"ppo.share_weights": "type"}], ids=str)
def test_a_team_critic_has_a_head_for_each_agent_and_trains_alike_on_either_path(build, keys):
    settings = {
        "env": "smac-sim/2s3z",
        "env_config.reward": "shaped",
        "ppo.critic": "state",
        "ppo.share_weights": True,
        "ppo.optimiser": "adam",  # SOAP amplifies rounding
    }
    with without_fast("all"):
        plain = figures(build(**settings | keys), 2)
    algorithm = build(**settings | keys)
    assert figures(algorithm, 2)[1] == pytest.approx(plain[1], rel=0.02, abs=2e-3, nan_ok=True)
    module = algorithm.learner.module_of(4)
    assert module.critic_layout.size == algorithm.description.state_size
    assert module.head_of(4) == (2 if "ppo.share_weights" in keys else 4)
