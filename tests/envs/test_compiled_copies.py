"""Foraging, the warehouse and the particle tasks, stepped beside the real packages from the same states."""

import importlib
from collections import Counter

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test
from scipy import stats

from cases import assert_same_state, figures
from novelty_envs import parallel_env
from novelty_envs.batched import RUNNING, SUCCESS, TIME_LIMIT
from novelty_envs.catalog import load_task
from novelty_envs.outside import gymnasium_ids
from novelty_envs.stepping import random_actions
from novelty_envs.warehouse.rules import FORWARD, LEFT, REQUESTED, SHELF, TOGGLE_LOAD
from rllib_novelty import InputError, dry_run
from rllib_novelty.analysis.replay.policy import Policy

FORAGING, WAREHOUSE, SPREAD = "Foraging-8x8-2p-2f-coop-v3", "rware-tiny-2ag-v2", "mpe/simple_spread"


def take_foraging(copy, package):
    field, state = package.env.unwrapped.field, copy.state
    state.food[0] = 0
    for index, (row, column) in enumerate(np.argwhere(field)):
        state.food[0, index] = row, column, field[row, column]
    state.players[0] = [(*player.position, player.level) for player in package.env.unwrapped.players]
    state.spawned[0], state.elapsed[0] = field.sum(), 0


def forage(copy, rng):
    """All walk to the first food that is left, and load when they are beside it."""
    food = next((place for place in copy.state.food[0] if place[2]), np.zeros(3))
    actions = []
    for down, across in food[:2] - copy.state.players[0, :, :2]:
        ways = [1] * int(down < 0) + [2] * int(down > 0) + [3] * int(across < 0) + [4] * int(across > 0)
        actions.append(5 if abs(down) + abs(across) <= 1 else rng.choice(ways))
    return actions


def shelves_of(package):
    warehouse = package.env.unwrapped
    shelves = np.zeros(warehouse.grid_size, int)
    for shelf in warehouse.shelfs:
        shelves[shelf.y, shelf.x] = REQUESTED if shelf in warehouse.request_queue else SHELF
    return shelves.ravel()


def take_warehouse(copy, package):
    robots, state = package.env.unwrapped.agents, copy.state
    state.cells[0] = [robot.y * package.env.unwrapped.grid_size[1] + robot.x for robot in robots]
    state.facing[0], state.shelves[0] = [robot.dir.value for robot in robots], shelves_of(package)
    state.carrying[0] = state.has_delivered[0] = state.elapsed[0] = state.idle[0] = 0


def fetch_shelves(copy, rng):
    """Each robot takes the shortest way to a requested shelf, to a goal with it, and to a gap with any other."""
    rules, state, actions = copy._rules, copy.state, []
    for here, facing, carrying in zip(state.cells[0], state.facing[0], state.carrying[0], strict=True):
        shelves = state.shelves[0].copy()
        held, shelves[here] = shelves[here] * carrying, shelves[here] * (1 - carrying)
        wanted = [
            shelves == REQUESTED,
            (shelves == 0) & ~rules.highways,
            np.isin(range(len(shelves)), rules.goals),
        ][held]
        first_way, found = {here: None}, [here]
        for cell in found:
            for way, after in enumerate(rules.ahead[cell]):
                if after not in first_way and not (carrying and shelves[after]):
                    first_way[after] = way if cell == here else first_way[cell]
                    found.append(after)
        way = next((first_way[cell] for cell in found if wanted[cell]), 0)
        actions.append(TOGGLE_LOAD if way is None else FORWARD if way == facing else LEFT)
    return actions


def drive_on(copy, rng):
    return rng.choice([FORWARD, FORWARD, FORWARD, LEFT], len(copy.rewards))


def take_particles(copy, package):
    world, state = package.unwrapped.world, copy.state
    state.places[0] = [agent.state.p_pos for agent in world.agents]
    state.landmarks[0] = [landmark.state.p_pos for landmark in world.landmarks]
    goals = [getattr(agent, "_goal_b", None) for agent in world.agents]
    state.goals[0] = [world.landmarks.index(goal) if goal else 0 for goal in goals]
    state.velocities[0], state.said[0], state.elapsed[0] = 0, -1, 0


