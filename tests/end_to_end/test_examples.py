"""Each example gives what it says to expect. Those for clusters and Tuners are in test_cluster.py."""

import subprocess
import sys

import pytest

from cases import ROOT, figures, whole_run
from rllib_novelty import check, dry_run, read_run, train

EXAMPLES = ROOT / "examples"
CONFIGS = [path for path in sorted(EXAMPLES.glob("*.yaml")) if path.name != "airlock.yaml"]


@pytest.fixture
def runs(local_ray, tmp_path):
    """The first example trains in Ray's workers, which take long to start, and the others in this process."""
    return lambda name, **overrides: (
        train(EXAMPLES / name, overrides=overrides, out=tmp_path, progress=False, debug=name != "own_map.yaml").runs
    )


@pytest.mark.learning
def test_stock_ppo_solves_the_ladders():
    output = subprocess.check_output([sys.executable, EXAMPLES / "stock_ppo.py"], text=True)
    rates = [float(line.split()[-1]) for line in output.splitlines() if "steps: success" in line]
    assert rates[0] == 0 and rates[-1] >= 0.9


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_check_finds_no_problem(config):
    assert {"ok"} <= {finding.level for finding in check(config)} <= {"ok", "note"}


@pytest.mark.parametrize("name", ["own_map.yaml", "own_env.yaml"])
def test_hybrid_solves_it_and_no_bonus_does_not(runs, name):
    assert {(run.config.scheme, bool(run.solved_at)) for run in runs(name)} == {("none", False), ("hybrid", True)}


@pytest.mark.learning
@pytest.mark.parametrize("name", ["own_bonus", "own_network", "own_sharing"])
def test_an_own_part_solves_the_maze_on_two_seeds_and_no_bonus_does_not(name):
    for trial in dry_run(EXAMPLES / f"{name}.yaml", grid={"seed": [0, 1]}):
        if trial.config.runs_user_code:
            *_, row = whole_run(trial.config)
            assert row["success_rate"] >= 0.9
    control = trial.config.model_copy(update={"scheme": "none", "steps": int(row["env_steps"])})
    assert max(row["success_rate"] for row in whole_run(control)) < 0.5


@pytest.mark.learning
def test_the_team_bonus_and_the_torch_bonus_solve_the_ladders_where_no_bonus_does_not(build):
    def rows(**keys):
        ladders = {"env": f"{EXAMPLES}/own_vector_env.py:Ladders", "env_config.rungs": 14}
        size = {"ppo.num_envs": 32, "ppo.rollout_length": 100, "ppo.epochs": 4, "ppo.kept_wins": 0}
        return figures(build(**ladders | size | keys), 30)

    by_team = rows(scheme="none", **{"novelty.team": f"{EXAMPLES}/team_bonus.py:JointNovelty"})
    by_torch = rows(**{"novelty.lifelong": f"{EXAMPLES}/torch_bonus.py:Reconstruction"})
    assert by_team[-1]["success_rate"] > 0.9 and by_torch[-1]["success_rate"] > 0.9
    assert by_torch[-1]["agent_0/lifelong_error"] < by_torch[0]["agent_0/lifelong_error"] / 2
    assert rows(scheme="none")[-1]["success_rate"] == 0


def test_the_diversity_loss_falls_while_the_task_is_learned(runs):
    run, _ = runs("diversity_loss.yaml")
    losses = run.metrics["agent_0/extra_loss"]
    assert losses.iloc[-1] < min(losses.iloc[0] / 3, 0.03) and run.final("return_mean") > 0.8


@pytest.mark.cluster
def test_optuna_tunes_on_some_seeds_and_reports_on_others(tmp_path):
    subprocess.run([sys.executable, EXAMPLES / "tune_fairly.py"], cwd=tmp_path, check=True, capture_output=True)
    one, other = (read_run(record.parent) for record in sorted(tmp_path.glob("runs/tuned/*/run.json")))
    assert (one.config.seed, other.config.seed) == (0, 1) and one.solved_at and other.solved_at
    assert one.config.ppo.lr == other.config.ppo.lr != 7e-4


@pytest.mark.parametrize("name", ["knights.yaml"])
def test_another_public_task_trains_unchanged(runs, name):
    (run,) = runs(name, steps=1600, **{"novelty.least_weight": 0.05, "ppo.num_envs": 2, "ppo.rollout_length": 400})
    assert run.status == "finished" and run.final("return_mean") != 0 and run.final("*/bonus") > 0
