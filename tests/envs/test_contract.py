"""What an outside environment's flags, rewards and observations mean, against answers worked out apart."""

import math
import os
import subprocess
import sys
from collections import Counter
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from ray.rllib.env.multi_agent_env import MultiAgentEnv

import odd_envs
from cases import figures, train_once, value_targets
from novelty_envs.batched import TERMINATED, TIME_LIMIT
from novelty_envs.outside.task import agent_names
from rllib_novelty import InputError, check, dry_run

FILE = odd_envs.__file__
NEEDS_SUPERSUIT = pytest.mark.skipif(not find_spec("supersuit"), reason="SuperSuit is absent: see .ci/run")


def case(name, success=None, **env_config):
    learner = {"scheme": "none", "recipe": "paper"}
    return {"env": f"{FILE}:{name}", "env_config": env_config, "adapter.success": success} | learner


@pytest.mark.parametrize(
    ("settings", "rate"),
    [
        (case("Timer", "return >= 1", agents=6, length=1, pay=1.0), 1),
        (case("Timer", "return >= 1", agents=3, length=10, pay=0.1), 1),
        (case("Timer", "return > 0.3", length=3, pay=0.1), 0),
        (case("Timer", "return >= 0.7", length=1, pay=0.7, kind="float32"), 1),
        (case("Timer", "return >= 1000000001", length=1, pay=1e9), 0),
        (case("Timer", "return >= 1.000001", length=1, pay=1.0), 0),
        (case("Timer", "return >= 5", pay=1, kind="array"), 1),
        (case("Timer", "terminated"), 1),
        (case("Timer", "terminated", last_look=False), 1),
        (case("Timer", "terminated", flags=[True, True]), 1),
        (case("Timer", "terminated", flags=[False, False]), 0),
        pytest.param(case("black_death", "terminated"), 0, marks=NEEDS_SUPERSUIT),
        (case("mixed_ends_in_rllibs_wrapper", "terminated"), 0),
        (case("Timer", "info.won", info={"__common__": {"won": True}}), 1),
        (case("Timer", "info.won", info={"won": 1.0}), 1),
        (case("Timer", "info.game.won", info={"p1": {"game": {"won": True}}}), 1),
        (case("Timer", "info.won", info={"p0": {"won": False}}), 0),
    ],
    ids=lambda value: str(value)[-110:],
)
def test_what_counts_as_success(build, settings, rate):
    row = build(**settings).train()["figures"]
    assert row["success_rate"] == rate and row["episodes"] >= 16


@pytest.mark.parametrize(
    ("settings", "endings"),
    [
        (case("Timer", flags=[True, True]), [TERMINATED] * 2),
        pytest.param(case("black_death"), [TIME_LIMIT] * 2, marks=NEEDS_SUPERSUIT),
        (case("mixed_ends_in_rllibs_wrapper"), [TERMINATED, TIME_LIMIT]),
    ],
)
def test_only_a_time_limit_is_bootstrapped(build, settings, endings):
    algorithm = build(**settings)
    _, batch, team = train_once(algorithm)
    assert batch["endings"][:, 4, 0].tolist() == endings
    is_bootstrapped = [abs(own[4, 0]) > 1e-4 for own in value_targets(team)]
    assert is_bootstrapped == [ending == TIME_LIMIT for ending in endings]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (case("Timer", flags=[False, True], last_look=False), "truncated without a last observation"),
        (case("PaysTheDeparted"), "Set adapter.pays_departed"),
        (case("turns"), "Taking turns is not supported"),
        (case("turns", listed=True), "Taking turns is not supported"),
        (case("Timer", info={"p0": 0.5}), "p0's info should be a dict, got 0.5"),
        (case("Timer", kind="text"), "p0's reward should be one number"),
        (case("Timer", pay=1e39), "a reward is not finite"),
        (case("Timer", "info.won", info={"p0": {"won": "False"}}), "info.won should be true or false"),
        (case("FarClock", bounded=False), "float32 cannot tell from its neighbours"),
    ],
    ids=lambda value: str(value)[-60:],
)
def test_what_cannot_be_honoured_is_refused_by_training_and_by_check(build, settings, message):
    with pytest.raises(InputError, match=message):
        build(**settings).train()
    assert any(message in finding.text for finding in check(settings) if finding.level == "problem")


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        (case("Timer", flags=[False, False]), "neither `terminated` nor `truncated`"),
        (case("Timer", "info.sucess", info={"p0": {"success": True}}), "no info has had the key 'sucess'"),
        (case("Timer", pay=0.001) | {"scheme": "lifelong"}, "the bonus is out of scale"),
    ],
)
def test_what_may_surprise_is_said_by_training_and_by_check(build, settings, warning):
    algorithm = build(**settings)
    algorithm.train()
    assert warning in " ".join(algorithm.warnings.given) and warning in " ".join(
        finding.text for finding in check(settings)
    )