def spread_out(copy, rng):
    offsets = copy.state.landmarks[0] - copy.state.places[0] - 0.4 * copy.state.velocities[0]
    return [1 + 2 * int(abs(dy) > abs(dx)) + int(max(dx, dy, key=abs) > 0) for dx, dy in offsets]


def real(name, env_config):
    if name.startswith("mpe/"):
        version = 3 if "reference" in name else 4
        return importlib.import_module(f"mpe2.{name[4:]}_v{version}").parallel_env(**env_config), take_particles
    return gymnasium_ids.make(name, env_config), take_foraging if "Foraging" in name else take_warehouse


def side_by_side(name, env_config, skill, steps):
    """Returns the rewards in all, and how often each outcome came."""
    task, (package, take), rng = load_task(name, env_config), real(name, env_config), np.random.default_rng(0)
    copy, description, total, outcomes = task.batched([0]), task.describe(), 0, Counter()
    assert task.family != "outside"

    def assert_sees(observations):
        for row, seen in zip(copy.observations[:, 0], observations.values(), strict=True):
            np.testing.assert_allclose(row[: len(seen)], seen, atol=1e-6)

    for time in range(steps):
        if not time or copy.outcomes[0]:
            observations, _ = package.reset(seed=time)
            take(copy, package)
            copy.observe()
            assert_sees(observations)
        actions = random_actions(copy.observations, description, rng)
        if skill:
            actions[:, 0] = np.where(rng.random(len(actions)) < 0.85, skill(copy, rng), actions[:, 0])
        observations, rewards, terminated, truncated, _ = package.step(
            dict(zip(package.agents, actions[:, 0].tolist(), strict=True))
        )
        copy.step(actions)
        if take is take_warehouse and not copy.state.idle[0]:  # each has drawn its own next request
            assert np.bincount(copy.state.shelves[0]).tolist() == np.bincount(shelves_of(package)).tolist()
            assert ((copy.state.shelves[0] > 0) == (shelves_of(package) > 0)).all()
            copy.state.shelves[0] = shelves_of(package)
            copy.observe()
        assert_sees(observations)
        np.testing.assert_allclose(copy.rewards[:, 0], list(rewards.values()), atol=1e-5)
        assert copy.outcomes[0] == (
            SUCCESS if all(terminated.values()) else TIME_LIMIT if all(truncated.values()) else RUNNING
        )
        total, outcomes[int(copy.outcomes[0])] = total + copy.rewards.sum(), outcomes[int(copy.outcomes[0])] + 1
    return total, outcomes


@pytest.mark.parametrize("skill", [None, forage])
@pytest.mark.parametrize(
    ("name", "env_config"),
    [
        (FORAGING, {}),
        ("Foraging-2s-10x10-3p-3f-v3", {"reward": "individual"}),
        ("Foraging-15x15-4p-5f-v3", {"max_episode_steps": 100}),
        ("Foraging-1s-5x7-9p-2f-pen-v3", {"normalize_reward": False}),
        ("Foraging-2s-6x6-3p-2f-v3", {"observe_agent_levels": False, "max_player_level": [1, 2, 5]}),
    ],
    ids=str,
)
def test_foraging(name, env_config, skill):
    _, outcomes = side_by_side(name, env_config, skill, 600)
    assert outcomes[SUCCESS] if skill else outcomes[SUCCESS] + outcomes[TIME_LIMIT]


