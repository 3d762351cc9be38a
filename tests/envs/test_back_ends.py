"""An id is the same task on the compiled copy and on its package."""

import dataclasses

import numpy as np
import pytest
from test_compiled_copies import fetch_shelves, forage, take_foraging, take_warehouse

from novelty_envs.catalog import load_task
from novelty_envs.outside.adapter import Adapter
from novelty_envs.stepping import random_actions, stepping
from rllib_novelty import InputError, dry_run, play
from rllib_novelty.runs.record import TaskFacts
from stored_runs import store_algorithm

FORAGING, WAREHOUSE = "lbforaging:Foraging-6x6-2p-2f-coop-v3", "rware:rware-tiny-2ag-v2"
PACKAGE = {"backend": "package"}


@pytest.mark.parametrize("change", [{"env_config.backend": "package"}, {"adapter.infos": ["steps"]}], ids=str)
@pytest.mark.parametrize(
    "task",
    [
        {"env": FORAGING},
        {"env": WAREHOUSE},
        {"env": "mpe/simple_speaker_listener"},
        {"env": "mpe/simple_spread", "env_config.terminate_on_success": True},
    ],
    ids=str,
)
def test_the_package_has_the_copys_defaults_scales_success_and_state(task, change):
    copy, package = (dry_run(task | more)[0].config for more in ({}, change))
    differing = {key for key, value in copy.settings().items() if package.settings()[key] != value}
    assert package.family.runs_user_code and not differing and TaskFacts.of(package) == TaskFacts.of(copy)
    same = "scale", "shift", "sharpness", "state_size", "max_steps", "agent_sizes", "has_tight_bounds"
    facts = [dataclasses.asdict(config.task().describe()) for config in (copy, package)]
    np.testing.assert_equal(*({name: own[name] for name in same} for own in facts))


def test_an_adapter_that_says_nothing_leaves_the_task_compiled():
    assert dry_run({"env": FORAGING, "adapter.infos": []})[0].config.family.name == "foraging"


@pytest.mark.parametrize(
    ("name", "take", "skill"), [(FORAGING, take_foraging, forage), (WAREHOUSE, take_warehouse, fetch_shelves)]
)
def test_the_package_gives_the_copys_rows_and_global_state(name, take, skill):
    task, rng = load_task(name), np.random.default_rng(0)
    copy, package, paid = task.batched([0]), load_task(name, PACKAGE).batched([0]), 0

    def choose(time, has_reset):
        if has_reset or not time:
            take(copy, package.source.env(0))
            package.global_state()
        actions = random_actions(copy.observations, task.describe(), rng)
        actions[:, 0] = np.where(rng.random(len(actions)) < 0.85, skill(copy, rng), actions[:, 0])
        copy.step(actions)
        return actions

    for _ in stepping(package, choose, range(300)):
        paid += package.rewards.sum()
        if name == WAREHOUSE and package.rewards.any():
            break  # each has drawn its own next request
        np.testing.assert_array_equal(package.observations[..., : copy.observations.shape[2]], copy.observations)
        np.testing.assert_array_equal(package.global_state(), copy.global_state())
        assert package.outcomes == copy.outcomes
    assert paid > 0


@pytest.mark.learning
@pytest.mark.parametrize(
    "overrides",
    [{"adapter.success": "return >= 1"}, {"env_config.backend": "package"}, {"adapter.generic": True}],
    ids=str,
)
def test_a_policy_plays_as_well_on_the_package(build, tmp_path, overrides, trained={}):  # noqa: B006  Trained once.
    if not trained:
        size = {"ppo.num_envs": 64, "ppo.rollout_length": 50, "ppo.lr": 2e-3, "scheme": "none"}
        algorithm = build(env="Foraging-5x5-2p-1f-v3", env_config={"max_episode_steps": 8}, **size)
        trained["folder"] = store_algorithm(tmp_path, algorithm, 40)
    own, changed = (
        play(trained["folder"], episodes=200, overrides=given)
        for given in ({"env": "Foraging-5x5-2p-1f-v3"}, overrides)
    )
    assert own["length"].max() <= 8 and own["return"].mean() > 0.8
    assert changed["return"].mean() == pytest.approx(own["return"].mean(), abs=0.1)


@pytest.mark.parametrize(
    ("name", "env_config", "shape"),
    [
        (WAREHOUSE, {"observation_type": "image"}, (5, 3, 3)),
        (WAREHOUSE, {"observation_type": "IMAGE", "image_observation_layers": ["shelves", "goals"]}, (2, 3, 3)),
        ("rware:rware-img-tiny-2ag-v2", {}, (5, 3, 3)),
        ("rware:rware-img-Nd-2s-tiny-8h-2ag-v2", {}, (5, 5, 5)),
    ],
)
def test_the_packages_images(name, env_config, shape):
    task = load_task(name, env_config, Adapter())
    task.batched([0]).step(np.zeros((2, 1), np.int32))
    assert task.describe().shape == shape


def test_a_name_that_rware_does_not_know_is_refused():
    with pytest.raises(InputError, match="observation_type: expected one of dict, flattened, image"):
        load_task(WAREHOUSE, {"observation_type": "picture"})
