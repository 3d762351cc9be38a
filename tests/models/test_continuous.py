"""`Box` and `MultiDiscrete` actions under `train`. No Ray is started, but for EnvRunners."""

import numpy as np
import pytest
import torch
from torch import distributions

import action_envs
import team_code
from cases import (
    ROOT,
    SMALL,
    all_finite,
    assert_same_state,
    figures,
    textbook_minibatches,
    train_once,
    whole_run,
    without_fast,
)
from rllib_novelty import InputError, check, dry_run, load_policy, play
from rllib_novelty.names import ESTIMATORS, SCHEMES
from rllib_novelty.runs.checkpoint import pack, unpack
from stored_runs import store_algorithm

AIMING = {"env": f"{action_envs.__file__}:Aiming"}
SPREAD = {"env": "mpe/simple_spread", "env_config.continuous_actions": True}
TALKING = {"env": "mpe/simple_speaker_listener", "env_config.continuous_actions": True}
MAPPO, GRU = {"ppo.critic": "state", "ppo.share_weights": True}, {"ppo.recurrent": True}


def textbook_update(algorithm, batch, team):
    """PPO over single samples through RLlib's interface, with torch's own distributions and Adam."""
    config, env = algorithm.trial, algorithm.description
    modules = [algorithm.get_module(name) for name in algorithm.learner.module_ids]
    networks = {
        network for module in modules for network in (module.networks.actor, *module.networks.critics.values())
    }
    optimiser = torch.optim.Adam([p for network in networks for p in network.parameters()], config.ppo.lr, eps=1e-5)

    def judged(agent):
        steps, own = batch["steps"][agent], modules[agent].networks
        rows, actions = (
            torch.tensor(array).flatten(0, 1) for array in (steps.observations[steps.before], steps.actions)
        )
        inputs = modules[agent].forward_train({"obs": rows, "agent": agent})["action_dist_inputs"]
        if env.choices:
            parts = [distributions.OneHotCategorical(logits=part) for part in inputs.split(env.choices, 1)]
            log_probs = sum(
                part.log_prob(taken) for part, taken in zip(parts, actions.split(env.choices, 1), strict=True)
            )
        else:
            means, log_stds = inputs.chunk(2, dim=1)
            parts = [distributions.Independent(distributions.Normal(means, log_stds.exp()), 1)]
            log_probs = parts[0].log_prob(actions)
        seen = torch.from_numpy(own.critic_layout([rows.numpy()], agent))
        return (
            log_probs,
            sum(part.entropy() for part in parts),
            {name: net(seen)[:, 0] for name, net in own.critics.items()},
        )

    for module in {id(module.networks): module.networks for module in modules}.values():
        for name, scale in module.value_scales.items():
            own = [targets for targets, other in zip(team, modules, strict=True) if other.networks is module]
            scale.update(
                np.concatenate([targets.estimates[name].targets.ravel() for targets in own]), module.critics[name]
            )
    with torch.no_grad():
        old = [judged(agent) for agent in range(len(team))]
    for _ in range(config.ppo.epochs):
        for chosen in textbook_minibatches(config):
            for agent, (targets, (old_log_probs, _, old_values)) in enumerate(zip(team, old, strict=True)):
                log_probs, entropies, values = judged(agent)
                advantages = torch.tensor(targets.advantages.ravel())
                advantages = (advantages - advantages.mean()) / (advantages.std(correction=0) + 1e-5)
                ratio = (log_probs - old_log_probs).exp()
                loss = (
                    -torch.min(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages)
                    - config.ppo.entropy_coef * entropies
                )
                for name, value in values.items():
                    wanted = torch.tensor(
                        modules[agent].networks.outputs_of(name, targets.estimates[name].targets.ravel())
                    )
                    guesses = value, old_values[name] + (value - old_values[name]).clamp(-0.2, 0.2)
                    loss = loss + torch.max(
                        *(torch.nn.functional.huber_loss(v, wanted, "none", 10) for v in guesses)
                    )
                (loss[chosen].mean() / (len(team) if config.ppo.share_weights else 1)).backward()
            for network in networks:
                torch.nn.utils.clip_grad_norm_(network.parameters(), 10)
            optimiser.step()
            optimiser.zero_grad()
    return [log_probs for log_probs, _, _ in old]


@pytest.mark.parametrize("recipe", ["paper", "robust"])
@pytest.mark.parametrize(
    "task",
    [SPREAD, SPREAD | {"ppo.share_weights": True}, AIMING | {"env_config.kinds": ["choices"] * 2}],
    ids=["Box", "Box, shared", "MultiDiscrete"],
)
def test_an_update_equals_the_textbooks(build, task, recipe):
    keys = {
        "recipe": recipe,
        "ppo.lr": 0.005,
        "ppo.minibatches": 2,
        "model.hidden": 16,
        "ppo.bonus_critic_recedes": False,
        "ppo.optimiser": "adam",
    }
    ours, textbook = (build(**task | keys) for _ in range(2))
    row, batch, team = train_once(ours)
    np.testing.assert_allclose(
        batch["log_probs"].reshape(len(team), -1), textbook_update(textbook, batch, team), atol=1e-4
    )
    torch.testing.assert_close(ours.get_weights(), textbook.get_weights(), atol=5e-4, rtol=0)
    assert row["agent_0/clip_fraction"] > 0


