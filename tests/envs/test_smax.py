"""SMAX's compiled copy, beside JaxMARL itself from the same states."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test
from scipy import stats

from cases import assert_same_state, figures
from novelty_envs import parallel_env
from novelty_envs.batched import SUCCESS, TERMINATED, TIME_LIMIT
from novelty_envs.catalog import load_task
from novelty_envs.smax.rules import EAST, FIRST_ATTACK, FRAME, STOP, WEST
from novelty_envs.smax.scenarios import SCENARIOS
from rllib_novelty import InputError, dry_run
from rllib_novelty.sampling.evaluation import evaluate

ENVS = 16
OTHER_RULES = {"see_enemy_actions": False, "walls_cause_death": False, "attack_mode": "random", "max_steps": 25}
OWN = {"allies": ["marauder", "hydralisk", "zealot"], "enemies": ["zergling", "stalker"]}


def both(name, num_envs=ENVS, **keys):
    tasks = (load_task(f"smax/{name}", keys | {"backend": backend}) for backend in ("compiled", "package"))
    return [task.batched(range(num_envs)) for task in tasks]


def play(env, rng):
    """The first half plays at random, even against its masks. The second half fires on the weakest in reach.

    Until it can, it closes in on the enemies. One environment runs into the wall, and one stands still.
    """
    state, allies, enemies = env.state, env.allies, env.state.quarries.shape[1]
    in_reach, is_alive = env.observations[..., -enemies:] != 0, state.health[:, allies:, None] > 0
    centres = (state.places[:, allies:] * is_alive).sum(axis=1) / is_alive.sum(axis=1).clip(min=1)
    across, up = (centres[:, None] - state.places[:, :allies]).T
    moves = np.argmax([up, across, -up, -across], axis=0)
    weakest = FIRST_ATTACK + np.where(in_reach, state.health[:, allies:], np.inf).argmin(axis=-1)
    actions = np.where(in_reach.any(axis=-1), weakest, moves).astype(np.int32)
    actions[:, : ENVS // 2] = rng.integers(FIRST_ATTACK + enemies, size=(allies, ENVS // 2))
    actions[:, 0], actions[:, 1] = WEST, STOP
    return actions


def possible_orders(copy, before):
    """[draw, env, unit], and likewise the enemies' quarries, for draws that cover every choice among the allies."""
    found = []
    for draw in (np.arange(4 * copy.allies) + 0.5) / (4 * copy.allies):
        copy.state.quarries[:] = before["quarries"]
        copy.command_enemies(np.full(copy.state.orders.shape, draw))
        found.append((copy.state.orders[:, copy.allies :].copy(), copy.state.quarries.copy()))
    return map(np.array, zip(*found, strict=True))


def differs(ours, theirs, env_axis=0, tolerance=1e-3):
    apart = np.moveaxis(np.abs(ours - theirs.astype(float)) > tolerance, env_axis, 0)
    return apart.reshape(ENVS, -1).any(axis=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "keys"), [*((name, {}) for name in SCENARIOS), ("smacv2_5_units", OTHER_RULES), ("custom", OWN)]
)
def test_a_step_equals_the_packages_but_for_its_random_numbers(name, keys):
    """A unit that stands on the edge of a range may fall on either side by rounding, so a few steps may differ."""
    (copy, package), rng = both(name, **keys), np.random.default_rng(0)
    faults, endings, chances, delays, steps = Counter(), Counter(), [], [], 110
    for _ in range(steps):
        copy.set_state(before := package.get_state())
        package.step(actions := play(package, rng))
        after, were_alive = package.get_state(), before["health"] > 0

        # Each enemy has an order that the copy's could have had, and as likely a one.
        orders, quarries = possible_orders(copy, before)
        fits = (orders == after["orders"][:, copy.allies :]) & (quarries == after["quarries"])
        acting = were_alive[:, copy.allies :]
        faults["orders"] += (acting & ~fits.any(axis=0)).any(axis=1).sum()
        expected = (orders[:, None] == orders).mean(axis=(0, 1))
        chances += (fits.mean(axis=0) - expected)[acting & (expected < 1)].tolist()

        # With those orders, the fight goes the same way.
        copy.state.orders[:] = after["orders"]
        assert (after["orders"][:, : copy.allies] == actions.T).all()
        copy.judge(copy.fight(np.zeros(were_alive.shape)), were_alive)
        has_fired = copy.state.cooldowns > before["cooldowns"] - 8 * FRAME + 1e-3
        delays += ((after["cooldowns"] - copy.state.cooldowns) / (3 * FRAME))[has_fired].tolist()
        copy.state.cooldowns[has_fired] = after["cooldowns"][has_fired]
        copy.observe()
        for what, found in {
            "observations and masks": differs(copy.observations, package.observations, env_axis=1),
            "global states": differs(copy.global_state(), package.global_state()),
            "rewards": differs(copy.rewards, package.rewards, env_axis=1, tolerance=1e-5),
            "outcomes": differs(copy.outcomes, package.outcomes),
        }.items():
            faults[what] += found.sum()
        endings.update(package.outcomes.tolist())
        if package.outcomes.any():
            package.reset(package.outcomes)
    assert max(faults.values()) <= 0.003 * steps * ENVS, faults
    assert endings[TERMINATED] and (endings[TIME_LIMIT] or keys != OTHER_RULES)
    assert endings[SUCCESS] or "_vs_" in name
    assert abs(np.mean(chances)) < 4 * np.std(chances) / len(chances) ** 0.5 + 0.01
    assert stats.kstest(delays, "uniform").pvalue > 1e-4


