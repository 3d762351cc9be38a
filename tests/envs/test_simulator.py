"""The SMAC simulator: its rules by hand, scripted play, and masks and death through training."""

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test
from ray.rllib.algorithms.ppo import PPOConfig

import rllib_novelty
from cases import all_finite
from novelty_envs import parallel_env
from novelty_envs.batched import SUCCESS, TERMINATED
from novelty_envs.catalog import load_task
from novelty_envs.smac.battles import BATTLES
from rllib_novelty.rllib.config import own_module

STOP, NORTH, SOUTH, EAST, WEST, ATTACK = range(1, 7)


def play(name, policy, **env_config):
    """`policy(agent, observation, mask)`. Returns the last infos, whether it terminated, and the rewards."""
    env, rewards = parallel_env(f"smac-sim/{name}", **env_config), []
    seen, infos = env.reset()
    while env.agents:
        actions = {
            agent: policy(index, seen[agent], infos[agent]["action_mask"]) if infos[agent]["alive"] else 0
            for index, agent in enumerate(env.agents)
        }
        seen, paid, terminated, _, infos = env.step(actions)
        rewards.append(paid["agent_0"])
    return infos["agent_0"]["success"], terminated["agent_0"], rewards


def stand_and_shoot(agent, observation, mask):
    return ATTACK if mask[ATTACK] else STOP


def kite(agent, observation, mask):
    """Run from a zealot that is nearer to me than to my teammate, and shoot one that is not."""
    zealot, teammate = observation[6:8], observation[12:14]
    if mask[ATTACK] and np.hypot(*zealot) >= np.hypot(*(zealot - teammate)):
        return ATTACK
    moves = {NORTH: (0, 1), SOUTH: (0, -1), EAST: (1, 0), WEST: (-1, 0)}
    if not 0 < observation[5] < 3 / 9:
        return STOP
    return min((move for move in moves if mask[move]), key=lambda move: zealot @ moves[move])


def focus(agent, observation, mask):
    return ATTACK + mask[ATTACK:].argmax() if mask[ATTACK:].any() else STOP


def spread(agent, observation, mask):
    return ATTACK + agent if mask[ATTACK + agent] else focus(agent, observation, mask)


def test_standing_and_shooting_loses_against_the_zealot_and_kiting_wins():
    assert play("2m_vs_1z", stand_and_shoot)[:2] == (False, True)
    assert play("2m_vs_1z", kite)[0]


def test_focused_fire_beats_spread_fire():
    assert play("3m", focus)[0] and not play("3m", spread)[0]


@pytest.mark.parametrize("name", BATTLES)
def test_random_play_almost_never_wins_and_keeps_to_the_ground(name):
    task, rng, outcomes = load_task(f"smac-sim/{name}"), np.random.default_rng(0), []
    env = task.batched(range(100))
    for _ in range(400):
        masks = env.observations[..., task.describe().mask_columns]
        env.step((rng.random(masks.shape) * masks).argmax(axis=2).astype(np.int32))
        state = env.get_state()
        assert BATTLES[name].ground[state["x"].astype(int), state["y"].astype(int)].all()
        outcomes += env.outcomes[env.outcomes != 0].tolist()
        env.reset(env.outcomes.copy())
    assert outcomes.count(TERMINATED) > 500 and outcomes.count(SUCCESS) < 0.01 * len(outcomes)


def test_the_three_rewards():
    assert [sum(play("3m", focus, reward=kind)[2]) for kind in ("win", "sign", "shaped")] == pytest.approx(
        [200, 1, 20]
    )
    assert [sum(play("3m", lambda *_: STOP, reward=kind)[2]) for kind in ("win", "sign", "shaped")] == [0, -1, 0]
    assert play("3m", focus, max_steps=3, reward="sign") == (False, False, [0, 0, 0])


