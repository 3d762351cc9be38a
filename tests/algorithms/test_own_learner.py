"""A user's subclass of each built-in learner."""

import numpy as np
import pytest
import torch

import own_learners
from cases import assert_same_state, figures, without_fast
from novelty_envs.batched import RUNNING
from rllib_novelty import InputError, check, dry_run
from rllib_novelty.analysis.replay.policy import Policy
from rllib_novelty.runs.checkpoint import pack, unpack

OWN = f"{own_learners.__file__}:"
BATTLE = {"env": "smac-sim/3m", "env_config.reward": "shaped", "scheme": "none", "model.hidden": 16}
REPLAY = {"replay.batch_episodes": 4, "replay.episodes_per_update": 4}
LATENT = {"model.latent_size": 2}
CASES = {
    "OnPpo": {"recipe": "robust", "ppo.critic": "state", "ppo.share_weights": True, "ppo.kept_wins": 1000},
    "OnHappo": {"env": "mpe/simple_spread", "env_config.continuous_actions": True, "ppo.recurrent": True},
    "OnPqn": {"pqn.mixer": "qmix"},
    "OnReplay": REPLAY | {"env_config.max_steps": 10},
}


def settings_of(name):
    task = {key: value for key, value in BATTLE.items() if "env" not in CASES[name] or not key.startswith("env")}
    return task | LATENT | CASES[name] | {"learner": OWN + name}


@pytest.mark.parametrize("name", CASES)
def test_its_network_learns_and_it_resumes_exactly(build, name):
    unbroken, resumed = build(**settings_of(name)), build(**settings_of(name))
    errors = [row["agent_0/learner_error"] for row in figures(unbroken, 4) if "agent_0/learner_error" in row]
    assert errors[-1] < 0.8 * errors[0]
    resumed.set_state(unpack(pack(unbroken.get_state())))
    assert resumed.learner.saved["calls"] > 3
    np.testing.assert_equal(figures(resumed, 1), figures(unbroken, 1))
    assert_same_state(resumed.get_state(), unbroken.get_state())


def test_a_subclass_has_its_bases_keys_and_defaults_and_any_other_class_is_refused():
    (trial,) = dry_run({"env": "grid/pass", "learner": OWN + "OnReplay", "replay.trace": 0.3})
    assert trial.config.ppo.recurrent and trial.config.updates.trace == 0.3
    with pytest.raises(InputError, match=r"Write replay\.lr"):
        dry_run({"env": "grid/pass", "learner": OWN + "OnReplay", "ppo.lr": 0.1})
    with pytest.raises(InputError, match="should be a subclass of PpoLearner"):
        dry_run({"env": "grid/pass", "learner": OWN + "Sum"})


@pytest.mark.parametrize("recurrent", [False, True])
def test_an_entropy_in_the_extra_loss_is_the_entropy_coefficient(build, recurrent):
    settings = BATTLE | {"ppo.recurrent": recurrent}
    theirs = build(**settings, learner=OWN + "Entropy", **{"ppo.entropy_coef": 0})
    ours, neither = (build(**settings, **{"ppo.entropy_coef": coef}) for coef in (0.5, 0))
    weights = []
    for algorithm in (theirs, ours, neither):
        algorithm.train()
        weights.append(torch.cat([own.detach().ravel() for own in algorithm.learner.modules.parameters()]))
    assert (weights[0] - weights[1]).abs().max() < 0.02 * (weights[0] - weights[2]).abs().max()


def test_ppos_minibatch_has_the_batch_in_the_order_of_time(build):
    algorithm = build(**BATTLE | LATENT, learner=OWN + "KeepingOnPpo", **{"ppo.minibatches": 2})
    algorithm.train()
    batch, (minibatch, *_) = algorithm.last_batch, algorithm.learner.minibatches
    actions = np.stack([steps.actions for steps in batch["steps"]])
    envs = [
        int((actions == own[..., None]).all(axis=(0, 1)).argmax())
        for own in minibatch.actions.numpy().T.swapaxes(1, 2)
    ]
    acted = minibatch.acted.numpy()
    assert len(set(envs)) == 4 and not acted.all()
    for field, column in {"state": "state", "next_state": "next_state", "latents": "latents"}.items():
        np.testing.assert_equal(getattr(minibatch, field).numpy(), batch[column][:, envs])
    np.testing.assert_equal(minibatch.first[1:].numpy(), batch["outcomes"][:-1, envs] != RUNNING)
    np.testing.assert_allclose(minibatch.log_probs.detach()[acted], batch["log_probs"][..., envs][acted], atol=1e-4)
    assert minibatch.outputs.requires_grad and 0.5 < minibatch.advantages[acted].std() < 1.5