@pytest.mark.parametrize("skill", [None, fetch_shelves])
@pytest.mark.parametrize(
    ("name", "env_config"),
    [
        (WAREHOUSE, {"max_steps": 250}),
        ("rware-small-4ag-hard-v2", {"reward": "individual", "max_steps": 250}),
        ("rware-2s-1x3-3h-6ag-3req-twostage-v2", {"max_inactivity_steps": 40, "normalised_coordinates": True}),
        ("rware-tiny-3ag-v2", {"layout": "x.x.x\n.....\nx.g.x", "reward_type": "global", "max_steps": 100}),
    ],
    ids=str,
)
def test_the_warehouse(name, env_config, skill):
    total, outcomes = side_by_side(name, env_config, skill, 500)
    assert outcomes[TIME_LIMIT] and (total > 0 or not skill)


@pytest.mark.parametrize(
    ("robots", "layout"), [(4, "x..\n..g"), (9, "x...\n....\n...g"), (19, "x......\n" * 5 + "......g")]
)
def test_queues_and_rings_of_robots_on_a_crowded_floor(robots, layout):
    env_config = {"n_agents": robots, "layout": layout, "request_queue_size": 0, "max_steps": 20}
    assert side_by_side(WAREHOUSE, env_config, drive_on, 800)[1][TIME_LIMIT] == 40


@pytest.mark.parametrize(
    ("name", "env_config", "skill"),
    [
        (SPREAD, {}, None),
        (SPREAD, {"N": 6, "local_ratio": 0.2}, spread_out),
        (SPREAD, {"N": 2, "terminate_on_success": True, "max_cycles": 40}, spread_out),
        ("mpe/simple_reference", {"local_ratio": 0.7}, None),
        ("mpe/simple_speaker_listener", {}, None),
    ],
)
def test_the_particle_tasks(name, env_config, skill):
    _, outcomes = side_by_side(name, env_config, skill, 400)
    assert outcomes[SUCCESS if "terminate_on_success" in env_config else TIME_LIMIT]


@pytest.mark.parametrize(
    "name",
    [
        "Foraging-6x6-4p-3f-v3",
        "Foraging-2s-8x8-2p-2f-coop-v3",
        "rware-tiny-4ag-easy-v2",
        SPREAD,
        "mpe/simple_reference",
    ],
)
def test_episodes_start_as_they_do_in_the_package(name):
    """Entry by entry, at a level that allows for the number of entries."""
    copy, (package, _) = load_task(name).batched(range(20)), real(name, {})
    ours = np.vstack([copy.reset(np.ones(20, np.int8)) or np.hstack(copy.observations) for _ in range(200)])
    theirs = np.array([np.hstack(list(package.reset(seed=seed)[0].values())) for seed in range(1500)])
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 0.01 / ours.shape[1]


@pytest.mark.learning
@pytest.mark.parametrize(
    ("name", "env_config", "iterations"),
    [
        ("Foraging-5x5-2p-1f-v3", {}, 40),
        (WAREHOUSE, {"layout": "xx.\n..g", "request_queue_size": 1, "max_steps": 30}, 40),
        (SPREAD, {"N": 2}, 40),
    ],
    ids=str,
)
def test_a_policy_trained_on_the_copy_scores_the_same_in_the_package(build, name, env_config, iterations):
    size = {"ppo.num_envs": 32, "ppo.rollout_length": 100, "evaluation.episodes": 1000, "ppo.lr": 2e-3}
    algorithm = build(env=name, env_config=env_config, **size)
    first, *_ = figures(algorithm, iterations)
    policy, (package, _), returns = (
        Policy(algorithm.trial, algorithm.get_weights(), 0),
        real(name, env_config),
        np.zeros(100),
    )
    for episode in range(len(returns)):
        observations, _ = package.reset(seed=episode)
        flags = []
        while not any(any(flag.values()) for flag in flags):
            observations, rewards, *flags, _ = package.step(policy.act(observations))
            returns[episode] += np.mean(list(rewards.values()))
    margin = 3.5 * max(stats.sem(returns), 0.01)
    assert first["return_mean"] + margin < returns.mean()
    assert returns.mean() == pytest.approx(algorithm.evaluate()["figures"]["evaluation/return_mean"], abs=margin)


NAMES = [FORAGING, WAREHOUSE, SPREAD, "mpe/simple_speaker_listener"]


