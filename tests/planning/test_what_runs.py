"""A study runs what its config says. No Ray is started."""

import json
import shutil
import sys

import pytest

from cases import DATA, SMALL
from made_up import layout
from rllib_novelty import InputError, dry_run, read_run, train
from rllib_novelty.config import memory
from rllib_novelty.runs import places
from stored_runs import planned, store

FORAGING = "lbforaging:Foraging-6x6-2p-2f-coop-v3"
READER = '''"""An environment."""
import odd_envs
def make(table=None):
    """Makes it."""
    return odd_envs.Timer()
'''


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            {"variants": {"VDN": {"learner": "pqn"}, "QMIX": {"pqn.mixer": "qmix"}}},
            "variants: QMIX: pqn.mixer: .* Set `learner: pqn`",
        ),
        (
            {"variants": {"PPO": {}, "VDN": {"learner": "pqn", "ppo.lr": 0.1}}},
            "variants: VDN: ppo.lr: .* Write pqn.lr",
        ),
        (
            {"scheme": "none", "variants": {"Mine": {"novelty.lifelong": "rnd"}}},
            "variants: Mine: novelty.lifelong: has no effect here: scheme none",
        ),
        ({"variants": {"Base": {"scheme": "none", "ppo.bonus_critic": True}}}, "Base: ppo.bonus_critic: has no"),
        ({"tasks": {"T": {"novelty.influence_coef": 1}}}, "tasks: T: novelty.influence_coef: has no effect"),
    ],
)
def test_a_key_without_effect_in_the_variant_or_task_that_sets_it_is_refused(config, message):
    with pytest.raises(InputError, match=message):
        dry_run({"env": "grid/pass"} | config)


def test_a_key_that_matters_to_one_trial_of_its_task_or_variant_is_not(tmp_path):
    tasks = {"Pass": {"env": "grid/pass", "novelty.coef": 3}, "Food": {"env": FORAGING}}
    config = {"tasks": tasks, "variants": {"None": {"scheme": "none"}, "Plain": {"model.sines": False}}}
    assert [len(dry_run(config, tasks=only, out=tmp_path)) for only in ([], ["Food"])] == [4, 2]


def test_extends_merges_entries_key_by_key_and_its_shared_keys_hold_in_the_tasks(tmp_path):
    base = {
        "env": "grid/pass",
        "tasks": {"Food": {"env": FORAGING, "steps": 1e6, "score": [0, 2]}, "Pass": {"steps": 2e6}},
        "variants": {"MAPPO": {"ppo.critic": "state", "scheme": "none"}},
    }
    (tmp_path / "base.yaml").write_text(json.dumps(base))
    extended = {"extends": tmp_path / "base.yaml"}
    changes = {"tasks": {"Food": {"steps": 2e5}}, "variants": {"MAPPO": {"ppo.lr": 3e-4}}, "steps": 1e5}
    food, other = dry_run(extended | changes, out=tmp_path / "out")
    assert (food.config.env, food.config.steps, food.points[0].score) == (FORAGING, 200_000, (0, 2))
    assert (food.config.ppo.critic, food.config.scheme, food.config.ppo.lr) == ("state", "none", 3e-4)
    assert other.config.steps == 100_000
    with pytest.raises(InputError, match="scheme: would have no effect, since every variant sets its own"):
        dry_run(extended | {"scheme": "lifelong"})


def test_a_file_that_an_option_names_is_part_of_the_trial(tmp_path):
    (tmp_path / "reader.py").write_text(READER)
    for value in ("table.txt", str(tmp_path / "table.txt"), {"files": ["table.txt"]}):
        (tmp_path / "table.txt").write_text("1 2 3")
        shutil.rmtree(out := tmp_path / "out", ignore_errors=True)
        store(out, config := {"env": f"{tmp_path}/reader.py:make", "env_config.table": value})
        assert dry_run(config, out=out)[0].state == "finished"
        (tmp_path / "table.txt").write_text("1 2 4")
        with pytest.raises(InputError, match=r"env_config.table: .* has changed in table.txt"):
            dry_run(config, out=out)


def test_so_is_a_helper_from_the_parent_folder_and_no_docstring_is(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "task").mkdir()
    text = READER + f"import sys\nsys.path.insert(0, {str(tmp_path)!r})\nimport upper_helper\n"
    (tmp_path / "task/reader.py").write_text(text)
    (tmp_path / "upper_helper.py").write_text("import its_own_helper")
    (tmp_path / "its_own_helper.py").write_text("PAY = 1")
    store(tmp_path / "out", config := {"env": f"{tmp_path}/task/reader.py:make"})
    (tmp_path / "task/reader.py").write_text(text.replace('."""', '. """'))
    assert dry_run(config, out=tmp_path / "out")[0].state == "finished"
    (tmp_path / "its_own_helper.py").write_text("PAY = 2")
    with pytest.raises(InputError, match="has changed in the module its_own_helper"):
        dry_run(config, out=tmp_path / "out")


