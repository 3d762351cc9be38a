"""`tasks`, `extends`, and changes to a study that need no new folder. No Ray is started."""

import numpy as np
import pytest
from typer.testing import CliRunner

import odd_envs
from cases import SMALL
from made_up import SOLVED, fill, layout, study, table
from rllib_novelty import InputError, dry_run, read_curves, read_run, report, train
from rllib_novelty.cli import app
from rllib_novelty.experiments import cost
from rllib_novelty.planning.experiment import Experiment
from rllib_novelty.planning.plan import plan
from stored_runs import store

BATCH = {"ppo.num_envs": 8, "ppo.rollout_length": 25}
TASKS = {
    "Zebra map": {"env": SMALL["env"], "steps": 4000},
    "A warehouse": {"env": "rware:rware-tiny-2ag-v2", "steps": 2000, "env_config": {"max_steps": 100}},
    "Mine": {"env": f"{odd_envs.__file__}:Timer", "steps": 3000, "score": [-100, 300]},
}
STUDY = BATCH | {"tasks": TASKS, "variants": {"B": {}, "A": {"scheme": "none"}}, "grid_search": {"seed": [0, 1]}}


def curve(config):
    level = {"hybrid": 0.8, "none": 0.2, "lifelong": 5.0}[config.scheme] + 0.01 * config.seed
    return [level] * (config.steps // 200)


def states(config, out, **arguments):
    return sorted((trial.state, trial.name) for trial in dry_run(config, out=out, **arguments))


def test_each_task_has_its_own_settings_and_the_report_its_names_order_and_scale(tmp_path):
    trials = study(tmp_path, curve, **STUDY)
    assert trials[0].name == "task=Zebra-map,variant=B,seed=0" and len(trials) == 12
    assert layout(tmp_path) == [(task, variant, 2) for task in TASKS for variant in "BA"]
    assert list(read_curves(tmp_path).groupby("task")["env_steps"].max()) == [2000, 3000, 4000]
    scales = table(report(tmp_path), "scores")
    assert scales[["task", "step", "score 0", "score 1", "set by"]].to_numpy().tolist() == [
        ["Zebra map", 4000, 0, 100, "the task's reward"],
        ["A warehouse", 2000, 0, 6, "the task"],
        ["Mine", 3000, -100, 300, "the config"],
    ]
    assert train(STUDY, out=tmp_path).table()["task"].tolist() == [task for task in TASKS for _ in "BA"]


def test_a_new_variant_runs_alone_and_changes_no_other_score(tmp_path):
    unscaled = {"Unscaled": {"env": TASKS["Mine"]["env"], "steps": 1000, "ppo.lr": 0.1}}
    config = STUDY | {"tasks": TASKS | unscaled}
    for trial in dry_run(config, out=tmp_path):
        fill(tmp_path, trial, curve(trial.config), columns={"success_rate": np.nan})
    before = table(report(tmp_path), "aggregate")
    assert before["mean"][0] == pytest.approx(np.mean([0.805, 80.5 / 6, 180.5 / 400]), rel=1e-5)
    more = config | {"variants": config["variants"] | {"Best": {"scheme": "lifelong"}}}
    new = [trial for trial in dry_run(more, out=tmp_path) if trial.state != "finished"]
    assert {trial.points[0].variant for trial in new} == {"Best"} and len(new) == 8
    for trial in new:
        fill(tmp_path, trial, curve(trial.config), columns={"success_rate": np.nan})
    page = report(tmp_path)
    assert table(page, "aggregate")[:2].equals(before) and "`score`" in table(page, "scores")["set by"][3]


def test_a_task_may_be_added_renamed_or_rescored_but_not_changed(tmp_path):
    study(tmp_path, curve, **STUDY)
    renamed = {"Map": TASKS["Zebra map"], "Mine": TASKS["Mine"] | {"score": [0, 1]}}
    assert {state for state, _ in states(STUDY | {"tasks": renamed}, tmp_path)} == {"finished"}
    train(STUDY | {"tasks": renamed}, out=tmp_path)
    assert table(report(tmp_path), "scores").set_index("task")["score 1"].to_dict() == {"Map": 100, "Mine": 1}
    added = states(STUDY | {"tasks": TASKS | {"Pass": {"env": "grid/pass"}}}, tmp_path)
    assert [state for state, _ in added].count("new") == 4
    train(STUDY, out=tmp_path)
    changed = TASKS | {"A warehouse": TASKS["A warehouse"] | {"env_config": {"max_steps": 50}}}
    with pytest.raises(InputError, match=r"tasks: A warehouse.* env_config.max_steps is 50 here"):
        dry_run(STUDY | {"tasks": changed}, out=tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"variants": {"Long": {"steps": 5}}}, "steps: given twice, by the variant Long and by the task Zebra map"),
        ({"grid_search": {"steps": [5, 6]}}, "steps: given twice, by the task Zebra map and by the grid"),
        ({"tasks": {"T": {"steps": 5}}}, "tasks: T: env: is required"),
        ({"tasks": {"T": {"env": "grid/pas"}}}, "tasks: T: env: .* Did you mean 'grid/pass'"),
        ({"tasks": {"T": {"env": "grid/pass", "score": [3, 3]}}}, "tasks: T: score: expected the returns"),
        ({"tasks": {"T": {"env": "grid/pass", "score": 30}}}, "tasks: T: score: expected the returns"),
        ({"tasks": {"T": {"env": "grid/pass", "scores": [0, 1]}}}, "Did you mean 'score'"),
        ({"tasks": ["grid/pass"]}, "tasks: expected names"),
        ({"score": [0, 1]}, "It belongs to a task"),
        ({"extends": "benchmrk"}, "Did you mean 'benchmark'"),
    ],
)
def test_bad_input_is_refused_by_name(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        dry_run(STUDY | changes, out=tmp_path)


def test_a_file_extends_the_benchmark_and_the_command_line_narrows_it(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: benchmark\nvariants: {Mine: {scheme: episodic}}")
    trials = dry_run(tmp_path / "mine.yaml", tasks=["RWARE tiny-2ag"], overrides={"steps": 1e5}, out=tmp_path)
    assert [trial.points[0].variant for trial in trials[::5]][-2:] == ["MAPPO + robust", "Mine"]
    assert len(trials) == 25 and {trial.config.steps for trial in trials} == {100_000}
    with pytest.raises(InputError, match="Did you mean 'RWARE tiny-2ag'"):
        dry_run("benchmark", tasks=["rware tiny-2"])
    (tmp_path / "loop.yaml").write_text("extends: loop.yaml")
    with pytest.raises(InputError, match="does not lead back here"):
        dry_run(tmp_path / "loop.yaml")


@pytest.mark.parametrize("status", ["finished", "interrupted"])
def test_with_fewer_steps_a_run_counts_as_it_was_then_and_loses_nothing(tmp_path, status):
    (trial,) = dry_run(SMALL | {"steps": 4000 if status == "finished" else 9000}, out=tmp_path)
    folder = fill(tmp_path, trial, SOLVED, status)
    shorter = train(SMALL | {"steps": 2000}, out=tmp_path).table().iloc[0]
    assert (shorter["finished"], shorter["compared_at"], shorter["final_return"], shorter["solved"]) == (
        1,
        2000,
        0,
        0,
    )
    assert read_curves(tmp_path)["env_steps"].max() == 2000 and len(read_run(folder).metrics) == 20
    assert train(SMALL | {"steps": 4000}, out=tmp_path).table()["final_return"][0] == 100
    assert states(SMALL | {"steps": 5000}, tmp_path) == [("resume", folder.name)]


@pytest.mark.parametrize("added", [{"adapter.success": "return > 1"}, {"evaluation.every": 1000}])
def test_runs_with_a_new_measure_take_the_place_of_those_without(tmp_path, added):
    config = BATCH | {"env": TASKS["Mine"]["env"], "steps": 4000, "grid_search": {"seed": [0, 1]}}
    study(tmp_path, lambda _: [0] * 20, **config)
    assert {trial.state for trial in study(tmp_path, lambda _: SOLVED, **config | added)} == {"new"}
    for settings, final_return in ((config | added, 100), (config, 0)):
        train(settings, out=tmp_path)
        results = table(report(tmp_path), "results")
        assert results[["seeds", "final return"]].to_numpy().tolist() == [[2, final_return]]
    assert len(list(tmp_path.glob("*/metrics.csv"))) == 4


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *(("lr", "ppo.lr"), ("learning_rate", "ppo.lr"), ("ppo.learning_rate", "ppo.lr"), ("seeds", "seed")),
        *(("task", "tasks"), ("variant", "variants"), ("grid", "grid_search"), ("ppo.epoch", "ppo.epochs")),
        *(("total_timesteps", "steps"), ("ppo.hidden", "model.hidden"), ("ppo.entropy", "ppo.entropy_coef")),
        *(("envconfig.max_steps", "env_config.max_steps"), ("ppo.num_minibatches", "ppo.minibatches")),
        *(("PPO.LR", "ppo.lr"), ("eval.every", "evaluation.every"), ("success", "adapter.success")),
        *(("sheme", "scheme"), ("novelty.coeff", "novelty.coef"), ("ppo.lambda", "ppo.gae_lambda")),
    ],
)
def test_a_mistyped_key_gets_the_right_suggestion(typed, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        dry_run({"env": "grid/pass", typed: 1})


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *(("pass", "grid/pass"), ("Pas", "grid/pass"), ("cramped-room", "overcooked/cramped_room")),
        *(
            ("simple_spread", "mpe/simple_spread"),
            ("mpe/spread", "mpe/simple_spread"),
            ("smacsim/3m", "smac-sim/3m"),
        ),
        *(("rware/tiny-4ag", "rware:rware-tiny-4ag-v2"), ("gridworld/maze", "grid/maze")),
        ("overcooked/counter_circuit_o", "overcooked/counter_circuit(_o_1order)?"),
    ],
)
def test_a_mistyped_environment_gets_the_right_suggestion(typed, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        dry_run({"env": typed})


def test_the_estimate_is_the_steps_that_are_left_at_each_kinds_speed(tmp_path, monkeypatch):
    config = SMALL | {"steps": 3_604_000, "grid_search": {"scheme": ["none", "hybrid"], "seed": [0, 1]}}
    fill(tmp_path, dry_run(config, out=tmp_path)[0], SOLVED, "interrupted")
    monkeypatch.setattr(cost, "_seconds_a_step", lambda trial: {"none": 1e-3, "hybrid": 1e-2}[trial.scheme])
    monkeypatch.setattr(cost, "_seconds_to_start", lambda: 3600)
    monkeypatch.setattr(cost.os, "cpu_count", lambda: 2)
    hours = ((2 * 3_604_000 - 4000) * 1e-3 + 2 * 3_604_000 * 1e-2 + 4 * cost.SECONDS_IN_TUNE) / 3600 + 1 + 2
    assert cost.estimate(dry_run(config, out=tmp_path)) == (pytest.approx(hours), 2, 2, 0)


@pytest.mark.slow
def test_a_dry_run_prints_an_estimate_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    output = CliRunner().invoke(app, ["train", "grid/maze", "--dry-run"]).stdout
    assert "core-hours. That is the steps still to run" in output and not list(tmp_path.iterdir())


def test_variant_takes_some_and_leaves_the_others_in_the_study(tmp_path):
    config = SMALL | {"steps": 400, "variants": {"A": {}, "B": {"scheme": "none"}}}
    store(tmp_path, config, successes=(0, 0))
    made = plan(Experiment(config, only_variants=["B"]), tmp_path)
    assert [(trial.name, trial.state) for trial in made.trials] == [("variant=B", "finished")]
    assert sorted(point.variant for point in made.manifest.points) == ["A", "B"] and not made.manifest.others
    (again,) = dry_run(tmp_path, variants=["A"], out=tmp_path.parent / "again")
    assert again.name == "variant=A"
    with pytest.raises(InputError, match=r"no variant called 'C'\. Choose from A, B"):
        dry_run(config, variants=["C"])


def test_there_is_no_warning_about_a_key_of_a_variant_that_is_left_out():
    config = SMALL | {"variants": {"A": {"novelty.window": 5}, "B": {"scheme": "none"}}}
    experiment = Experiment(config, only_variants=["B"])
    assert not experiment.warnings(experiment.configs())