@pytest.mark.learning
@pytest.mark.parametrize("keys", [{}, {"ppo.share_weights": True}, GRU], ids=str)
def test_agents_with_actions_of_unlike_kinds_each_learn_theirs(build, tmp_path, keys):
    folder = store_algorithm(
        tmp_path, build(**AIMING | keys, scheme="none", **{"ppo.lr": 3e-3, "ppo.gamma": 0}), 40
    )
    env, policy = action_envs.Aiming(), load_policy(folder)
    actions = policy.act(*env.reset(), greedy=True)
    for name, kind in env.kinds.items():
        np.testing.assert_allclose(actions[name], action_envs.WANTED[kind], atol=0.9 if kind == "box" else 0.3)
    sampled, greedy = (play(folder, trust_code=True, greedy=greedy)["return"].mean() for greedy in (False, True))
    assert sampled < greedy


def test_the_batch_keeps_what_was_drawn_and_the_environment_gets_it_clipped(build):
    """`Aiming` asserts the second."""
    batch = build(**AIMING, **{"env_config.kinds": ["box"], "model.standardise": False}).sample()
    (steps,), normal = batch["steps"], distributions.Normal(0, np.exp(-0.5))
    assert steps.actions.shape == (25, 8, 2) and np.abs(steps.actions).max() > 1.2
    np.testing.assert_allclose(
        batch["log_probs"][0], normal.log_prob(torch.tensor(steps.actions)).sum(-1), atol=0.3
    )


WITH_EVERYTHING = [
    *({"scheme": name} for name in SCHEMES),
    *({f"novelty.{kind}": name} for kind in ESTIMATORS for name, one in ESTIMATORS[kind].items() if not one.counts),
    {"sharing": "mace"},
    {"novelty.team": f"{team_code.__file__}:Numbered"},
    {"ppo.extra_loss": f"{__file__}:small_means"},
    MAPPO,
    MAPPO | GRU,
    {"ppo.critic": "central", "model.standardise": True, "evaluation": {"every": 200, "episodes": 2}},
]


def small_means(minibatch):
    assert minibatch.actions.shape == minibatch.logits.shape
    return (minibatch.logits - minibatch.actors[0](minibatch.observations))[:, -1].square().mean()


@pytest.mark.parametrize("keys", WITH_EVERYTHING, ids=lambda keys: str(keys)[-50:])
def test_it_trains_and_resumes_exactly_with(build, keys):
    unbroken, resumed = (
        build(**TALKING | keys, **{"env_config.max_cycles": 40, "ppo.epochs": 1}) for _ in range(2)
    )
    figures(unbroken, 1)
    resumed.set_state(unpack(pack(unbroken.get_state())))
    np.testing.assert_equal(figures(resumed, 1), figures(unbroken, 1))
    assert_same_state(resumed.get_state(), unbroken.get_state())


@pytest.mark.parametrize("keys", WITH_EVERYTHING[-6:-1], ids=lambda keys: str(keys)[-50:])
def test_a_mixed_team_in_which_one_leaves_trains_and_is_checked_with(build, keys):
    settings = AIMING | keys | {"env_config.dies": True, "novelty.least_weight": 0.05}
    assert all_finite(
        {name: value for name, value in figures(build(**settings), 2)[1].items() if "succ" not in name}
    )
    assert "problem" not in {finding.level for finding in check(SMALL | settings)}


@pytest.mark.cluster
@pytest.mark.parametrize("keys", [SPREAD | {"model.standardise": True}, AIMING | GRU], ids=["spread", "mixed"])
def test_the_fast_path_and_env_runners_give_the_plain_run(build, keys):
    with_adam = keys | {"ppo.optimiser": "adam"}  # SOAP amplifies rounding
    with without_fast("all"):
        plain = figures(build(**with_adam), 2)
    assert figures(build(**with_adam), 2)[1] == pytest.approx(plain[1], rel=0.02, abs=2e-3, nan_ok=True)
    np.testing.assert_equal(figures(build(**keys, num_env_runners=2), 2), figures(build(**keys), 2))


def test_inputs_are_standardised_by_all_the_batches_before(build):
    algorithm, inputs = build(**SPREAD, **{"model.standardise": True}), []
    for _ in range(3):
        algorithm.train()
        inputs.append(algorithm.description.scaled(algorithm.last_batch["steps"][0].observations))
    weights, pooled = algorithm.get_weights()["agent_0"], np.vstack(inputs)
    np.testing.assert_allclose(weights["actor.statistics.mean"], pooled.mean(axis=0), atol=1e-3)
    np.testing.assert_allclose(weights["critic.statistics.variance"], pooled.var(axis=0), atol=1e-3)


def test_a_learner_that_cannot_take_them_refuses_by_name():
    with pytest.raises(InputError, match="learner: pqn takes only Discrete actions, and mpe/simple_spread has Box"):
        dry_run(SPREAD | {"learner": "pqn"})


@pytest.mark.learning
@pytest.mark.parametrize("scheme", ["hybrid", "none"])
def test_a_far_goal_is_reached_with_the_bonus_and_not_without(scheme):
    *_, row = whole_run(
        {"env": f"{ROOT}/examples/far_goal.py:Canal", "scheme": scheme, "steps": 5e5, "stop_at_success": 0.9}
    )
    assert row["evaluation/success_rate"] > 0.8 if scheme == "hybrid" else row["evaluation/success_rate"] == 0
