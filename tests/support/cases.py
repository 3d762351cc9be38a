"""Inputs and comparisons that several test files use."""

import math
import os
import re
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import tree

import rllib_novelty
from rllib_novelty.data.steps import Steps
from rllib_novelty.fast import switch
from rllib_novelty.rllib.algorithm import NoveltyAlgorithm
from rllib_novelty.seeding import Stream, generator

DATA = Path(__file__).parents[1] / "data"
ROOT = Path(__file__).parents[2]
# Episodes of 40 steps in batches of 25, so that most of them cross a batch boundary.
SMALL = {"env": str(DATA / "small.yaml"), "ppo.num_envs": 8, "ppo.rollout_length": 25, "ppo.epochs": 3}


KITCHEN = {"env": "overcooked/small-coor", "env_config.max_steps": 40}


def figures(algorithm, iterations):
    """Rows of metrics, times aside."""
    return [algorithm.train()["figures"] | {"seconds": 0} for _ in range(iterations)]


def whole_run(settings):
    """The rows of a trial, given as keys or as a `TrialConfig`, that is trained here until it has finished.

    Rounding makes a seed another run on another processor. So a test of learning must hold on nearly every seed:
    give it `stop_at_success`, about twice the steps that the slowest of several seeds took, and a control that
    failed on all of them.
    """
    is_keys = isinstance(settings, dict)
    config = (
        rllib_novelty.build_config(settings)
        if is_keys
        else NoveltyAlgorithm.get_default_config().for_trial(settings)
    )
    algorithm, rows = config.build_algo(), []
    while not algorithm.finished:
        rows += figures(algorithm, 1)
    algorithm.stop()
    return rows


def assert_same_state(one, other):
    np.testing.assert_equal(*(tree.map_structure(np.asarray, state | {"seconds": 0}) for state in (one, other)))


def walk(path, observations=None, actions=None, opens=True):
    """`Steps` of one environment along `path`, whose first entry is where it stands before the first step."""
    path = np.array(path, np.int32)[:, None]
    first = np.zeros((len(path) - 1, 1), bool)
    first[0] = opens
    observations = np.arange(path.max() + 1)[:, None] if observations is None else observations
    actions = np.zeros_like(path[1:]) if actions is None else np.array(actions, np.int32)[:, None]
    return Steps(observations.astype(np.float32), path[:-1], path[1:], actions, first, np.ones_like(first))


def batch_of(team, outcomes, **others):
    """A batch in which every agent ends with the episode."""
    endings = np.broadcast_to(np.int8(outcomes), (len(team), *team[0].first.shape))
    return {
        "steps": team,
        "outcomes": endings[0],
        "endings": endings,
        **dict.fromkeys(("alive", "acted"), np.ones(endings.shape, bool)),
        "actor_state": np.zeros((len(team), 0, endings.shape[2])),
        "chunk_states": np.zeros((len(team), 0, 1, endings.shape[2])),
        "losses": [{} for _ in team],
        "env_steps": 0,
        "scouting": np.zeros(endings.shape[2], bool),
    } | others


def random_batches(seed, observations, lengths=(7, 1, 12, 9), num_envs=3, end_chance=0.12):
    """Batches of random episodes, each with its rows in another order, and the same steps as plain lists.

    The lists are [batch][time][env] of (observations earlier in the episode, observation reached), as indices.
    """
    rng = np.random.default_rng(seed)
    episodes, batches, plain = [[] for _ in range(num_envs)], [], []
    for length in lengths:
        before, after = np.zeros((2, length, num_envs), np.int32)
        first, steps = np.zeros((length, num_envs), bool), [[None] * num_envs for _ in range(length)]
        for time, env in np.ndindex(length, num_envs):
            first[time, env] = not episodes[env]
            episode = episodes[env] or [rng.integers(len(observations))]
            before[time, env], after[time, env] = episode[-1], rng.integers(len(observations))
            steps[time][env] = (episode, after[time, env])
            episodes[env] = [] if rng.random() < end_chance else [*episode, after[time, env]]
        present = rng.permutation(np.union1d(before, after))
        row = np.zeros(len(observations), np.int32)
        row[present] = np.arange(len(present))
        actions = rng.integers(4, size=after.shape, dtype=np.int32)
        batches.append(
            Steps(
                observations[present].astype(np.float32),
                row[before],
                row[after],
                actions,
                first,
                np.ones_like(first),
            )
        )
        plain.append(steps)
    return batches, plain


def all_finite(row):
    """A first hit is blank until there is one, and so is the explained variance until the targets vary.

    Only the first row has the untrained policy's evaluation.
    """
    return np.isfinite(
        [value for name, value in row.items() if not re.search("first_|explained|untrained/", name)]
    ).all()


def train_once(algorithm):
    """One iteration's row, its batch, and each agent's part of the `Targets`."""
    found, advantages = [], algorithm.learner._advantages

    def recording(*arguments):
        found.append(advantages(*arguments))
        return found[0]

    recording.history, algorithm.learner._advantages = advantages.history, recording
    try:
        row = algorithm.train()["figures"]
    finally:
        algorithm.learner._advantages = advantages
    team = range(algorithm.description.num_agents)
    return row, algorithm.last_batch, [tree.map_structure(itemgetter(agent), found[0]) for agent in team]


def value_targets(team):
    return np.array([targets.estimates["critic"].targets for targets in team])


def textbook_minibatches(config):
    """For each minibatch of the first batch, which of the [time * env] steps it has.

    A memory gets whole rollouts.
    """
    ppo = config.ppo
    count = ppo.num_envs if ppo.recurrent else config.batch_steps
    shuffled = generator(config.seed, Stream.MINIBATCHES, 0).permutation(count).tolist()
    for left in range(ppo.minibatches, 0, -1):
        drawn = {shuffled.pop(0) for _ in range(math.ceil(len(shuffled) / left))}
        yield np.array([step % count in drawn for step in range(config.batch_steps)])


@contextmanager
def without_fast(*parts):
    """Without these parts of the fast path."""
    try:
        with mock.patch.dict(os.environ, RLLIB_NOVELTY_PLAIN=",".join(parts)):
            switch.install()
            yield
    finally:
        switch.install()


def chances_of(policy, agent, rows):
    """A loaded policy's action probabilities [time, action] along one episode's `rows`."""
    actors, carried, found = policy.actors, policy.actors.carried(1), []
    for row in rows:
        seen = np.tile(row, (policy.env.num_agents, 1, 1))
        outputs = actors.outputs(seen, np.zeros(seen.shape[:2], bool), carried)[agent]
        masks = torch.tensor(row[None, policy.env.mask_columns])
        found.append(actors.policies[agent].distribution.expected(torch.tensor(outputs), masks)[0].numpy())
    return np.array(found)
