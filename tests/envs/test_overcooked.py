import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from novelty_envs import InputError, overcooked, parallel_env
from novelty_envs.batched import SUCCESS
from novelty_envs.catalog import load_task, task_from

NAMES = ["overcooked/small-coor", "overcooked/more-exchange", "overcooked/narrow-counter"]
SMALL_COOR = (Path(overcooked.__file__).parent / "layouts/small-coor.layout").read_text()
PLAN = ["NWWIEEEEISSE..................IWWWWI", "NWW.....ISSEEEEIINNEISSEIWWWWI......"]
# So cramped that random play cooks, collides and delivers all the time.
CRAMPED = {"family": "overcooked", "handovers": ["tomato", "dish"]}
CROWDED = CRAMPED | {
    "grid": "XTPOX\nD1 2P\nX 3 S\nXXDSX",
    "start_all_orders": [{"ingredients": ["tomato"]}, {"ingredients": ["onion", "tomato"]}],
    "start_bonus_orders": [{"ingredients": ["tomato"]}],
    "recipe_values": [10, 30],
    "recipe_times": [2, 5],
}
SPLIT = CRAMPED | {"grid": "XTXPX\nS1X2D\nXDXSX", "cook_time": 1, "delivery_reward": 100, "max_num_ingredients": 2}


def play(env, plans):
    env.reset()
    return [
        env.step({f"agent_{agent}": "NSEW.I".index(move) for agent, move in enumerate(moves)})
        for moves in zip(*plans, strict=True)
    ]


@pytest.mark.parametrize("backend", ["compiled", "package"])
def test_the_plan_for_small_coor_hands_over_twice_and_wins(backend):
    steps = play(parallel_env(NAMES[0], backend=backend), PLAN)
    assert [step[1]["agent_1"] for step in steps] == [0] * 35 + [100]
    assert steps[-1][2] == {"agent_0": True, "agent_1": True}
    assert [step[4]["agent_0"]["milestones_reached"] for step in steps] == [0] * 8 + [1] * 22 + [2] * 6


@pytest.mark.parametrize("backend", ["compiled", "package"])
@pytest.mark.parametrize(
    ("name", "plans", "handovers"),
    [
        (
            NAMES[1],
            ["NWWIEEEEINWWWWIEEEEISSSE..............IWWWWI", "NWW.....ISSEEEEIINNNWWWWISSSEEEEIWWWWI......"],
            [8, 24, 38],
        ),
        (
            NAMES[2],
            ["NWWISEEEEI......................IWWWWSWI", "WW.......IEEEESEIINNEISSEINWWWWI........"],
            [9, 32],
        ),
    ],
)
def test_the_harder_layouts_can_be_won(name, plans, handovers, backend):
    steps = play(parallel_env(name, backend=backend), plans)
    assert [step[1]["agent_0"] for step in steps] == [0] * (len(steps) - 1) + [100]
    reached = [step[4]["agent_0"]["milestones_reached"] for step in steps]
    assert (np.flatnonzero(np.diff(reached)) + 1).tolist() == handovers


def test_taking_back_ones_own_tomato_is_no_handover():
    assert play(parallel_env(NAMES[0]), ["NWWIEEEEII", "." * 10])[-1][4]["agent_0"]["milestones_reached"] == 0


@pytest.mark.parametrize("name", NAMES)
def test_pettingzoo_api_and_seed(name):
    parallel_api_test(parallel_env(name), num_cycles=400)
    parallel_seed_test(lambda: parallel_env(name))


