"""A table or a curve says what the policies have learned. No Ray is started."""

import numpy as np
import pytest

from cases import SMALL, figures
from made_up import fill, layout, study, table
from rllib_novelty import dry_run, read_run, report
from rllib_novelty.analysis.diagnosis import diagnose
from rllib_novelty.analysis.figures.curves import over_seeds, pooled
from rllib_novelty.analysis.reading.grouping import find_runs, group_runs
from rllib_novelty.analysis.tables.overview import overview_table
from rllib_novelty.runs.record import TaskFacts
from stored_runs import finish, planned, store_algorithm


def test_a_finished_trial_is_judged_by_its_policy_and_not_by_its_exploring(build, tmp_path):
    """Action 1 pays 1 for 5 steps. Training takes it half of the time, and the finished policy always."""
    keys = {"env": "odd_envs:PaysForOnes", "env_config.pay": 1.0, "learner": "pqn", "pqn.epsilon": 1.0}
    run = read_run(store_algorithm(tmp_path, build(**keys, scheme="none", steps=4000), 20))
    assert run.final("return_mean") == pytest.approx(2.5, abs=0.3) and run.score() == 5
    assert run.metrics.filter(like="evaluation/").count().to_dict() == {
        f"evaluation/{way}{name}": count
        for way in ("", "greedy_")
        for name, count in {"success_rate": 0, "return_mean": 1, "episode_length": 1}.items()
    } | {"evaluation/episodes": 1}
    assert run.score("greedy_return_mean") == 5


def test_that_evaluation_takes_few_steps_where_episodes_are_long(build, monkeypatch):
    import odd_envs

    algorithm, steps, step = (
        build(env="odd_envs:Timer", env_config={"length": 500}, steps=4000),
        [],
        odd_envs.Timer.step,
    )
    figures(algorithm, 19)
    monkeypatch.setattr(odd_envs.Timer, "step", lambda *arguments: steps.append(1) or step(*arguments))
    assert algorithm.train()["figures"]["evaluation/episode_length"] == 500
    assert len(steps) < 2 * 15_000  # with sampled actions, and with greedy ones


def test_trials_of_unlike_batches_end_together(tmp_path, caplog):
    config = {"env": "grid/pass", "steps": 4e4, "grid_search": {"learner": ["ppo", "pqn"]}}
    for trial in planned(config, tmp_path):
        finish(tmp_path, trial)
    groups = group_runs(find_runs([tmp_path]))
    assert [(group.real_step, group.scored[0].env_steps) for group in groups] == [
        (76_800, 76_800),
        (76_800, 77_824),
    ]
    assert "steps: 40,000 becomes 76,800" in caplog.text


def test_runs_of_separate_studies_are_compared_at_a_step_that_they_share(tmp_path):
    for learner in ("ppo", "pqn"):
        finish(
            tmp_path / learner, *planned({"env": "grid/pass", "steps": 4e4, "learner": learner}, tmp_path / learner)
        )
    assert [group.scored[0].env_steps for group in group_runs(find_runs([tmp_path]))] == [38_400, 38_912]


@pytest.mark.parametrize("smooth", [1, 5])
def test_one_lucky_episode_makes_no_spike(tmp_path, smooth):
    """32 episodes end together in every sixth iteration, and the one that is won ends alone."""
    episodes, wins = np.tile([0, 0, 0, 0, 0, 32], 16), np.zeros(96)
    episodes[50] = wins[50] = 1
    (trial,) = dry_run(SMALL | {"env": "mpe/simple_spread", "steps": 96 * 200}, out=tmp_path)
    fill(tmp_path, trial, np.where(episodes, wins, np.nan), columns={"episodes": episodes})
    (group,) = group_runs(find_runs([tmp_path]))
    assert np.nanmax(over_seeds(group, pooled("success_rate"), smooth)[1]) == pytest.approx(1 / 33)
    assert "fallen" not in " ".join(diagnose(group))


def test_a_variant_that_changes_the_task_stands_apart_unless_it_is_asked_for(tmp_path):
    variants = {
        "Team": {},
        "Own": {"env_config.reward": "individual"},
        "Package": {"env_config.backend": "package"},
    }
    study(tmp_path, lambda _: [1] * 5, **SMALL | {"env": "Foraging-5x5-2p-1f-v3", "variants": variants})
    titles = {label: title for title, label, _ in layout(tmp_path)}
    assert titles["Team"] == titles["Package"] != titles["Own"] and "reward=individual" in titles["Own"]
    assert len({title for title, _, _ in layout(tmp_path, compare=["variant"])}) == 1


@pytest.mark.parametrize(
    ("returns", "bold"),
    [
        ([[9, 10], [0, 0], [0, 0.1], [1, 1]], []),  # two seeds
        ([[0, 5, 25], [9.6, 9.7, 9.8], [0, 0, 0], [0, 1, 2]], []),  # a best that none can be told from
        ([[10, 10.1, 10.2], [9.6, 9.7, 9.8], [0, 0, 20], [0, 0, 0]], [0]),  # none below one that is behind
    ],
)
def test_bold_means_ahead_of_most(tmp_path, returns, bold):
    grid = {"novelty.coef": [0, 1, 2, 3], "seed": list(range(len(returns[0])))}
    study(
        tmp_path, lambda trial: [returns[int(trial.novelty.coef)][trial.seed] / 100] * 5, **SMALL, grid_search=grid
    )
    cells = overview_table(group_runs(find_runs([tmp_path])))["small.yaml"]
    assert [number for number, cell in enumerate(cells) if getattr(cell, "is_bold", False)] == bold


def test_only_a_users_text_gets_an_apostrophe(tmp_path):
    config = SMALL | {"variants": {"-1+1": {}}, "grid_search": {"seed": [0, 1]}}
    study(tmp_path, lambda trial: [-0.25 - trial.seed / 100] * 5, **config)
    assert table(report(tmp_path), "overview").iloc[0, :2].tolist() == ["'-1+1", "-25.5 ± 0.5"]


@pytest.mark.parametrize("env_config", [{"N": 30}, {"local_ratio": 1}, {"local_ratio": 0}, {}], ids=str)
def test_an_untrained_policy_scores_about_0_on_a_particle_task(build, env_config):
    algorithm = build(env="mpe/simple_spread", env_config=env_config, scheme="none", **{"evaluation.episodes": 800})
    low, high = TaskFacts.of(algorithm.trial).score_range
    assert abs(algorithm.evaluate()["figures"]["evaluation/return_mean"] - low) < 0.2 * (high - low) and high == 0