@pytest.mark.parametrize("name", NAMES)
def test_the_pettingzoo_view_has_seeds_a_state_and_a_picture(name):
    parallel_api_test(env := parallel_env(name), 60)
    parallel_seed_test(lambda: parallel_env(name), 20)
    (state, picture), (other_state, other_picture) = (
        (env.reset(seed=seed) and env.state(), env.render()) for seed in (0, 1)
    )
    assert env.state_space.contains(state) and (state != other_state).any() and (picture != other_picture).any()
    spaces = [real(name, {})[0].observation_space(agent).shape for agent in real(name, {})[0].possible_agents]
    assert [env.observation_space(agent).shape for agent in env.possible_agents] == spaces


@pytest.mark.cluster
@pytest.mark.parametrize("name", NAMES[:3])
def test_a_run_resumes_exactly_with_another_number_of_runners(build, name):
    env_config = {"max_steps": 30} if name == WAREHOUSE else {}
    alone, spread = (build(env=name, env_config=env_config, num_env_runners=runners) for runners in (0, 2))
    figures(alone, 2)
    spread.set_state(alone.get_state())
    np.testing.assert_equal(figures(spread, 3), figures(alone, 3))
    assert_same_state(spread.get_state(), alone.get_state())


@pytest.mark.parametrize(
    "settings",
    [
        {"env": "Foraging-15x15-3p-5f-v3", "env_config.backend": "package"},
        {"env": WAREHOUSE, "adapter.success": "return >= 1"},
        {"env": WAREHOUSE, "env_config.max_steps": None},
        {"env": SPREAD, "env_config.num_agent_neighbors": 1},
    ],
    ids=str,
)
def test_what_the_copy_does_not_cover_goes_to_the_package(settings):
    assert dry_run(settings)[0].config.family.runs_user_code


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            "lbforaging:Foraging-8x8-2p-2f-cop-v3",
            "not of the form .* Did you mean 'lbforaging:Foraging-8x8-2p-2f-coop-v3'",
        ),
        ("Foraging-9999x9999-2p-2f-v3", "field_size.0: should be less than or equal to 100"),
        ("Foraging-8x8-0p-2f-v3", "players: should be greater"),
        ("Foraging-3x3-9p-1f-v3", "over half of the field"),
        ("rware-huge-2ag-v2", "not of the form"),
        ("rware-tiny-65ag-v2", "n_agents: should be less than or equal to 64"),
        ("rware-tiny-19ag-easy-v2", "below the number of shelves, 32"),
        ("rware-50x3-8h-2ag-2req-indiv-v2", "over the limit of 100 x 100"),
        ("mpe/simple_sprad", "Did you mean 'mpe/simple_spread'"),
        ({"env": FORAGING, "env_config.sigth": 2}, "Did you mean 'sight'"),
        ({"env": SPREAD, "env_config.backend": "jax"}, "'compiled' or 'package'"),
    ],
    ids=str,
)
def test_a_bad_id_or_key_is_refused_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        dry_run(settings)


@pytest.mark.parametrize("scenario", ["simple_spread_v4", "simple_reference_v3", "simple_speaker_listener_v4"])
def test_continuous_particles_step_as_mpe2s_do(scenario):
    package = importlib.import_module(f"mpe2.{scenario}").parallel_env(continuous_actions=True)
    ours = parallel_env(f"mpe/{scenario[:-3]}", continuous_actions=True)
    rng = np.random.default_rng(0)
    for seed in range(5):
        ours.reset(), package.reset(seed=seed)
        take_particles(ours._env, package)
        while package.agents:
            spaces = [package.action_space(name) for name in package.agents]
            actions = [rng.random(space.shape, np.float32) for space in spaces]
            assert spaces == list(ours.action_spaces.values())
            results = [env.step(dict(zip(env.agents, actions, strict=True)))[:2] for env in (ours, package)]
            for one, other in zip(*results, strict=True):
                np.testing.assert_allclose(
                    np.hstack(list(one.values())), np.hstack(list(other.values())), atol=1e-5
                )
