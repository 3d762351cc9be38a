"""HAPPO: its update against a plain one, and what it learns."""

import copy

import numpy as np
import pytest
import torch

from cases import figures, train_once, whole_run
from rllib_novelty import InputError, build_algorithm, dry_run
from rllib_novelty.seeding import Stream, generator

PLAIN = {"learner": "happo", "recipe": "paper", "scheme": "none", "ppo.lr": 0.01}
BATTLE = {"env": "smac-sim/3m", "env_config.reward": "shaped"}
SPREAD = {"env": "mpe/simple_spread", "env_config.continuous_actions": True}


def plain_happo(learner, batch, team, with_factor):
    """The actors' weights after Algorithm 3 of Kuba et al., sample by sample, with torch's own distributions."""
    modules, factor = copy.deepcopy(learner.modules), torch.ones(batch["outcomes"].size)
    for agent in generator(0, Stream.TURNS, 0).permutation(3):
        actor, steps, alive = modules[f"agent_{agent}"].actor, batch["steps"][agent], batch["alive"][agent].ravel()
        rows, actions = steps.observations[steps.before.ravel()], torch.tensor(steps.actions).flatten(0, 1)

        def policy(actor=actor, rows=rows):
            outputs = actor(torch.tensor(learner.env.scaled(rows)))
            if learner.env.continuous:
                return torch.distributions.Independent(torch.distributions.Normal(outputs, actor.log_std.exp()), 1)
            masks = torch.tensor(rows[:, learner.env.mask_columns] > 0)
            return torch.distributions.Categorical(logits=outputs.masked_fill(~masks, -1e9))

        old, advantages = policy().log_prob(actions).detach(), torch.tensor(team[agent].advantages.ravel())
        advantages = factor * (advantages - advantages[alive].mean()) / (advantages[alive].std(correction=0) + 1e-5)
        optimiser = torch.optim.Adam(actor.parameters(), 0.01, eps=1e-5)
        for _ in range(3):
            ratio = (policy().log_prob(actions) - old).exp()
            gain = torch.min(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages) + 0.05 * policy().entropy()
            optimiser.zero_grad()
            (-gain[alive].mean()).backward()
            torch.nn.utils.clip_grad_norm_(actor.parameters(), 10)
            optimiser.step()
        if with_factor:
            factor = factor * torch.where(torch.tensor(alive), (policy().log_prob(actions) - old).exp(), 1).detach()
    return actors_of(modules)


def actors_of(modules):
    return torch.cat([weights.detach() for module in modules.values() for weights in module.actor.parameters()])


@pytest.mark.parametrize("task", [BATTLE, SPREAD], ids=["discrete", "continuous"])
def test_the_update_is_the_papers_and_not_mappos(build, task):
    algorithm, untrained = build(**PLAIN | task), build(**PLAIN | task).learner
    _, batch, team = train_once(algorithm)
    found = actors_of(algorithm.learner.modules)
    happo, mappo = ((found - plain_happo(untrained, batch, team, flag)).abs().mean() for flag in (True, False))
    assert algorithm.trial.ppo.critic == "state" and happo < 2e-5 and mappo > 5e-4


def test_with_a_memory_an_update_of_nothing_leaves_every_ratio_at_one(build):
    algorithm = build(**PLAIN | BATTLE | {"ppo.recurrent": True})
    algorithm.train()
    batch = algorithm.sample()
    whole = algorithm.learner._on_policy(batch).with_columns(old_log_probs=batch["log_probs"])
    assert batch["actor_state"].any()
    np.testing.assert_allclose(algorithm.learner._ratios(whole, 1), 1, atol=1e-4)


def test_shared_weights_are_refused():
    with pytest.raises(InputError, match="happo updates one agent after another"):
        dry_run(BATTLE | {"learner": "happo", "ppo.share_weights": True})


@pytest.mark.learning
@pytest.mark.parametrize("continuous", [False, True])
def test_it_learns_the_speaker_and_listener_and_cannot_without_learning(continuous):
    """A listener that ignores the speaker, and goes to the middle of the landmarks, gets about -15.

    Every seed stays there for a while. The slowest that was seen passed -13 after 1.8M steps. What counts is the
    evaluation of the policy that it has 200,000 steps after that, on episodes that played no part in stopping.
    """
    settings = {"env": "mpe/simple_speaker_listener", "env_config.continuous_actions": continuous}
    settings |= {"learner": "happo", "scheme": "none", "ppo.kept_wins": 0, "steps": 4e6, "evaluation.episodes": 500}
    algorithm = build_algorithm(settings)
    while not algorithm.finished and np.mean([row["return_mean"] for row in figures(algorithm, 10)]) <= -13:
        pass
    figures(algorithm, 200_000 // algorithm.trial.batch_steps)
    assert algorithm.evaluate()["figures"]["evaluation/return_mean"] > -13
    assert whole_run(settings | {"steps": 1})[-1]["evaluation/return_mean"] < -25