def test_a_library_that_pip_put_outside_the_environment_is_no_helper(tmp_path, monkeypatch):
    (tmp_path / "target/far_library-1.dist-info").mkdir(parents=True)
    (tmp_path / "target/far_library.py").write_text("PAY = 1")
    monkeypatch.syspath_prepend(tmp_path / "target")
    (tmp_path / "reader.py").write_text(READER + "import far_library\n")
    store(tmp_path / "out", config := {"env": f"{tmp_path}/reader.py:make"})
    (tmp_path / "target/far_library.py").write_text("PAY = 2")
    assert dry_run(config, out=tmp_path / "out")[0].state == "finished"


def test_a_success_condition_may_be_added_to_a_stored_foraging_study(tmp_path):
    store(tmp_path, {"env": FORAGING})
    assert dry_run({"env": FORAGING, "adapter.success": "return > 0"}, out=tmp_path)[0].state == "new"


def test_task_leaves_the_other_tasks_in_the_study(tmp_path):
    config = SMALL | {"tasks": {"Small": {}, "Maze": {"env": "grid/maze"}}}
    for task in config["tasks"]:
        store(tmp_path, config, tasks=[task])
    assert [title for title, _, _ in layout(tmp_path)] == ["Small", "Maze"]


@pytest.mark.parametrize("stored", ["format-1-grid", "format-3-marked"])
def test_an_older_study_counts_each_run_once_and_is_evaluated_without_training(tmp_path, stored):
    out = shutil.copytree(DATA / "stored" / stored, tmp_path / "out")
    groups = [("grid/pass", f"ppo.recurrent={value}", 1) for value in ("false", "true")]
    assert layout(out) == groups
    assert train(out / "config.yaml", out=out).table()["source"].tolist() == ["sampled evaluation"] * 2
    assert layout(out) == groups
    store(out, out / "config.yaml", overrides={"steps": 200}, grid={"seed": [0, 1]})
    assert layout(out) == [(title, label, 2) for title, label, _ in groups]


def test_a_seed_beside_runs_of_other_defaults_is_refused_with_the_keys_that_let_it_in(tmp_path):
    out = shutil.copytree(DATA / "stored/format-2-variants", tmp_path / "out")
    with pytest.raises(InputError, match="add these keys to the config") as refusal:
        dry_run(out / "config.yaml", grid={"seed": [0, 1]}, out=out)
    keys = json.loads(str(refusal.value).partition("config: ")[2])
    trials, fresh = (
        dry_run(out / "config.yaml", overrides=keys, grid={"seed": [0, 1]}, out=at) for at in (out, tmp_path)
    )
    assert [trial.state for trial in trials] == ["finished", "new"] * 2
    # These are newer than the runs, and have no effect without a shared critic or a memory.
    unused = dict.fromkeys(["ppo.team_critic", "model.memory", "ppo.chunk_length"])
    for trial, new in zip(trials, fresh, strict=True):
        assert trial.config.settings() | unused == new.config.settings() | unused


@pytest.mark.parametrize("is_home", [False, True])
def test_a_study_folder_names_no_place_on_this_machine_and_still_finds_its_files(tmp_path, monkeypatch, is_home):
    monkeypatch.setenv("HOME", str(tmp_path if is_home else tmp_path / "home"))
    (tmp_path / "reader.py").write_text(READER)
    (tmp_path / "table.txt").write_text("1")
    far = f"{DATA}/stored/format-3-code/rule.py:share"
    config = {"env": f"{tmp_path}/reader.py:make", "env_config.table": str(tmp_path / "table.txt"), "sharing": far}
    store(tmp_path / "out", SMALL | config)
    (trial,) = planned(SMALL | config, tmp_path / "out")
    for path in (tmp_path / "out").rglob("*.json"):
        assert tmp_path.name not in path.read_text() and str(DATA.parent) not in path.read_text()
    read = read_run(tmp_path / "out" / trial.name).config
    assert trial.state == "finished" and (read.env, read.env_config) == (trial.config.env, trial.config.env_config)
    assert places.without_folders('File "/home/me/x.py", line 3: 1/2 in a/b') == 'File "x.py", line 3: 1/2 in a/b'


@pytest.mark.parametrize("agents", [3, 20, 32])
def test_a_default_batch_fits_the_team_and_a_given_one_is_refused_if_it_does_not(agents):
    keys = {"env": "mpe/simple_spread", "env_config.N": agents, "ppo.critic": "state", "ppo.share_weights": True}
    keys["ppo.team_critic"] = False
    config = dry_run(keys)[0].config
    critics_inputs = 4 * config.batch_steps * agents * (6 * agents * agents + agents)
    assert critics_inputs < memory.needed_by(config, config.task().describe()) <= 2e9
    assert (config.ppo.num_envs == 128) == (agents == 3)
    if agents == 32:
        with pytest.raises(InputError, match="over the limit of 8 GB, most of it for critics' inputs"):
            dry_run(keys | {"ppo.num_envs": 128})


def test_a_large_team_of_ones_own_is_not_refused_over_a_time_limit_that_nobody_set():
    assert dry_run({"env": "odd_envs:Noise", "env_config": {"agents": 162, "shape": [13, 13, 5], "length": 50}})
