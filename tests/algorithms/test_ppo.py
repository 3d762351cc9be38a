"""The loss and the advantages, against the textbook. No Ray is started."""

import itertools
from collections import defaultdict

import numpy as np
import pytest
import torch

from cases import SMALL, batch_of, figures, textbook_minibatches, train_once, walk, whole_run, without_fast
from novelty_envs.batched import ABORTED, RUNNING, SUCCESS, TERMINATED, TIME_LIMIT
from rllib_novelty import InputError, build_algorithm, dry_run
from rllib_novelty.algorithms.advantages import Values, task_estimate


def estimated(batch, values, gamma=0.5, lambda_=0.5):
    by_row = np.float32(values)[:, None]
    return task_estimate(batch, Values(by_row[None, :-1], by_row[None, 1:]), gamma, lambda_)


# Rewards are 1, gamma and lambda 1/2. The last step's error is 1 + 8/2 - 4 = 1, the first's 1 + 2/2 - 1 = 1.
@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (RUNNING, [1 + 1.25 / 4, 1 + 1 / 4, 1]),
        (TIME_LIMIT, [1 + 1 / 4, 1, 1]),  # 1 + 4/2 - 2, and nothing from the next episode
        (SUCCESS, [1 - 1 / 4, -1, 1]),  # 1 + 0 - 2
        (TERMINATED, [1 - 1 / 4, -1, 1]),
        (ABORTED, [1 + 1 / 4, 1, 1]),
    ],
)
def test_gae_at_termination_at_the_time_limit_and_at_the_end_of_the_batch(outcome, expected):
    batch = batch_of(
        [walk([0, 1, 2, 3])], [[RUNNING], [outcome], [RUNNING]], rewards=np.ones((1, 3, 1), np.float32)
    )
    estimate = estimated(batch, [1, 2, 4, 8])
    assert estimate.advantages.ravel().tolist() == expected
    assert estimate.targets.ravel().tolist() == list(np.add(expected, [1, 2, 4]))


def dying_in_step_1(last, rewards):
    steps = walk(range(5))
    steps.valid[1:] = False
    batch = batch_of([steps], [[RUNNING]] * 3 + [[last]], rewards=np.float32(rewards).reshape(1, 4, 1))
    batch["alive"][0, 2:] = False
    return batch


@pytest.mark.parametrize(
    ("last", "target"),
    [
        # It falls in step 1, is paid 2 for a teammate's novelty in step 2, and 200 in step 3.
        (SUCCESS, 1 + 2 / 2 + 200 / 4),  # what the critic makes of being dead plays no part
        (TIME_LIMIT, 1 + 2 / 2 + 200 / 4 + 800 / 8),
        (RUNNING, 1 + 2 / 2 + 200 / 4 + 800 / 8),  # the batch ends first
    ],
)
def test_a_dead_agents_pay_goes_to_its_last_live_step(last, target):
    estimate = estimated(dying_in_step_1(last, [1, 1, 2, 200]), [1, 2, 1000, 4000, 800])
    assert estimate.targets.ravel()[:2].tolist() == [1 + 1 + (target - 2) / 4, target]
    assert estimate.fitted.all()


def test_an_agent_that_dies_just_before_the_time_limit_is_worth_what_a_living_one_is():
    estimate = estimated(dying_in_step_1(TIME_LIMIT, [1] * 4), [100] * 5, gamma=0.99, lambda_=0.97)
    np.testing.assert_allclose(estimate.targets, 100, rtol=1e-6)


