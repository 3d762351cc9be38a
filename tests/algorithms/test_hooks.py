"""What a method needs beyond a term of the loss: rewards, saved state, targets, stored columns and a buffer."""

import numpy as np
import pytest
import torch

import own_learners
from cases import assert_same_state, figures
from rllib_novelty import InputError, TeamSteps, build_algorithm, check
from rllib_novelty.runs.checkpoint import pack, unpack

OWN = f"{own_learners.__file__}:"
BATTLE = {"env": "smac-sim/3m", "env_config.reward": "shaped", "scheme": "none", "model.hidden": 16}
REPLAY = {"replay.batch_episodes": 4, "replay.episodes_per_update": 2}


@pytest.mark.parametrize("base", ["Ppo", "Happo", "Pqn"])
def test_the_guides_kind_of_learner_trains_under_default_settings(base, capsys):
    algorithm = build_algorithm({"env": "smax/3m", "scheme": "none", "learner": f"{OWN}PenalisingOn{base}"})
    assert algorithm.trial.updates.minibatches > 1
    assert figures(algorithm, 1)[0]["agent_0/learner_extra_loss"] > 0 and "in the loss" in capsys.readouterr().out


@pytest.mark.parametrize("base", ["Ppo", "Happo", "Pqn", "Replay"])
def test_extra_rewards_are_learned_from_under_every_learner(build, base):
    def share_of_the_last_action(learner):
        keys = {"ppo.lr": 0.01} if "pp" in base.lower() else {f"{base.lower()}.epsilon": 0.2, "ppo.gamma": 0.5}
        keys |= REPLAY | {"replay.lr": 0.01} if base == "Replay" else {}
        algorithm = build(learner=learner, scheme="none", **keys, **{"model.hidden": 16})
        figures(algorithm, 10)
        return np.mean([steps.actions == 3 for steps in algorithm.last_batch["steps"]])

    assert share_of_the_last_action(f"{OWN}FavouringOn{base}") > 0.7 > 0.5 > share_of_the_last_action(base.lower())


@pytest.mark.parametrize("runners", [0, pytest.param(1, marks=pytest.mark.cluster)])
def test_a_behaviour_sees_the_time_and_the_state_and_what_it_saves_resumes(build, runners):
    settings = BATTLE | REPLAY | {"learner": OWN + "ClockedOnReplay", "estimator_config.strict": True}
    unbroken, resumed = build(**settings, num_env_runners=runners), build(**settings)
    figures(unbroken, 1)
    saved = unbroken.get_state()["sampler"]["behaviour"]
    np.testing.assert_array_equal(saved["time"], unbroken.last_batch["episode_length"][-1] - 1)
    np.testing.assert_array_equal(saved["state"], unbroken.last_batch["state"][-1])
    resumed.set_state(unpack(pack(unbroken.get_state())))
    np.testing.assert_equal(figures(resumed, 2), figures(unbroken, 2))
    assert unbroken.learner.behaviour.training and not unbroken.learner.target_modules["behaviour"].training


def test_check_finds_a_behaviour_that_keeps_its_state_elsewhere():
    settings = BATTLE | REPLAY | {"learner": OWN + "ClockedOnReplay", "ppo.num_envs": 8, "ppo.rollout_length": 15}
    for forgets in (False, True):
        problems = [
            own.text for own in check(settings | {"estimator_config.forgets": forgets}) if own.level == "problem"
        ]
        assert ["moment.saved" in text for text in problems] == [True] * forgets


def test_a_target_copy_follows_its_network_and_stored_columns_are_replayed(build):
    settings = BATTLE | REPLAY | {"learner": OWN + "TargetedOnReplay", "env_config.max_steps": 5}
    settings |= {"ppo.rollout_length": 5, "replay.target_every": 16}  # every second iteration
    unbroken, resumed, are_level = build(**settings), build(**settings), []
    for _ in range(3):
        unbroken.train()
        are_level.append(torch.equal(unbroken.learner.target.weight, unbroken.learner.value.weight))
    assert are_level == [False, True, False] and not unbroken.learner.target.weight.requires_grad
    minibatch = unbroken.learner.last
    assert minibatch.actions.any() and torch.equal(minibatch.twice[..., 1], 2.0 * minibatch.actions)
    resumed.set_state(unpack(pack(unbroken.get_state())))
    np.testing.assert_equal(figures(resumed, 1), figures(unbroken, 1))
    assert_same_state(resumed.get_state(), unbroken.get_state())


def test_a_column_that_is_taken_or_that_the_batch_lacks_is_named(build):
    algorithm = build(learner="replay", **REPLAY)
    figures(other := build(learner=OWN + "KeepingOnReplay", **REPLAY), 2)
    seen = other.learner.minibatches[-1]
    for name in {*seen.columns, *vars(seen)} - {"_tensors"}:
        with pytest.raises(InputError, match=f"'{name}' is taken"):
            algorithm.learner.store_column(name)
    algorithm.learner.store_column("nothing")
    with pytest.raises(InputError, match=r"batch\['nothing'\] should have the shape \(2, 25, 8\)"):
        algorithm.train()


def test_a_buffer_of_ones_own_decides_what_is_kept(build):
    def returns(**keys):
        algorithm = build(**BATTLE | REPLAY | keys | {"learner": "replay", "replay.episodes_per_update": 1000})
        rows = figures(algorithm, 4)
        return sorted(episode.total_reward for episode in algorithm.learner.buffer.episodes), rows

    (seen, rows), limit = returns(), {"replay.buffer_episodes": 5}
    assert sum(seen) == pytest.approx(sum(row["return_mean"] * row["episodes"] for row in rows if row["episodes"]))
    assert returns(**limit, **{"replay.buffer": OWN + "Best"})[0] == seen[-5:] != returns(**limit)[0]
    for name, message in (("Hoarding", "evict should remove an episode"), ("Sum", "should name a subclass")):
        with pytest.raises(InputError, match=message):
            returns(**limit, **{"replay.buffer": OWN + name})


def test_a_team_bonus_sees_the_latents(build):
    algorithm = build(**{"model.latent_size": 3})
    algorithm.train()
    latents = TeamSteps(algorithm.last_batch, algorithm.description, None).latents
    assert latents.shape == (25, 8, 3) and (latents.sum(axis=-1) == 1).all() and latents.any(axis=(0, 1)).all()
