"""A task gives the same steps through every interface, and a VectorEnv whose restarts are unclear is refused."""

import contextlib

import numpy as np
import pytest
from gymnasium.spaces import Discrete, Tuple
from gymnasium.vector import AutoresetMode, VectorEnv
from hypothesis import given
from hypothesis import strategies as st

import drawn_tasks
from cases import figures
from novelty_envs.batched import ABORTED, RUNNING, SUCCESS, TERMINATED, TIME_LIMIT
from rllib_novelty import InputError, check, dry_run
from rllib_novelty.models.actors import Actors
from rllib_novelty.models.distributions import GREEDY
from rllib_novelty.planning.experiment import trial_config
from rllib_novelty.sampling.sampler import Sampler, join

MODES, COPIES, STEPS = [mode.value for mode in AutoresetMode], 3, 20
ADAPTER = {"infos": ["coin"], "checkpoints": ["info.door", "return >= 1"], "pays_departed": True}


def columns_of(factory, **env_config):
    """[time, ...] for each copy, under one fixed policy, and without the calls that only restart an episode."""
    settings = {"env": f"drawn_tasks:{factory}", "env_config": env_config, "adapter": ADAPTER, "scheme": "none"}
    config, _ = trial_config(settings), drawn_tasks.made.clear()
    task = config.task()
    actors = Actors(config, task.describe())
    sampler = Sampler(task, actors, range(COPIES), 2 * STEPS)
    with contextlib.closing(sampler.env):
        batch = join([sampler.sample(np.full((2 * STEPS, len(actors.policies), COPIES), GREEDY))])
    names = "extrinsic", "endings", "acted", "outcomes", "milestones_reached", "episode_return", "episode_length"
    columns = {name: batch[name] for name in (*names, "episode_metrics")}
    columns |= {name: np.array([getattr(own, name) for own in batch["steps"]]) for name in ("first", "valid")}
    columns["actions"] = np.array([own.actions for own in batch["steps"]]) * batch["acted"]
    for name in ("before", "after"):
        rows = np.array([own.observations[getattr(own, name)] for own in batch["steps"]])
        columns[name] = np.moveaxis(rows, -1, 0)
    times = [np.flatnonzero(batch["outcomes"][:, copy] != ABORTED)[:STEPS] for copy in range(COPIES)]
    return [{name: column[..., times[copy], copy] for name, column in columns.items()} for copy in range(COPIES)]


def assert_as_the_game_plays(columns, number, task):
    """The game itself, with the actions that were taken."""
    game, is_over = drawn_tasks.Game(number, **task), True
    for time in range(STEPS):
        if is_over:
            game.start()
            total, coins = 0, []
        assert np.flatnonzero(columns["acted"][:, time]).tolist() == game.alive
        reward, _, _ = game.step(columns["actions"][:, time])
        total, is_over, coins = (
            total + reward,
            game.is_over,
            coins + [game.info.get("coin")] * ("coin" in game.info),
        )
        ending = SUCCESS if np.any(game.info.get("success")) else TIME_LIMIT if game.alive else TERMINATED
        assert columns["outcomes"][time] == (ending if is_over else RUNNING)
        assert (columns["episode_return"][time], columns["episode_length"][time]) == (total, game.time)
        np.testing.assert_equal(columns["episode_metrics"][:, time], [coins[-1], sum(coins)] if coins else np.nan)


TASKS = st.fixed_dictionaries(
    {"seed": st.integers(0, 1000), "agents": st.integers(1, 4), "deaths": st.booleans(), "masks": st.booleans()}
)


@given(task=TASKS, asked=st.booleans())
def test_a_drawn_task_gives_one_batch_through_every_interface(task, asked):
    expected = columns_of("Zoo", task=task)
    for number, columns in enumerate(expected):
        assert_as_the_game_plays(columns, number, task)
    np.testing.assert_equal(columns_of("Tupled", task=task, asked=asked), expected)
    for mode in MODES:
        np.testing.assert_equal(columns_of("Batched", task=task, mode=mode, asked=asked), expected)
        if not task["deaths"]:
            np.testing.assert_equal(columns_of("gymnasiums", task=task, mode=mode, asked=asked), expected)
            np.testing.assert_equal(
                columns_of("gymnasiums", task=task, mode=mode, asked=asked, wrapped=True), expected
            )