@pytest.mark.parametrize("memory", [{}, {"model.memory": "mingru", "model.depth": 2}], ids=["gru", "mingru"])
def test_replays_minibatch_has_whole_episodes_and_a_loss_on_the_memory_reaches_the_weights(build, memory):
    learner = build(**BATTLE | REPLAY | memory, learner=OWN + "KeepingOnReplay")
    figures(learner, 2)
    learner = learner.learner
    minibatch = learner.minibatches[-1]
    assert minibatch.first[0].all() and not minibatch.first[1:].any() and not minibatch.valid.all()
    assert torch.equal(minibatch.observations[:, 1:], minibatch.next_observations[:, :-1])
    assert minibatch.targets.shape == (1, *minibatch.valid.shape) and minibatch.memory.shape[-1] == 16

    (part,) = learner._passes(*learner._sample(np.random.default_rng(0)))

    def gradient():
        return torch.autograd.grad(
            learner._evaluate(part).memory.sin().sum(), learner.module_of(0).actor.body.flat
        )[0]

    with without_fast("all"):
        plain = gradient()
    np.testing.assert_allclose(gradient(), plain, atol=1e-3 * plain.abs().max())


def test_a_latent_lasts_an_episode_and_the_chosen_actions_are_taken_in_training_alone(build):
    algorithm = build(**BATTLE | LATENT, learner=OWN + "OnPpo")
    batches = [algorithm.sample() for _ in range(2)]
    latents, ended = (np.concatenate([batch[column] for batch in batches]) for column in ("latents", "outcomes"))
    np.testing.assert_equal((latents[1:] != latents[:-1]).any(axis=-1), ended[:-1] != RUNNING)
    steps, alive = batches[0]["steps"][0], batches[0]["alive"][0]
    masks = steps.observations[steps.before][..., algorithm.description.mask_columns]
    assert (steps.actions == (masks * np.arange(9)).argmax(axis=-1))[alive].all()
    np.testing.assert_allclose(batches[0]["log_probs"][0][alive], -np.log(masks.sum(axis=-1)[alive]), atol=0.1)

    policy, rows = Policy(algorithm.trial, algorithm.get_weights(), 0), steps.observations[[steps.before[0, 0]] * 3]
    assert len({policy.choose(rows, greedy=False)[0] for _ in range(30)}) > 2


def test_a_finished_policy_keeps_its_latent_until_it_is_reset(build):
    algorithm = build(**LATENT, learner=OWN + "ObeyingOnPpo", **{"ppo.lr": 0.01})
    figures(algorithm, 6)
    policy, steps = Policy(algorithm.trial, algorithm.get_weights(), 0), algorithm.last_batch["steps"][0]
    episodes = set()
    for _ in range(12):
        policy.reset()
        episodes.add(
            tuple(int(policy.choose(steps.observations[[row] * 2], True)[0]) for row in steps.before[:4, 0])
        )
    assert episodes == {(0,) * 4, (1,) * 4}


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("OnPpo", "raises", r"own_learners.py, line"),
        ("OnPqn", "shape", "extra_loss should return a tensor that holds one number"),
        ("OnReplay", "nan", "not finite"),
        ("OnReplay", "forgets", "does not round-trip"),
        ("OnPpo", "unseeded", "two different results"),
        ("OnPpo", "masked", "an action that is not allowed"),
        ("OnReplay", "choice", "choose should return"),
        ("OnReplay", None, None),
    ],
)
def test_check_covers_it(name, fault, message):
    settings = BATTLE | LATENT | {"learner": OWN + name, "estimator_config.fault": fault}
    *_, last = (finding for finding in check(settings) if finding.subject.startswith("learner"))
    assert (
        (last.level, message in last.text) == ("problem", True) if fault else last.text == "its state round-trips"
    )
