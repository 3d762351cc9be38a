"""overcooked-ai's own observations, pots that start by themselves, and older layout files."""

import numpy as np
import pytest

from novelty_envs import parallel_env
from novelty_envs.catalog import load_task


@pytest.mark.slow
@pytest.mark.parametrize("auto_cook", [False, True])
@pytest.mark.parametrize("name", ["cramped_room", "asymmetric_advantages", "cramped_room_tomato"])
def test_the_copy_plays_and_observes_as_the_package_does(name, auto_cook):
    keys = {"reward": "shaped", "observation": "lossless", "auto_cook": auto_cook, "max_steps": 4000}
    task = load_task(f"overcooked/{name}", keys)
    copy, package, description = task.batched([0]), task.package(), task.describe()
    state, rng, soups = package.start, np.random.default_rng(0), 0
    for _ in range(4000):
        actions = rng.choice(6, (2, 1), p=[0.15] * 4 + [0, 0.4]).astype(np.int32)
        state, paid, shaped = package.step(state, actions[:, 0])
        copy.step(actions)
        expected = np.reshape(package.mdp.lossless_state_encoding(state, horizon=4000), (2, -1))
        np.testing.assert_array_equal(copy.observations[:, 0], expected)
        assert (copy.rewards[0, 0], copy.shaping[:, 0].tolist()) == (paid, shaped)
        assert ((description.low <= expected) & (expected <= description.high)).all()
        soups += shaped.count(5)
    assert soups and copy.global_state().shape == (1, description.state_size)


def test_the_packages_features_are_its_own():
    from overcooked_ai_py.planning.planners import NO_COUNTERS_PARAMS, MediumLevelActionManager

    task = load_task("overcooked/cramped_room", {"observation": "featurized", "reward": "deliveries"})
    copy, package, rng = task.batched([0]), task.package(), np.random.default_rng(0)
    state, planner = package.start, MediumLevelActionManager(package.mdp, NO_COUNTERS_PARAMS)
    for _ in range(300):
        copy.step(actions := rng.integers(6, size=(2, 1), dtype=np.int32))
        state, _, _ = package.step(state, actions[:, 0])
        np.testing.assert_array_equal(copy.observations[:, 0], package.mdp.featurize_state(state, planner))
    assert (np.abs(copy.observations) <= task.describe().high).all()


def test_an_older_layout_loads_and_its_pot_starts_with_the_last_ingredient(tmp_path):
    grid = "XXPXX\nO  2O\nX1  X\nXDXSX"
    keys = {"start_order_list": None, "cook_time": 4, "num_items_for_soup": 2, "delivery_reward": 7}
    (tmp_path / "old.layout").write_text(repr({"grid": grid, "rew_shaping_params": None} | keys))
    env = parallel_env(tmp_path / "old.layout")
    env.reset()
    paid = [
        env.step({"agent_0": "UDRL.I".index(move), "agent_1": 4})[1]["agent_0"]
        for move in "ULI" + "RUI" + "LIRUI" + "LDI" + "URUI" + "DRDI"
    ]
    assert paid[-1] == sum(paid) == 7


def older_kitchen(tmp_path, backend, orders, moves):
    """The first cook starts below the pot, between the onions and the tomatoes. Returns each step's results."""
    keys = {"start_order_list": orders, "cook_time": 1, "num_items_for_soup": 2, "delivery_reward": 20}
    (tmp_path / "old.layout").write_text(repr({"grid": "XPXXX\nO1TXX\nD S2X\nXXXXX"} | keys))
    env = parallel_env(tmp_path / "old.layout", backend=backend, reward="deliveries")
    env.reset()
    return [env.step({"agent_0": "UDRL.I".index(move), "agent_1": 4}) for move in moves]


@pytest.mark.parametrize("backend", ["compiled", "package"])
def test_in_an_older_layout_a_pot_takes_one_kind_and_the_episode_ends_with_its_orders(tmp_path, backend):
    seen = older_kitchen(tmp_path, backend, None, "LIUI" + "RIUI")[-1][0]["agent_0"]
    holds_a_tomato, in_the_pot = seen[9], seen[29:31].tolist()
    assert holds_a_tomato and in_the_pot == [1, 0]

    onion, tomato = (2 * f"{side}IUI" + "DLI" + "UUI" + "DRI" + "U" for side in "LR")
    steps = older_kitchen(tmp_path, backend, ["tomato", "any"], onion + tomato + onion[:-1])
    assert [sum(step[1]["agent_0"] for step in steps[start : start + 18]) for start in (0, 18, 36)] == [0, 20, 20]
    assert [step[2]["agent_0"] for step in steps] == [False] * 52 + [True]