@pytest.mark.slow
@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("mode", MODES)
def test_so_do_copies_in_processes(mode, wrapped):
    task = {"seed": 0, "agents": 2, "deaths": False, "masks": True}
    in_processes = columns_of("gymnasiums", task=task, mode=mode, asked=wrapped, wrapped=wrapped, processes=True)
    np.testing.assert_equal(in_processes, columns_of("Zoo", task=task))


class Clocks(VectorEnv):
    """Copy i lasts 3 + i steps, which each pay 1. It `declares` one way to restart, and `does` perhaps another."""

    single_observation_space, single_action_space = Tuple([Discrete(200)] * 2), Tuple([Discrete(2)] * 2)

    def __init__(self, num_envs, does, declares=None, mask=None, blind=False):
        self.num_envs, self.does, self.blind, self.lengths = num_envs, does, blind, 3 + np.arange(num_envs)
        self.metadata = {"autoreset_mode": declares} if declares else {}
        self.info = {"action_mask": np.tile(mask, (num_envs, 2, 1))} if mask else {}
        self.time = np.zeros(num_envs, int)

    def look(self):
        return (self.time.clip(max=0 if self.blind else 199),) * 2

    def reset(self, *, seed=None, options=None):
        self.time[options["reset_mask"] if options and self.does != "resets all" else slice(None)] = 0
        return self.look(), self.info

    def step(self, actions):
        restarts = (self.time == self.lengths) & (self.does == "NextStep")
        self.time = np.where(restarts, 0, self.time + 1)
        ended = self.time >= self.lengths
        self.time[ended & (self.does == "SameStep")] = 0
        return self.look(), 1.0 * ~restarts, ended, np.zeros_like(ended), self.info


@pytest.mark.parametrize(
    ("env_config", "message"),
    [
        ({"does": "SameStep"}, "seems to restart within the step"),
        ({"does": "SameStep", "declares": "NextStep"}, "seems to restart within the step"),
        ({"does": "SameStep", "declares": "NextStep", "blind": True}, "seems to restart within the step"),
        ({"does": "SameStep", "declares": "SameStep"}, "must have `final_obs`"),
        ({"does": "Disabled"}, "does not start a new one"),
        ({"does": "NextStep", "blind": True}, "do not show how it restarts"),
        ({"does": "resets all", "declares": "Disabled"}, "seems to ignore options"),
        ({"does": "NextStep", "mask": [-1e9, 0]}, "should be 2 zeros and ones"),
        ({"does": "NextStep", "mask": [1, 0, 1]}, "should be 2 zeros and ones"),
        ({"does": "NextStep", "mask": [0, 0]}, "allows no action"),
    ],
    ids=str,
)
def test_what_would_be_misread_is_refused_before_training(env_config, message):
    with pytest.raises(InputError, match=message):
        dry_run({"env": "test_one_reader:Clocks", "env_config": env_config})


@pytest.mark.parametrize(
    "env_config",
    [
        {"does": "NextStep"},
        {"does": "NextStep", "declares": "NextStep", "blind": True},
        {"does": "Disabled", "declares": "Disabled", "blind": True},
    ],
    ids=str,
)
def test_what_is_declared_or_plain_to_see_is_honoured(build, env_config):
    row = build(env="test_one_reader:Clocks", env_config=env_config, **{"ppo.num_envs": 1}).train()["figures"]
    assert row["return_mean"] == row["episode_length"] == 3
    assert "problem" not in {
        finding.level for finding in check({"env": "test_one_reader:Clocks", "env_config": env_config})
    }


@pytest.mark.cluster
def test_a_vector_environment_gives_the_same_run_with_env_runners(build):
    settings = {"env": f"{drawn_tasks.__file__}:Batched", "env_config.mode": "NextStep"}
    settings["env_config.task"] = {"seed": 0, "agents": 2, "deaths": True, "masks": True}
    np.testing.assert_equal(*(figures(build(**settings, num_env_runners=runners), 3) for runners in (0, 2)))


@pytest.mark.parametrize("base", ["gymnasium.Env", "pettingzoo.ParallelEnv", "object"])
def test_an_environment_without_an_observation_space_is_told_so(tmp_path, base):
    agents = "" if base == "gymnasium.Env" else "possible_agents = ['a']"
    (tmp_path / "bare.py").write_text(
        f"import gymnasium, pettingzoo\nclass Bare({base}):\n    {agents}\n    def close(self): pass"
    )
    with pytest.raises(InputError, match=r"has no observation space|spaces should be tuples"):
        dry_run(f"{tmp_path}/bare.py:Bare")
