"""The adapter for StarCraft II. The game itself is never run."""

import importlib.util
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from cases import ROOT
from novelty_envs import InputError, env_names, parallel_env
from novelty_envs.smac import game, installation
from novelty_envs.smac.game_process import CrashError
from rllib_novelty import train

WIN, DEFEAT = (1, True, {"battle_won": True}), (-1, True, {"battle_won": False})
TIME_OUT, CRASH = (0, True, {"battle_won": False, "episode_limit": True}), None
GOES_ON = 0, False, {"battle_won": False}


@pytest.mark.skipif(
    not importlib.util.find_spec("smacv2"), reason="smacv2 is absent: see docs/reference/environments.md"
)
def test_the_adapter_on_real_smacv2_with_a_stand_in_for_the_game():
    env = os.environ | {installation.PROTOBUF: "python"}
    output = subprocess.check_output([sys.executable, ROOT / "tests/support/stand_in_game.py"], env=env, text=True)
    assert "All agree." in output


@pytest.fixture
def scripted(monkeypatch):
    """In place of a game's process, for 3m with its last marine dead. Each replays `scripted.script` in a loop."""

    class Scripted:
        script, games = [GOES_ON], []
        agents, enemies = (
            {index: SimpleNamespace(health=left) for index, left in enumerate(side)}
            for side in ([9, 9, 0], [9] * 3)
        )

        def __init__(self, name, sides, is_shaped, max_steps, seed):
            self.env, self.seed, self.closed, self.time = self, seed, False, 0
            self.games.append(self)

        def reset(self):
            self.obs_enemies = np.zeros((3, 3))

        def step(self, actions):
            assert actions[2] == 0 and 0 not in actions[:2]
            self.obs_enemies[:], self.time = 0, self.time + 1
            if not (reply := self.script[(self.time - 1) % len(self.script)]):
                raise CrashError("on purpose")
            return reply

        def get_obs(self):
            return [np.full(30, self.obs_enemies.min())] * 2 + [np.zeros(30)]

        def get_avail_actions(self):
            return [[0, 1, 1, 1, 1, 1, 0, 0, 0]] * 2 + [[1] + [0] * 8]

        def get_state(self):
            return np.zeros(48)

        def close(self):
            self.closed = True

    monkeypatch.setattr(game, "GameProcess", Scripted)
    monkeypatch.setattr(installation, "check_installed", lambda name: None)
    return Scripted


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (WIN, (200, True, False, True)),
        (DEFEAT, (0, True, False, False)),
        (TIME_OUT, (0, False, True, False)),
        (CRASH, (0, False, True, False)),
    ],
)
def test_how_an_episode_ends(scripted, reply, expected):
    scripted.script, env = [reply], parallel_env("smac/3m")
    assert not scripted.games
    env.reset(seed=7)
    seen, *flags, infos = env.step({"agent_0": 1, "agent_1": 2, "agent_2": 0})
    assert (*(own["agent_2"] for own in flags), infos["agent_2"]["success"]) == expected
    assert seen["agent_0"].all() and [info["alive"] for info in infos.values()] == [True, True, False]
    env.close()
    assert scripted.games[0].seed == 7 and all(process.closed for process in scripted.games)


def test_a_crash_counts_as_no_episode_and_every_game_is_closed(scripted, build):
    scripted.script = [GOES_ON, WIN, TIME_OUT, GOES_ON, CRASH]
    algorithm = build(env="smac/3m")
    row = algorithm.train()["figures"]
    assert (row["episodes"], row["success_rate"], row["return_mean"]) == (8 * 10, 0.5, 100)
    assert np.isnan(row["agent_2/policy_loss"]) and np.isfinite(row["agent_1/policy_loss"])
    algorithm.set_state(algorithm.get_state())
    algorithm.stop()
    assert [process.closed for process in scripted.games] == [True] * 8 * 6
    assert len({process.seed for process in scripted.games}) == 8 * 6


def test_maps_and_scenarios_are_known_without_the_game():
    assert {"smac/MMM2", "smac/5m_vs_6m", "smac/zerg_20_vs_23"} <= set(env_names())
    for name, agents, size, actions in (
        ("mmm2", 10, 176, 18),
        ("protoss_5_vs_5", 5, 92, 11),
        ("terran_10_vs_10", 10, 162, 16),
    ):
        env = parallel_env(f"smac/{name}")
        assert (
            len(env.possible_agents),
            env.observation_space("agent_0").shape,
            env.action_space("agent_0").n,
        ) == (agents, (size,), actions)


def test_a_game_that_only_crashes_is_given_up(scripted, build):
    scripted.script = [CRASH]
    with pytest.raises(RuntimeError, match="crashed 5 times"):
        build(env="smac/3m").train()


def test_the_message_says_what_is_missing(monkeypatch, tmp_path):
    def without_the_game():
        raise FileNotFoundError("no Versions folder")

    def message():
        installation.environment_class.cache_clear()
        with pytest.raises(InputError) as refusal:
            train("smac-3m", out=tmp_path / "out")
        return str(refusal.value)

    monkeypatch.setitem(sys.modules, "smacv2.env", None)
    assert "pip install --no-deps pysc2==4.0.0" in message()
    monkeypatch.setitem(sys.modules, "smacv2.env", SimpleNamespace(StarCraft2Env=object))
    monkeypatch.setitem(sys.modules, "pysc2.lib.sc_process", SimpleNamespace(SC2LaunchError=KeyError))
    monkeypatch.setitem(sys.modules, "pysc2.run_configs", SimpleNamespace(get=without_the_game))
    assert "StarCraft II is missing" in message()
    sys.modules["pysc2.run_configs"].get = lambda: SimpleNamespace(data_dir=tmp_path)
    assert "3m.SC2Map is missing" in message()
    installation.environment_class.cache_clear()