def plain_observation(mdp, state, agent, capacity):
    """The 38 numbers, from the package's own objects."""
    player = state.players[agent]
    (x, y), directions = player.position, [(0, -1), (0, 1), (1, 0), (-1, 0)]
    steps, queue = {(x, y): 0}, [(x, y)]
    for here in queue:
        for there in [(here[0] + dx, here[1] + dy) for dx, dy in directions]:
            if there not in steps:
                steps[there] = steps[here] + 1
                queue += [there] * (mdp.get_terrain_type_at_pos(there) == " ")

    def nearest(places):
        return min((p for p in places if p in steps), key=lambda p: (steps[p], p[1], p[0]), default=None)

    def offset(place):
        return [place[0] - x, place[1] - y] if place else [0, 0]

    def contents(soup):
        return [soup.ingredients.count("onion"), soup.ingredients.count("tomato")] if soup else [0, 0]

    held, lying = player.held_object and player.held_object.name, mdp.get_counter_objects_dict(state)
    numbers = [x, y, *(player.orientation == d for d in directions)]
    numbers += [held == name for name in ("onion", "soup", "dish", "tomato")]
    for name, mark in (("onion", "O"), ("tomato", "T"), ("dish", "D"), ("soup", None)):
        place = None if held == name else nearest(lying[name] + mdp.terrain_pos_dict.get(mark, []))
        numbers += offset(place)
    numbers += contents(player.held_object if held == "soup" else state.objects.get(place))
    numbers += offset(nearest(mdp.get_serving_locations())) + offset(
        nearest(mdp.get_empty_counter_locations(state))
    )
    pot = nearest(mdp.get_pot_locations())
    soup = state.objects.get(pot)
    numbers += [bool(pot), bool(pot and not soup)]
    numbers += (
        [not soup.is_idle or len(soup.ingredients) == capacity, soup.is_cooking, soup.is_ready] if soup else [0] * 3
    )
    numbers += [*contents(soup), soup.cook_time_remaining if soup and soup.is_cooking else 0, *offset(pot)]
    return numbers + [mdp.get_terrain_type_at_pos((x + dx, y + dy)) != " " for dx, dy in directions]


@pytest.mark.slow
def test_the_compiled_rules_equal_the_packages_over_100_000_steps():
    """On the built-in layouts, episodes open with a part of the winning plan, so that late states come up."""
    rng, events = np.random.default_rng(0), Counter()
    plan = np.array([["NSEW.I".index(move) for move in moves] for moves in PLAN])
    definitions = [load_task(name).model_dump() | {"max_steps": 100} for name in NAMES] + [CROWDED, SPLIT]
    definitions.append(CROWDED | {"grid": "XTPOX\nD1 2P\nX   S\nXXDSX", "reward": "shaped", "max_steps": 200})
    for definition in definitions:
        fast, slow = (
            task_from(definition | {"backend": name}).batched(range(20)) for name in ("compiled", "package")
        )
        bounds, package = task_from(definition).describe(), slow._package
        age, scripted = np.zeros(20, int), np.linspace(0, 40, 20).clip(max=36) * (definition in definitions[:3])
        for time in range(1001):
            actions = rng.choice(6, fast.rewards.shape, p=[0.15] * 4 + [0.05, 0.35]).astype(np.int32)
            actions[:2, age < scripted] = plan[:, age[age < scripted]]
            assert fast.step(actions) == slow.step(actions)
            for name in ("observations", "rewards", "outcomes", "endings", "_shaped"):
                assert (getattr(fast, name) == getattr(slow, name)).all()
            state, reference = fast.get_state(), slow.get_state()
            assert all((state[name] == reference[name]).all() for name in state)
            assert (np.abs(fast.observations) <= bounds.high).all()
            for agent, seen in enumerate(fast.observations[:, time % 20]):
                assert seen.tolist() == plain_observation(
                    package.mdp, slow.states[time % 20], agent, package.capacity
                )
            done = fast.outcomes.copy()
            events.update(steps=20, cooking=(state["ticks"] > 0).sum(), deliveries=(done == SUCCESS).sum())
            events.update(handovers=state["milestones_reached"][done > 0].sum())
            age = (age + 1) * (done == 0)
            fast.reset(done)
            slow.reset(done)
    assert events["steps"] > 100_000 and min(events.values()) > 100, events