def test_late_rewards_reach_the_steps_of_an_agent_that_has_left(build):
    algorithm = build(
        **case("PaysTheDeparted"), **{"adapter.pays_departed": True, "ppo.gamma": 1, "ppo.gae_lambda": 1}
    )
    row, batch, team = train_once(algorithm)
    assert row["return_mean"] == 100 and batch["acted"][0][:5, 0].tolist() == [1, 1, 0, 0, 0]
    np.testing.assert_allclose(value_targets(team), 100, rtol=1e-6)


def test_an_observation_far_from_zero_keeps_its_steps(build):
    algorithm = build(**case("FarClock", bounded=True))
    algorithm.train()
    steps = algorithm.last_batch["steps"][0]
    np.testing.assert_allclose(steps.observations[steps.after[:5, 0], 0], [-0.6, -0.2, 0.2, 0.6, 1], atol=1e-6)


def test_global_generators_follow_the_seed_and_are_left_as_they_were(build):
    before = np.random.get_state()[1:3]  # noqa: NPY002
    one, again, other = (figures(build(**case("GlobalDice"), seed=seed), 2) for seed in (0, 0, 1))
    np.testing.assert_equal(one, again)
    assert len({row["return_mean"] for row in one + other}) == 4
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002
    assert "problem" not in {finding.level for finding in check(case("GlobalDice"))}


def test_episodes_longer_than_a_rollout_are_solved_and_stop(build):
    algorithm = build(**case("Timer", "terminated", length=60), stop_at_success=0.9)
    assert [algorithm.train()["done"] for _ in range(12)] == [False] * 11 + [True]  # the fifth ends at step 300


def test_an_episodic_memory_past_the_limit_is_refused_at_once_or_as_it_gets_there(build, monkeypatch):
    noise = case("Noise") | {"scheme": "hybrid"}
    with pytest.raises(InputError, match=r"over 781 distinct observations.*limit of 400 MB.*novelty.window"):
        dry_run(noise)
    assert dry_run(noise | {"novelty.window": 700}) and dry_run(noise | {"env_config": {"length": 700}})

    pipeline = sys.modules["rllib_novelty.connectors.pipeline"]
    monkeypatch.setattr(pipeline, "MAX_STATE_BYTES", 2_000_000)
    monkeypatch.setattr(pipeline, "BYTES_BETWEEN_WEIGHINGS", 200_000)
    algorithm = build(**noise | {"env_config": {"shape": [100]}})
    figures(algorithm, 3)
    with pytest.raises(InputError, match="the bonuses hold 2 MB"):
        figures(algorithm, 20)


def expected_batch(logs, start, stop, memory, value_of):
    """For `sum`, `count` x `first-visit`, a coefficient of 2, a gamma of 0.9 and a lambda of 0.8."""
    window = [(time, env, log[time]) for time in range(start, stop) for env, log in enumerate(logs)]
    memory["counts"].update((agent, own[1]) for _, _, step in window for agent, own in step.items())
    bonuses, episodes, targets = {}, [], {}
    for time, env, step in window:
        novelty = 0
        for agent, (before, after, tenths, flag) in step.items():
            seen = memory["seen"].setdefault((env, agent), {before})
            novelty += (after not in seen and flag in (None, "truncated")) / math.sqrt(
                memory["counts"][agent, after] + 1
            )
            seen.add(after)
            memory["returns"][env] += Fraction(tenths, 10)
            if flag:
                del memory["seen"][env, agent]
        bonuses |= {
            (agent, time, env): 2 * novelty * (own[3] in (None, "truncated")) for agent, own in step.items()
        }
        if step[0][3]:  # the first agent stays to the end
            episodes.append(memory["returns"].pop(env))
    later = Counter()
    for time, env, step in reversed(window):
        for agent, (before, after, tenths, flag) in step.items():
            future = 0 if flag in ("terminated", "both") else value_of(agent, after)
            error = tenths / 10 + bonuses[agent, time, env] + 0.9 * future - value_of(agent, before)
            later[env, agent] = error + (0 if flag else 0.9 * 0.8 * later[env, agent])
            targets[agent, time, env] = value_of(agent, before) + later[env, agent]
    return bonuses, episodes, targets