def outputs_for_each_step(module, batch, agent):
    """Logits and values [time * env, ...] through RLlib's interface, which groups nothing and runs no kernel."""
    team = [torch.from_numpy(steps.observations[steps.before]) for steps in batch["steps"]]
    if not module.is_stateful():
        seen = {"obs": team[agent].flatten(0, 1), "team_obs": team, "agent": agent}
        return module.forward_train(seen)["action_dist_inputs"], module.compute_values(seen)
    logits, values = [], []
    for env, first in enumerate(batch["steps"][agent].first.T):  # each episode by itself, from a state of zeros
        episodes = np.split(np.arange(len(first)), np.flatnonzero(first)[1:])
        start = {name: state[None] for name, state in module.get_initial_state().items()}
        sequences = [{"obs": team[agent][times, env][None], "state_in": start} for times in episodes]
        logits.append(torch.cat([module.forward_train(seen)["action_dist_inputs"][0] for seen in sequences]))
        values.append(torch.cat([module.compute_values(seen)[0] for seen in sequences]))
    return torch.stack(logits, 1).flatten(0, 1), torch.stack(values, 1).flatten()


def textbook_update(algorithm, batch, team):
    """PPO with one term for each sample, and torch's own Adam. Returns agent 0's figures."""
    config, logged = algorithm.trial, defaultdict(list)
    modules = [algorithm.get_module(name) for name in algorithm.learner.module_ids]
    networks = {network for module in modules for network in (module.networks.actor, module.networks.critic)}
    optimiser = torch.optim.Adam([p for network in networks for p in network.parameters()], config.ppo.lr, eps=1e-5)
    with torch.no_grad():
        old = [outputs_for_each_step(module, batch, agent) for agent, module in enumerate(modules)]
    for epoch in range(config.ppo.epochs):
        for chosen in textbook_minibatches(config):
            for agent, (targets, (old_logits, old_values)) in enumerate(zip(team, old, strict=True)):
                logits, values = outputs_for_each_step(modules[agent], batch, agent)
                acted, estimate = batch["acted"][agent].ravel(), targets.estimates["critic"]
                advantages = torch.tensor(estimate.advantages.ravel()).clamp(
                    min=0 if config.ppo.optimistic else -1e9
                )
                advantages = (advantages - advantages[acted].mean()) / (advantages[acted].std(correction=0) + 1e-5)
                actions = torch.tensor(batch["steps"][agent].actions.ravel())
                policy, old_policy = (torch.distributions.Categorical(logits=own) for own in (logits, old_logits))
                ratio = (policy.log_prob(actions) - old_policy.log_prob(actions)).exp()
                by_sample = {
                    "policy_loss": -torch.min(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages),
                    "entropy": policy.entropy(),
                }
                if epoch == config.ppo.epochs - 1:
                    by_sample |= {"kl": ratio - 1 - ratio.log(), "clip_fraction": ((ratio - 1).abs() > 0.2).float()}
                means = {name: terms[acted & chosen].mean() for name, terms in by_sample.items()}
                wanted, clipped = (
                    torch.tensor(estimate.targets.ravel()),
                    old_values + (values - old_values).clamp(-0.2, 0.2),
                )
                huber = [
                    torch.nn.functional.huber_loss(v, wanted, reduction="none", delta=10) for v in (values, clipped)
                ]
                means["value_loss"] = torch.max(*huber)[estimate.fitted.ravel() & chosen].mean()
                total = means["policy_loss"] + means["value_loss"] - config.ppo.entropy_coef * means["entropy"]
                is_mean = config.ppo.share_weights and not config.ppo.sum_gradients
                (total / len(team) if is_mean else total).backward()
                for name, mean in means.items() if agent == 0 else ():
                    logged[name].append(mean.item())
            norms = {network: torch.nn.utils.clip_grad_norm_(network.parameters(), 10) for network in networks}
            logged["grad_norm"].append(norms[modules[0].networks.actor].item())
            optimiser.step()
            optimiser.zero_grad()
    task = team[0].estimates["critic"]
    errors, wanted = (
        (task.targets - old[0][1].numpy().reshape(task.targets.shape))[task.fitted],
        task.targets[task.fitted],
    )
    return {name: np.mean(values) for name, values in logged.items()} | {
        "explained_variance": 1 - errors.var() / wanted.var()
    }


BATTLE = {"env": "smac-sim/3m", "env_config.reward": "shaped"}