@pytest.mark.parametrize(
    "name",
    [
        "cramped_room",
        "asymmetric_advantages",
        "coordination_ring",
        "forced_coordination",
        "counter_circuit_o_1order",
    ],
)
def test_deliveries_and_shaping_equal_the_packages_on_the_standard_kitchens(name):
    """Random play would rarely deliver twice.

    So 500 kitchens play, and the busiest one is replayed in the package.
    """
    from overcooked_ai_py.mdp.actions import Action
    from overcooked_ai_py.mdp.overcooked_mdp import OvercookedGridworld

    task, rng = load_task(f"overcooked/{name}", {"reward": "shaped", "max_steps": 4000}), np.random.default_rng(0)
    env, log = task.batched(range(500)), []
    for _ in range(4000):
        seen = env.observations
        would_spoil = (
            ~seen[..., 6:10].any(axis=2)
            & (seen[..., 25:27].sum(axis=2) == 0)
            & (np.abs(seen[..., 32:34]).sum(axis=2) == 1)
        )
        actions = np.where((rng.random((2, 500)) < 0.4) & ~would_spoil, 5, rng.integers(4, size=(2, 500))).astype(
            np.int32
        )
        env.step(actions)
        log.append([actions, env.rewards.copy(), env.shaping.copy()])
    actions, rewards, shaping = np.transpose(log, (1, 3, 0, 2))
    busiest = rewards.sum(axis=(1, 2)).argmax()

    mdp = OvercookedGridworld.from_layout_name(name)
    state = mdp.get_standard_start_state()
    for taken, paid, shaped in zip(actions[busiest], rewards[busiest], shaping[busiest], strict=True):
        state, infos = mdp.get_state_transition(state, [Action.ALL_ACTIONS[int(action)] for action in taken])
        assert paid.tolist() == [sum(infos["sparse_reward_by_agent"])] * 2
        assert shaped.tolist() == infos["shaped_reward_by_agent"]
    assert env.observations[0, busiest].tolist() == plain_observation(mdp, state, 0, 3)
    assert np.count_nonzero(rewards[busiest, :, 0]) >= 2 and set(shaping[busiest].ravel()) == {0, 3, 5}


def test_two_layouts_in_one_process_keep_their_own_recipes():
    env = parallel_env(NAMES[0], backend="package")
    parallel_env(NAMES[0], backend="package", cook_time=50, delivery_reward=3)
    assert play(env, PLAN)[-1][1]["agent_0"] == 100


def test_the_packages_own_layouts_load_and_start_as_it_starts_them():
    load_task(NAMES[0])
    from overcooked_ai_py.mdp.overcooked_mdp import OvercookedGridworld
    from overcooked_ai_py.static import LAYOUTS_DIR

    for name in ("cramped_room", "cramped_room_tomato", "counter_circuit", "tutorial_1", "multiplayer_schelling"):
        seen, _ = parallel_env(Path(LAYOUTS_DIR, f"{name}.layout")).reset()
        mdp = OvercookedGridworld.from_layout_name(name)
        assert seen["agent_0"].tolist() == plain_observation(mdp, mdp.get_standard_start_state(), 0, 3)


def test_the_picture_changes_where_the_soup_is_put_down():
    env, frames = parallel_env(NAMES[0]), []
    for length in (29, 30):
        play(env, [moves[:length] for moves in PLAN])
        frames.append(env.render())
    assert frames[0].shape == (7 * 45, 13 * 45, 3)
    changed = (frames[0] != frames[1]).reshape(7, 45, 13, 45, 3).any(axis=(1, 3, 4))
    assert np.argwhere(changed).tolist() == [[4, 6], [4, 7]]


def test_a_layout_saved_on_windows(tmp_path):
    (tmp_path / "mine.layout").write_bytes(b"\xef\xbb\xbf\r\n" + SMALL_COOR.replace("\n", "  \r\n").encode())
    assert load_task(tmp_path / "mine.layout") == load_task(NAMES[0])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("X  1  X", "X  1 X", "row 3 .* has 12 columns"),
        ("X  1  X", "X  1 ?X", "unknown mark '.' at row 3, column 5"),
        ('XXXXXXX"""', 'XXXXX X"""', "edge is open at row 6, column 11"),
        ("X  1  X", "X     X", "no start 1"),
        ("     P", "     X", "'P' must be present"),
        ('"cook_time": 1', '"cook_time": 0', "cook_time: should be greater than or equal to 1"),
        ('"cook_time": 1', '"cook_time": 1, "cook_time": 2', "cook_time: given twice"),
        ('"cook_time"', '"cooktime"', "Did you mean 'cook_time'"),
        ('"cook_time": 1', '"cook_time": print(1)', "not a layout of plain Python values"),
    ],
)
def test_a_bad_layout_names_its_cause(tmp_path, old, new, message):
    (tmp_path / "mine.layout").write_text(SMALL_COOR.replace(old, new))
    with pytest.raises(InputError, match=message):
        load_task(tmp_path / "mine.layout")


def test_without_the_extra_the_install_command_is_named():
    code = "import sys; sys.modules['overcooked_ai_py'] = None; from rllib_novelty.cli import app; app()"
    result = subprocess.run([sys.executable, "-c", code, "train", "small-coor", "--dry-run"], capture_output=True)
    assert result.returncode == 2 and b'pip install ".[overcooked]"' in result.stderr
