"""After any edit, a study's folder gives what a new folder would, or the edit is refused. No Ray is started."""

import json
import re
import shutil
import tempfile
from copy import deepcopy
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from ruamel.yaml import YAML

from cases import DATA, SMALL
from rllib_novelty import InputError
from rllib_novelty.analysis.reading.grouping import find_runs, group_runs
from rllib_novelty.analysis.statistics.aggregates import scale_of
from rllib_novelty.config.identity import identity_of
from stored_runs import finish, planned

FORMAT_4 = {
    "ppo.sum_gradients": True,
    "ppo.optimiser": "adam",
    "novelty.observation": "own",
    "ppo.epochs": 2,
    "ppo.entropy_floor": 0.6,
    "ppo.gae_lambda": 0.97,
    "ppo.lr": [[0, 1.5e-3], [10e6, 3e-4]],
}
FORMAT_3 = FORMAT_4 | {"ppo.kept_wins": 0}
FORMAT_2 = FORMAT_3 | {
    "ppo.minibatches": 1,
    "ppo.lr": 7e-4,
    "ppo.entropy_floor": 0,
    "ppo.bonus_critic_recedes": False,
}
# The defaults that these stored runs had, and that a new folder must be told.
FORMER = {
    "format-2-outside": FORMAT_2 | {"recipe": "paper", "env_config.backend": "package", "adapter.generic": True},
    "format-2-variants": FORMAT_2,
    "format-3-tasks": FORMAT_3 | {"ppo.team_critic": False},
    "format-3-code": FORMAT_3,
    "format-3-package": FORMAT_3 | {"adapter.generic": True, "model.memory": "gru", "ppo.chunk_length": None},
    "format-4-learners": FORMAT_4,
}
# In the one that is left out, each task has former defaults of its own.
STORED = sorted(path.name for path in DATA.glob("stored/*") if path.name != "format-4-actions")
VARIANTS = [{}, {"scheme": "none"}, {"learner": "pqn"}, {"ppo.gamma": 0.9}, {"sharing": "rule.py:share"}]
OF_A_TASK = "env", "env_config", "env_config.backend", "adapter.success", "adapter.generic"


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def outcome(config, home, out):
    """The trials that are planned, and once all have finished, the groups of the table."""
    YAML().dump(config, home / "config.yaml")
    trials = planned(home / "config.yaml", out)
    for trial in trials:
        finish(out, trial)
    points = [
        (point.task, point.variant, identity_of(trial.config).hash, trial.config.steps)
        for trial in trials
        for point in trial.points
    ]
    groups = [
        (group.title, group.label, [run.config.seed for run in group.finished], group.step, scale_of([group]))
        for group in group_runs(find_runs([out]))
    ]
    return sorted(points), groups


class Study(RuleBasedStateMachine):
    def __init__(self, stored):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.home, self.out, self.new = (Path(self.scratch.name, name) for name in ("home", "out", "new"))
        shutil.copytree(DATA / "stored/format-3-code", self.home, ignore=shutil.ignore_patterns("*=*"))
        self.config, self.former = SMALL | {"steps": 600}, FORMER.get(stored, {})
        self.out.mkdir()
        if stored:
            shutil.copytree(DATA / "stored" / stored, self.out, dirs_exist_ok=True)
            for file in self.out.glob("*.py"):
                shutil.copy(file, self.home)
            self.config = YAML(typ="safe").load(self.out / "config.yaml")

    def teardown(self):
        self.scratch.cleanup()

    def attempt(self, config):
        """Returns whether it was accepted. A refusal that names keys to add must be mended by adding them."""
        before = files_in(self.out)
        try:
            got = outcome(config, self.home, self.out)
        except InputError as error:
            assert files_in(self.out) == before
            if keys := re.search("add these keys to the config: (.*)", str(error)):
                assert self.former and json.loads(keys[1]).keys().isdisjoint(config)
                return self.attempt(config | json.loads(keys[1]))
            return False
        shutil.rmtree(self.new, ignore_errors=True)
        written = {f"ppo.{key}" for key in config.get("ppo", ())}
        former = {key: value for key, value in self.former.items() if key not in written}
        assert got == outcome(former | config, self.home, self.new)
        self.config = config
        return True

    @initialize()
    def unchanged(self):
        assert self.attempt(self.config)

    @rule(seeds=st.lists(st.integers(0, 2), min_size=1, max_size=2, unique=True))
    def choose_seeds(self, seeds):
        self.attempt(self.config | {"grid_search": self.config.get("grid_search", {}) | {"seed": seeds}})

    @rule(name=st.sampled_from(["A", "B", "MAPPO"]), keys=st.none() | st.sampled_from(VARIANTS))
    def set_or_drop_a_variant(self, name, keys):
        variants = self.config.get("variants", {}) | {name: keys}
        self.attempt(
            self.config | {"variants": {name: keys for name, keys in variants.items() if keys is not None}}
        )

    @rule(limit=st.sampled_from([None, 20, 30]), score=st.sampled_from([None, [0, 5], [-1, 7]]))
    def set_or_drop_a_task_and_score_the_first(self, limit, score):
        if self.former:  # whose keys would have to be told to one task alone
            return
        config = deepcopy(self.config)
        own = {key: config.pop(key) for key in OF_A_TASK if key in config}
        tasks = config.setdefault("tasks", {"Own": own})
        next(iter(tasks.values()))["score"] = score
        tasks["Maze"] = {"env": "grid/maze", "env_config": {"max_steps": limit}}
        self.attempt(config | {"tasks": {name: keys for name, keys in tasks.items() if limit or name != "Maze"}})

    @rule(change=st.sampled_from([{"steps": 400}, {"steps": 1000}, {"model.depth": 1}, {"stop_at_success": 0.5}]))
    def set_a_shared_key(self, change):
        self.attempt(self.config | change)

    @rule(text=st.sampled_from(["FACTOR = 2", '"""A docstring."""\nFACTOR = 2  # a comment', "FACTOR = 3"]))
    def edit_a_file(self, text):
        before = (self.home / "factors.py").read_text()
        (self.home / "factors.py").write_text(text)
        if not self.attempt(self.config):
            assert ("3" in text) != ("3" in before)
            (self.home / "factors.py").write_text(before)


@pytest.mark.slow
@pytest.mark.parametrize("stored", [None, *STORED])
def test_an_edited_study_is_a_new_folders_or_the_edit_is_refused(stored):
    few = settings(max_examples=4 if stored else 20, stateful_step_count=6, phases=[Phase.generate])
    run_state_machine_as_test(lambda: Study(stored), settings=few)