@pytest.mark.parametrize("switched_off", ["nothing", "all"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"ppo.minibatches": 3},
        {"ppo.minibatches": 2, "ppo.optimistic": True, "ppo.entropy_coef": 0.3},
        {"ppo.minibatches": 3, "ppo.share_weights": True, "ppo.sum_gradients": True},
        {"ppo.minibatches": 3, "ppo.critic": "central", "ppo.share_weights": True} | BATTLE,
        {"ppo.minibatches": 3, "ppo.critic": "central", "ppo.share_weights": True, "ppo.team_critic": True}
        | BATTLE,
        {"ppo.minibatches": 2, "ppo.recurrent": True, "ppo.num_envs": 3, "env_config.max_steps": 10},
    ],
    ids=str,
)
def test_an_update_equals_the_textbooks_over_single_samples(build, settings, switched_off):
    """The step size is large, so that both clips come into play."""
    ours, textbook = (build(**settings, **{"ppo.lr": 0.005, "model.hidden": 16}) for _ in range(2))
    with without_fast(switched_off):
        row, batch, team = train_once(ours)
    for name, expected in textbook_update(textbook, batch, team).items():
        assert row[f"agent_0/{name}"] == pytest.approx(expected, rel=2e-3, abs=1e-4), name
    torch.testing.assert_close(ours.get_weights(), textbook.get_weights(), atol=5e-4, rtol=0)
    assert row["agent_0/clip_fraction"] > 0 or not settings


def robust_textbook_update(algorithm, batch, team):
    """The first update of `robust` on a task that pays at once, from the formulas of its page."""
    for agent, (steps, targets) in enumerate(zip(batch["steps"], team, strict=True)):
        module, alive = algorithm.learner.module_of(agent), torch.tensor(batch["alive"][agent].ravel())
        rows, actions = torch.tensor(steps.observations[steps.before.ravel()]), torch.tensor(steps.actions.ravel())
        seen, masks = rows[:, :-9], rows[:, -9:]
        task, bonus = (torch.tensor(targets.estimates[name].advantages.ravel()) for name in module.critics)
        least = batch["extrinsic"][agent].max() / 100
        both = task / max(task[alive].std(correction=0), least) + 0.3 * 0.05 * bonus / bonus[alive].std(
            correction=0
        )
        advantages = (both - both[alive].mean()) / (both[alive].std(correction=0) + 1e-5)

        fits = {}  # by critic: the steps that count, its targets, and its old value of 0, both standardised
        for name, estimate in targets.estimates.items():
            counts, wanted = torch.tensor(estimate.fitted.ravel()), torch.tensor(estimate.targets.ravel())
            mean, deviation = wanted[counts].mean(), wanted[counts].std(correction=0)
            fits[name] = counts, (wanted - mean) / deviation, -mean / deviation
            module.critics[name].head[:, -1] = -mean / deviation

        optimisers = {
            name: torch.optim.Adam(getattr(module, name).parameters(), 3e-3, eps=1e-5) for name in ("actor", *fits)
        }
        old = torch.tensor(batch["log_probs"][agent].ravel())
        for epoch, chosen in itertools.product(range(2), map(torch.tensor, textbook_minibatches(algorithm.trial))):
            policy = torch.distributions.Categorical(logits=module.actor(seen).masked_fill(masks == 0, -1e9))
            ratio = (policy.log_prob(actions) - old).exp()
            gain = torch.min(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages) + 0.01 * policy.entropy()
            losses = {"actor": -gain[alive & chosen].mean()}
            for name, (counts, wanted, start) in list(fits.items())[: 2 - epoch]:  # the bonus's critic has receded
                values = module.critics[name](seen)[:, 0]
                errors = [(own - wanted).square() / 2 for own in (values, values.clamp(start - 0.2, start + 0.2))]
                losses[name] = torch.max(*errors)[counts & chosen].mean()
            for name, total in losses.items():
                optimisers[name].zero_grad()
                total.backward()
                torch.nn.utils.clip_grad_norm_(getattr(module, name).parameters(), 10)
                optimisers[name].step()