def zealot_and_marines(**state):
    env = load_task("smac-sim/2m_vs_1z").batched([0])
    env.set_state(env.get_state() | {name: np.array([values]) for name, values in state.items()})

    def step(*actions):
        env.step(np.int32(actions)[:, None])
        return {name: array[0].tolist() for name, array in env.get_state().items()}

    return step


def test_speed_damage_armour_and_cooldown_by_hand():
    step = zealot_and_marines(x=[16, 16, 16], y=[18.1, 14, 19], shield=[0, 0, 8])
    state = step(STOP, ATTACK)
    assert (state["health"], state["shield"][2]) == ([45 - 16, 45, 100], 2)
    state = step(STOP, ATTACK)  # the second shot, in frame 14: 2 for the shield, 1 for the armour
    assert (state["health"], state["shield"][2]) == ([29, 45, 97], 0)
    state = step(STOP, WEST)  # the second swing, in frame 19: it keeps the target that it can reach
    assert (state["health"], state["x"][1]) == ([13, 45, 97], 16 - 1.125)


def test_the_zealot_turns_to_whoever_hit_it_last_and_its_shield_comes_back():
    assert zealot_and_marines(x=[14, 21, 16], y=[16, 16, 16])(STOP, STOP)["x"][2] < 16
    assert zealot_and_marines(x=[14, 21, 16], y=[16, 16, 16])(STOP, ATTACK)["x"][2] > 16
    step = zealot_and_marines(shield=[0, 0, 10], unhurt=[0, 0, 152])
    assert [step(STOP, STOP)["shield"][2] for _ in range(2)] == [10, 11]


def test_overlapping_units_push_apart():
    assert zealot_and_marines(x=[13, 13.25, 16], y=[8, 8, 25])(STOP, STOP)["x"][:2] == [12.75, 13.5]


@pytest.mark.parametrize(("name", "size", "actions"), [("2m_vs_1z", 16, 7), ("3m", 30, 9), ("8m", 80, 14)])
def test_the_pettingzoo_view(name, size, actions):
    env = parallel_env(f"smac-sim/{name}")
    parallel_api_test(env, 200)
    assert (env.observation_space("agent_0").shape, env.action_space("agent_0").n) == ((size,), actions)
    env.reset()
    assert env.render().shape == (512, 512, 3)
    with pytest.raises(ValueError, match=r"needs an action in \[1, 2, 3, 4, 5\], got 6"):
        env.step(dict.fromkeys(env.agents, ATTACK))


@pytest.mark.parametrize("recurrent", [False, True])
def test_masks_and_death_hold_all_the_way_through(build, recurrent):
    algorithm = build(env="smac-sim/3m", sharing="mace", **{"ppo.recurrent": recurrent, "ppo.rollout_length": 80})
    for _ in range(3):
        row, batch = algorithm.train()["figures"], algorithm.last_batch
        assert all_finite(row)
        for agent, steps in enumerate(batch["steps"]):
            masks, dead = steps.observations[steps.before][..., 30:], ~batch["acted"][agent]
            assert dead.any() and (dead == ~masks.any(axis=2)).all()
            assert np.take_along_axis(masks, steps.actions[..., None], 2)[~dead].all()
            assert not batch["novelty"][agent][~steps.valid].any() and not batch["influence"][agent][dead].any()
            assert batch["bonus"][agent][dead].any()  # its teammates' novelty
            uniform = np.log(masks.sum(axis=2)[~dead]).mean()
            assert 0.95 * uniform < row[f"agent_{agent}/entropy"] <= uniform + 1e-6


def test_stock_ppo_completes_an_iteration(local_ray):
    rllib_novelty.register_envs()
    config = PPOConfig().environment("smac-sim/3m").env_runners(num_env_runners=0)
    config.multi_agent(policies={"agent_0", "agent_1", "agent_2"}, policy_mapping_fn=own_module)
    algorithm = config.training(train_batch_size_per_learner=200, minibatch_size=50, num_epochs=1).build_algo()
    assert 10 < algorithm.train()["env_runners"]["episode_len_mean"] <= 60
    algorithm.stop()
