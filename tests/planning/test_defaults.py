"""What a config gets where it says nothing, and that this is enough to learn."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import odd_envs
from cases import ROOT, SMALL, figures, train_once
from rllib_novelty import InputError, dry_run

OWN = {"novelty.least_weight": 0.05} | {
    "novelty.observation": "own",
    "novelty.lifelong": "entry-count",
    "novelty.episodic": "entry-first-visit",
}
DRAWING_ALONE = {"ppo.shared_draws": 0, "ppo.scouts": 0}
TIMER = f"{odd_envs.__file__}:Timer"


@pytest.mark.parametrize(
    ("env", "recipe"),
    [
        *(
            (env, "paper")
            for env in (SMALL["env"], "grid/pass", "overcooked/more-exchange", "smac-sim/8m", "smac/3m")
        ),
        *((env, "robust") for env in ("overcooked/cramped_room", "lbforaging:Foraging-8x8-2p-2f-coop-v3", TIMER)),
    ],
)
def test_only_the_papers_tasks_have_its_recipe(env, recipe):
    config = dry_run({"env": env})[0].config
    assert (config.recipe, config.ppo.bonus_critic) == (recipe, recipe == "robust")


@pytest.mark.parametrize(
    ("key", "value", "gives_way"),
    [
        ("novelty.window", 5, OWN | {"novelty.episodic": "distance"}),
        ("novelty.normalise_rnd", True, OWN | {"novelty.lifelong": "rnd"}),
        ("sharing", "mace", OWN),
        ("ppo.bonus_critic", False, {"ppo.bonus_weight": None, "ppo.kept_wins": 0} | DRAWING_ALONE),
        ("ppo.kept_wins", 0, DRAWING_ALONE),
    ],
)
def test_a_default_of_robust_gives_way_to_a_key_that_it_does_not_go_with(key, value, gives_way):
    plain, changed = (dry_run({"env": TIMER} | more)[0].config.settings() for more in ({}, {key: value}))
    assert changed == plain | {key: value} | gives_way


@pytest.mark.parametrize("env_config", [{"bound": 1000}, {"stray": 9999}], ids=str)
def test_loose_bounds_or_a_stray_reading_cost_the_bonus_nothing(build, env_config):
    def bonuses(**env_config):
        algorithm = build(env="tuple_envs:Stairs", env_config=env_config, **{"ppo.lr": 1e-30})
        return np.mean([row["agent_0/bonus"] for row in figures(algorithm, 4)])

    assert bonuses(**env_config) == pytest.approx(bonuses(), rel=0.2) and bonuses() > 0


@pytest.mark.learning
def test_a_task_that_says_success_in_its_infos_has_a_success_rate_and_is_learned(build):
    size = {"ppo.num_envs": 32, "ppo.rollout_length": 100, "ppo.epochs": 10, "ppo.kept_wins": 0}
    hybrid, none = (figures(build(env="tuple_envs:Stairs", scheme=name, **size), 22) for name in ("hybrid", "none"))
    assert hybrid[0]["success_rate"] == 0 and none[-1]["success_rate"] < 0.1 and hybrid[-1]["success_rate"] > 0.9


def test_the_coefficient_scales_the_bonus_term_of_robust_and_0_ends_it(build):
    def advantages(coef, iterations=1):
        """As the loss gets them, while the task has paid nothing."""
        algorithm = build(recipe="robust", **{"novelty.coef": coef, "ppo.minibatches": 1})
        figures(algorithm, iterations - 1)
        return train_once(algorithm)[2][0].advantages

    np.testing.assert_allclose(advantages(3), 3 * advantages(1), rtol=1e-3, atol=1e-5)
    assert advantages(1).any() and not advantages([[0, 1], [400, 0]], iterations=3).any()


@pytest.mark.parametrize("config", [{"scheme": None}, {"variants": {"Ours": {"scheme": None}}}], ids=str)
def test_a_blank_scheme_is_refused(config):
    with pytest.raises(InputError, match="scheme: is blank"):
        dry_run(SMALL | config)


SEEN_AT_THE_START = """
from novelty_envs.catalog import load_task
print(load_task("smac-sim/3m").batched([0]).observations.sum())
"""


@pytest.mark.slow
def test_a_kernel_follows_a_constant_of_another_file(tmp_path):
    package = shutil.copytree(ROOT / "envs/novelty_envs", tmp_path / "novelty_envs")

    def seen():
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", SEEN_AT_THE_START], env=env, cwd=tmp_path)

    before = seen()
    assert list(package.glob("smac/__pycache__/*.nbc"))
    with (package / "smac/battles.py").open("a") as file:
        file.write("SIGHT = 2 * SIGHT\n")
    assert seen() != before


@pytest.mark.parametrize(
    ("recipe", "env", "expected"),
    [
        ("ippo", "smax/3m", {"learner": "ppo", "ppo.critic": "own", "ppo.share_weights": True, "ppo.num_envs": 32}),
        ("mappo", "smax/3m", {"learner": "ppo", "ppo.critic": "state", "ppo.optimiser": "adam", "ppo.epochs": 5}),
        ("mappo", "rware:rware-tiny-2ag-v2", {"ppo.critic": "central"}),
        ("happo", "grid/pass", {"learner": "happo", "ppo.share_weights": False, "ppo.lr": 5e-4}),
        *((mixer, "smax/3m", {"learner": "replay", "replay.mixer": mixer}) for mixer in ("vdn", "qmix", "qplex")),
    ],
)
def test_a_standard_learner_is_one_word_and_has_none_of_our_ways_to_explore(recipe, env, expected):
    (trial,) = dry_run({"env": env, "recipe": recipe})
    settings = trial.config.settings()
    assert {key: settings[key] for key in expected} == expected and not trial.config.has_bonus
    assert not any(settings[f"ppo.{key}"] for key in ("kept_wins", "shared_draws", "scouts", "entropy_floor"))


@pytest.mark.parametrize(
    ("settings", "optimiser"),
    [
        ({"recipe": "qplex"}, "rmsprop"),
        ({"recipe": "cds"}, "rmsprop"),
        ({"learner": "replay", "replay.mixer": "qplex"}, "rmsprop"),
        ({"recipe": "cds", "replay.mixer": "qmix"}, "adam"),
        ({"recipe": "qmix"}, "adam"),
    ],
)
def test_qplex_has_rmsprop_however_it_is_chosen(settings, optimiser):
    (trial,) = dry_run({"env": "smax/3m"} | settings)
    assert trial.config.replay.optimiser == optimiser


def test_a_name_is_suggested_only_if_it_is_close():
    with pytest.raises(InputError, match=r"unknown name 'coma'\. Choose from paper, robust, ippo"):
        dry_run({"env": "grid/pass", "recipe": "coma"})
    with pytest.raises(InputError, match=r"`rllib-novelty list` shows") as refusal:
        dry_run({"env": "chess"})
    assert "Did you mean" not in str(refusal.value)