def test_an_update_of_the_robust_recipe_equals_the_textbooks():
    settings = BATTLE | {"recipe": "robust", "ppo.num_envs": 8, "ppo.rollout_length": 25, "model.hidden": 16}
    ours, textbook = (
        build_algorithm(settings | {"ppo.optimiser": "adam", "ppo.epochs": 2, "novelty.least_weight": 0.05})
        for _ in range(2)
    )
    before = textbook.get_weights()
    _, batch, team = train_once(ours)
    robust_textbook_update(textbook, batch, team)
    for module, name in itertools.product(before, ("actor.flat", "critic.flat", "bonus_critic.flat")):
        found, expected = ours.get_weights()[module][name], textbook.get_weights()[module][name]
        assert np.abs(found - expected).mean() < 0.01 * np.abs(before[module][name] - expected).mean(), name


@pytest.mark.parametrize("memory", [{}, {"ppo.recurrent": True, "ppo.chunk_length": 5}], ids=str)
def test_the_minibatches_hold_every_step_once_and_the_next_batchs_differ(build, memory):
    algorithm = build(**memory, **{"ppo.minibatches": 3})
    learner, steps = algorithm.learner, np.arange(200).reshape(1, 25, 8)
    whole = learner._on_policy(algorithm.sample()).with_columns(step=steps)
    now = [part.array("step")[0] for part in learner._split(whole)]
    learner._env_steps = 200
    later = [part.array("step")[0] for part in learner._split(whole)]
    assert sorted(np.concatenate(now, axis=None)) == list(range(200)) and len(now) == 3
    assert not any(map(np.array_equal, now, later, strict=True))
    assert all(len(own) == (5 if memory else 1) and (np.diff(own, axis=0) == 8).all() for own in now)


def test_a_memory_has_no_more_minibatches_than_chunks():
    with pytest.raises(InputError, match=r"ppo\.minibatches: 9 is more than the chunks of a batch"):
        dry_run(SMALL | {"ppo.minibatches": 9, "ppo.recurrent": True})


@pytest.mark.parametrize("settings", [{}, BATTLE | {"ppo.recurrent": True}, BATTLE | {"learner": "pqn"}], ids=str)
def test_the_table_acts_as_the_policy_does(build, settings):
    with without_fast("table"):
        plain = build(**settings).sample()
    fast = build(**settings).sample()
    np.testing.assert_allclose(*(batch["log_probs"] * batch["alive"] for batch in (fast, plain)), atol=1e-5)
    np.testing.assert_array_equal(fast["steps"][1].after, plain["steps"][1].after)


def test_the_logged_weight_of_the_bonus(build):
    cases = {}, {"scheme": "none"}, {"recipe": "robust", "novelty.coef": 2}
    assert [figures(build(**keys), 1)[0]["agent_1/bonus_weight"] for keys in cases] == [10, 0, 0.6]


def test_the_bonus_critic_takes_fewer_epochs_once_rewards_are_frequent(build):
    def steps_of_its_optimiser(**settings):
        figures(algorithm := build(recipe="robust", **{"ppo.minibatches": 1}, **settings), 1)
        return algorithm.get_state()["learner"]["optimizers"]["agent_0_bonus_critic"]["steps"]

    assert steps_of_its_optimiser() == steps_of_its_optimiser(**BATTLE, **{"ppo.bonus_critic_recedes": False}) == 3
    assert steps_of_its_optimiser(**BATTLE, **{"novelty.least_weight": 0.05}) == 1
    assert steps_of_its_optimiser(**BATTLE) == 0


@pytest.mark.learning
@pytest.mark.parametrize("seed", [0, 1])
def test_four_minibatches_and_four_epochs_solve_pass_and_do_not_without_the_bonus(seed):
    settings = {"env": "grid/pass", "ppo": {"minibatches": 4, "epochs": 4}, "stop_at_success": 0.9, "seed": seed}
    *_, row = whole_run(settings | {"steps": 20e6})
    assert row["success_rate"] >= 0.9
    assert (
        max(row["success_rate"] for row in whole_run(settings | {"scheme": "none", "steps": row["env_steps"]}))
        < 0.1
    )
