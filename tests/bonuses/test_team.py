"""`novelty.team`: what a bonus for the whole team sees, and what becomes of its scores."""

import numpy as np
import pytest

import team_code
from cases import SMALL, assert_same_state, figures
from novelty_envs.batched import terminates
from rllib_novelty import InputError, TrainingError, check, dry_run, train
from rllib_novelty.runs.checkpoint import pack, unpack

NUMBERED, WATCHER, FORGETFUL = (
    {"novelty.team": f"{team_code.__file__}:{name}"} for name in ("Numbered", "Watcher", "Forgetful")
)
BATTLE = {"env": "smac-sim/3m", "ppo.rollout_length": 50}


@pytest.mark.parametrize(
    "settings", [{"scheme": "none"}, {"sharing": "sum"}, BATTLE | {"sharing": "mace"}], ids=str
)
def test_its_scores_are_added_after_sharing_and_before_the_coefficient(build, settings):
    with_it, without = (build(**settings | keys | {"novelty.coef": 3}) for keys in (NUMBERED, {}))
    row, _ = with_it.train()["figures"], without.train()
    batch = with_it.last_batch
    expected = 3.0 * np.arange(1, len(batch["steps"]) + 1)[:, None, None] * ~terminates(batch["endings"])
    np.testing.assert_allclose(batch["rewards"] - without.last_batch["rewards"], expected, atol=1e-4)
    assert row["agent_1/team_bonus"] >= 2 and (row["agent_1/team_batches"], row["agent_1/team_agent"]) == (1, 1)


@pytest.mark.parametrize(
    "settings",
    [
        {"ppo.share_weights": True},
        {"ppo.recurrent": True},
        BATTLE,
        BATTLE | {"learner": "pqn", "pqn.epsilon": 0.3, "ppo.recurrent": True},
        pytest.param(
            {"env": "mpe/simple_speaker_listener", "ppo.rollout_length": 40, "num_env_runners": 2},
            marks=pytest.mark.cluster,
        ),
    ],
    ids=str,
)
def test_it_sees_the_policies_that_acted_and_the_states_that_followed(build, settings):
    for row in figures(build(**settings | WATCHER), 3)[1:2]:
        assert row["agent_0/team_policy_error"] < 1e-5 and row["agent_1/team_policy_error"] < 1e-5
        assert row["agent_0/team_breaks"] == 0 < row["agent_0/team_restarts"]


def test_it_resumes_exactly_and_goes_to_the_bonuss_critic(build):
    unbroken, resumed = (build(**NUMBERED, recipe="robust", scheme="none") for _ in range(2))
    figures(unbroken, 2)
    resumed.set_state(unpack(pack(unbroken.get_state())))
    np.testing.assert_equal(figures(resumed, 1), figures(unbroken, 1))
    assert_same_state(resumed.get_state(), unbroken.get_state())
    assert resumed.last_batch["bonus_rewards"].any() and not resumed.last_batch["rewards"].any()


FAULTS = {
    "raises": r"team_code.py, line \d+.*ZeroDivisionError: on purpose",
    "writes": "team_code.py, line .* read-only",
    "shape": r"team_code.py:Numbered: score should return \[agent, time, env\]",
    "nan": "team_code.py:Numbered: score returned a number that is not finite",
    "loss": "team_code.py:Numbered: its loss batches is not finite",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_in_training_and_by_check(build, fault):
    with pytest.raises(InputError, match=FAULTS[fault]):
        build(**NUMBERED, estimator_config={"fault": fault}).train()
    levels = {finding.level for finding in check(SMALL | NUMBERED | {"estimator_config.fault": fault})}
    assert "problem" in levels


def test_check_passes_a_sound_one_and_finds_a_state_that_is_lost():
    for keys, problems in ((WATCHER, []), (FORGETFUL, ["its state does not round-trip"])):
        found = [finding.text[:29] for finding in check(SMALL | keys) if finding.level == "problem"]
        assert found == problems
    with pytest.raises(InputError, match=r"For one of your own, write file\.py:MyBonus"):
        dry_run(SMALL | {"novelty.team": "influence"})


def test_the_other_trials_go_on(local_ray, tmp_path):
    with pytest.raises(TrainingError, match=FAULTS["nan"]) as failure:
        train(SMALL | NUMBERED | {"steps": 400}, grid={"estimator_config.fault": ["nan", "no"]}, out=tmp_path)
    assert [run.status for run in failure.value.study.runs] == ["failed", "finished"]