@pytest.mark.parametrize("name", ["smacv2_5_units", "27m_vs_30m"])
def test_the_starts_are_distributed_as_the_packages(name):
    def marks(env):
        starts, everywhere = [], np.ones(ENVS, np.int8)
        for _ in range(100):
            env.reset(everywhere)
            starts.append(env.get_state())
        places, kinds = (np.concatenate([start[key] for start in starts]) for key in ("places", "kinds"))
        first, second, foe, last = (places[:, unit] for unit in (0, 1, env.allies, -1))
        apart = [np.linalg.norm(one - other, axis=1) for one, other in ((first, second), (first, foe), (foe, last))]
        return [*first.T, *last.T, *apart, kinds[:, 0], kinds[:, 0] == kinds[:, env.allies], np.ptp(kinds, axis=1)]

    for ours, theirs in zip(*map(marks, both(name)), strict=True):
        assert stats.ks_2samp(ours, theirs).pvalue > 1e-4


@pytest.mark.learning
def test_a_policy_from_the_copy_wins_as_often_in_the_package(build):
    """It is stopped about halfway, where a difference in the rules would show most."""
    keys = {"ppo.share_weights": True, "ppo.num_envs": ENVS, "ppo.rollout_length": 128, "evaluation.episodes": 800}
    algorithm = build(env="smax/3m", **keys)
    assert any(figures(algorithm, 1)[0]["success_rate"] > 0.5 for _ in range(300))
    definition = algorithm.trial.env_definition | {"backend": "package"}
    trials = algorithm.trial, algorithm.trial.model_copy(update={"env_definition": definition})
    ours, theirs = (evaluate(trial, algorithm._actors(), 1, True)["evaluation/success_rate"] for trial in trials)
    assert 0.3 < ours < 0.9 and theirs == pytest.approx(ours, abs=0.09)


@pytest.mark.parametrize("backend", ["compiled", "package"])
def test_a_run_resumes_exactly(build, backend):
    keys = {
        "env": "smax/smacv2_5_units",
        "env_config.backend": backend,
        "ppo.num_envs": ENVS,
        "ppo.critic": "state",
    }
    whole, resumed = build(**keys), build(**keys)
    figures(whole, 2)
    resumed.set_state(whole.get_state())
    np.testing.assert_equal(figures(resumed, 2), figures(whole, 2))
    assert_same_state(resumed.get_state(), whole.get_state())


@pytest.mark.parametrize(
    ("reward", "won", "lost"),
    [("shaped", 1 + 1 / 45 / 3, 0), ("win", 200, 0), ("sign", 1, -1), ("kills", 210, -5), ("kills-only", 210, 0)],
)
def test_each_reward_for_a_last_kill_and_a_last_death(reward, won, lost):
    env = load_task("smax/3m", {"reward": reward}).batched([0, 1])
    env.state.health[:] = [[45, 0, 0, 1, 0, 0], [1, 0, 0, 45, 0, 0]]
    env.state.places[:, 3] = env.state.places[:, 0] + 2
    env.step(np.array([[FIRST_ATTACK, EAST]] * 3, np.int32))
    assert env.outcomes.tolist() == [SUCCESS, TERMINATED]
    np.testing.assert_allclose(env.rewards, [[won, lost]] * 3, rtol=1e-6)


@pytest.mark.parametrize("name", ["2s3z", "smacv2_5_units"])
def test_the_pettingzoo_view(name):
    parallel_api_test(env := parallel_env(f"smax/{name}"), 300)
    env.reset(seed=0)
    assert env.state().shape == (120,) and len(np.unique(env.render().reshape(-1, 3), axis=0)) > 3


def test_the_copy_needs_no_jax():
    code = "import sys, novelty_envs; novelty_envs.parallel_env('smax/3m').reset(); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"env": "smax/custom"}, "give env_config.allies and env_config.enemies"),
        ({"env": "smax/custom", "env_config": OWN | {"allies": ["Marines"]}}, "Did you mean 'marine'"),
        ({"env": "smax/3m", "env_config": OWN}, "`env: smax/custom`"),
        ({"env": "smax/smacv2_5_unit"}, "Did you mean 'smax/smacv2_5_units'"),
        ({"env": "smax/3m", "env_config.observation_type": "conic"}, "observation_type"),
    ],
)
def test_what_it_lacks_is_refused(config, message):
    with pytest.raises(InputError, match=message):
        dry_run(config)
