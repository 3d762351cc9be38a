"""Scripted episodes through the sampler, against counts made by hand or in plain loops."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cases import batch_of, random_batches
from novelty_envs.catalog import load_task, task_from
from rllib_novelty.callbacks.coverage import Revisits
from rllib_novelty.callbacks.diagnostics import Diagnostics
from rllib_novelty.data.steps import Steps
from rllib_novelty.runs import visits

MAP = {
    "grid": "a0.#\nb1A.",
    "doors": {"A": ["a", "b"]},
    "goal": {"rows": [0, 0], "cols": [2, 2]},
    "max_steps": 4,
    "checkpoints": [{"switch": "a", "door": "A"}, {"room": {"rows": [0, 1], "cols": [0, 0]}}],
    "bottleneck": {"rows": [0, 0], "cols": [0, 1]},
}
IDLE, IN_ORDER, OUT_OF_ORDER, WIN = ("UUUU", "DDDD"), ("LLLL", "DRLL"), ("LLLL", "LRRR"), ("RR", "UR")


def scripted(task, *episodes):
    """A batch of one environment."""
    env, seen, outcomes, reached = task.batched([0]), [], [], []
    for moves in zip(*("".join(plans) for plans in zip(*episodes, strict=True)), strict=True):
        before = env.observations.copy()
        env.step(np.int32([["UDLR".index(move)] for move in moves]))
        seen.append([before, env.observations.copy()])
        outcomes.append(env.outcomes.copy())
        reached.append(env.milestones_reached.copy())
        env.reset(outcomes[-1])
    first = np.array([[1], *outcomes[:-1]]) != 0
    team = [
        Steps.of(*own, np.zeros(first.shape, np.int32), first, first | True)
        for own in np.transpose(seen, (2, 1, 0, 3, 4))
    ]
    return batch_of(team, outcomes, milestones_reached=np.array(reached))


def test_hit_rates_first_hits_frontier_and_revisits_by_hand():
    task = task_from(MAP)
    diagnostics = Diagnostics(task.describe())
    row = diagnostics.measure(scripted(task, IDLE, OUT_OF_ORDER))  # the room first counts for nothing
    assert (row["milestone_1/hit_rate"], row["milestone_1/first_hit"], row["milestone_2/hit_rate"]) == (0.5, 2, 0)
    assert np.isnan([row["milestone_2/first_hit"], row["first_success"]]).all()
    assert (row["agent_0/frontier"], row["agent_1/frontier"], row["agent_0/bottleneck_visits"]) == (2, 4, 4)
    assert (row["agent_0/distinct_states"], row["agent_0/most_visits"]) == ((1 + 2) / 2, (5 + 4) / 2)
    assert (row["agent_1/distinct_states"], row["agent_1/most_visits"]) == ((1 + 4) / 2, (5 + 2) / 2)

    state, diagnostics = diagnostics.get_state(), Diagnostics(task.describe())
    diagnostics.set_state(state)
    row = diagnostics.measure(scripted(task, IDLE, IN_ORDER, WIN, IN_ORDER))
    assert [row[f"milestone_{number}/hit_rate"] for number in (1, 2)] == [0.5, 0.5]
    assert (row["milestone_1/first_hit"], row["milestone_2/first_hit"], row["first_success"]) == (2, 4, 5)
    assert diagnostics.visit_maps()[0].tolist() == [[12, 8, 2, visits.WALL], [0, 0, 0, 0]]


@given(seed=st.integers(0, 10**6))
def test_revisits_of_whole_observations_equal_a_plain_count_across_batches(seed):
    env = replace(load_task("grid/pass").describe(), keys_of=None)
    revisits, points = Revisits(env), np.random.default_rng(seed).permutation(np.eye(4, 3))
    for steps, plain in zip(*random_batches(seed, points), strict=True):
        closing = np.random.default_rng(seed).random(steps.first.shape) < 0.5
        counts = [Counter([*plain[time][env][0], plain[time][env][1]]) for time, env in np.argwhere(closing)]
        assert revisits.add(steps, closing).tolist() == [[len(count), max(count.values())] for count in counts]


@pytest.mark.parametrize("env", ["grid/pass", "overcooked/small-coor"])
def test_every_step_is_a_visit_and_none_is_in_a_wall(build, env):
    algorithm = build(env=env, **{"env_config.max_steps": 40})
    *_, row = (algorithm.train()["figures"] for _ in range(2))
    maps = algorithm.diagnostics.visit_maps()
    assert maps.clip(min=0).sum(axis=(1, 2)).tolist() == [400, 400] and row["episode_length"] == 40
    assert row["agent_1/frontier"] == (maps[1] > 0).sum()
    assert algorithm.last_batch["episode_length"][-1].tolist() == [10] * 8


def test_which_visit_maps_are_kept():
    assert list(filter(visits.is_kept, range(1, 50))) == [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48]