@settings(max_examples=30, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    seed=st.integers(0, 1000),
    agents=st.integers(1, 6),
    longest=st.sampled_from([1, 3, 12, 30]),
    length=st.sampled_from([2, 7]),
    observed=st.sampled_from(["uint8", "int64", "float32", "float64"]),
    paid=st.sampled_from(["int32", "float32", "float64"]),
)
def test_drawn_environments_give_what_a_plain_loop_over_their_log_gives(
    build, seed, agents, longest, length, observed, paid
):
    import torch

    algorithm = build(
        env="odd_envs:Drawn",
        env_config={"agents": agents, "longest": longest, "observed": observed, "paid": paid},
        adapter={"success": "return >= 0.1", "countable": True},
        novelty={"lifelong": "count", "episodic": "first-visit", "coef": 2},
        sharing="sum",
        recipe="paper",
        seed=seed,
        **{"ppo.num_envs": 3, "ppo.rollout_length": length, "ppo.gamma": 0.9, "ppo.gae_lambda": 0.8},
    )
    odd_envs.Drawn.logs.clear()
    memory = {"counts": Counter(), "seen": {}, "returns": Counter()}
    for start in range(0, 5 * length, length):
        rows = torch.tensor([[value / 1.5 - 1, 1, 1] for value in range(4)])
        values = [
            algorithm.get_module(f"agent_{agent}").compute_values({"obs": rows}).tolist() for agent in range(agents)
        ]
        row, batch, team = train_once(algorithm)
        bonuses, episodes, targets = expected_batch(
            odd_envs.Drawn.logs,
            start,
            start + length,
            memory,
            lambda agent, seen, values=values: values[agent][seen],
        )
        returns = [total / agents for total in episodes] or [math.nan]
        successes = [own >= Fraction(1, 10) for own in returns] if episodes else returns
        assert row["episodes"] == len(episodes)
        np.testing.assert_allclose(
            [row["return_mean"], row["success_rate"]],
            [float(sum(returns)) / len(returns), np.mean(successes)],
            atol=1e-6,
        )
        places = [(agent, time - start, env) for agent, time, env in bonuses]
        assert sorted(places) == list(map(tuple, np.argwhere(batch["acted"]).tolist()))
        for column, expected in ((batch["bonus"], bonuses), (value_targets(team), targets)):
            got = [column[agent][time, env] for agent, time, env in places]
            np.testing.assert_allclose(got, [expected[place] for place in bonuses], atol=2e-4)


@pytest.mark.slow
def test_agents_that_rllib_lists_from_a_set_are_numbered_alike_in_every_process():
    code = (
        "import odd_envs; from novelty_envs.outside.task import agent_names; "
        "env = odd_envs.mixed_ends_in_rllibs_wrapper(); "
        "print(''.join(env.possible_agents), ''.join(agent_names(env)))"
    )
    listed, numbered = zip(
        *(
            subprocess.check_output(
                [sys.executable, "-c", code], cwd=Path(FILE).parent, env=os.environ | {"PYTHONHASHSEED": seed}
            ).split()[-2:]
            for seed in ("1", "2")
        ),
        strict=True,
    )
    assert len(set(listed)) == 2 and set(numbered) == {b"p0p1"}


def test_agents_that_stand_only_in_a_set_are_numbered_by_name():
    class OldStyle(MultiAgentEnv):
        def __init__(self):
            self._agent_ids = {f"p{number}" for number in range(12)}
            super().__init__()

    assert agent_names(OldStyle()) == [f"p{number}" for number in range(12)]
