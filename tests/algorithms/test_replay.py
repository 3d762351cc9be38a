"""QMIX with replay: its update against a plain one, the two-step game, its buffer, and resuming."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import own_learners
import team_code
from cases import assert_same_state, figures
from novelty_envs.batched import RUNNING, terminates
from rllib_novelty import InputError, dry_run
from rllib_novelty.algorithms import qmix
from rllib_novelty.algorithms.mixers import Qmix
from rllib_novelty.runs.checkpoint import pack, unpack

# Some battles end by a loss and some by the time limit, and most cross a batch's end.
BATTLE = {"env": "smac-sim/3m", "env_config": {"reward": "shaped", "max_steps": 24}, "ppo.num_envs": 4}
SMALL = {"replay.batch_episodes": 4, "replay.episodes_per_update": 2, "replay.target_every": 6, "model.hidden": 16}
OWN = f"{own_learners.__file__}:"


@pytest.fixture
def replay(build):
    return lambda **settings: build(**{"learner": "replay"} | SMALL | settings)


def plain_episodes(batches):
    """Each as a list of (batch, time, env), in the order in which they ended."""
    running, episodes = {}, []
    for batch in batches:
        for time, env in np.ndindex(batch["outcomes"].shape):
            running.setdefault(env, []).append((batch, time, env))
            if batch["outcomes"][time, env] != RUNNING:
                episodes.append(running.pop(env))
    return episodes


def plain_values(learner, modules, episode):
    """[time + 1, agent, action], one step at a time. Then the masks likewise."""
    size, team, masks = len(learner.env.scale), [], []
    for agent, name in enumerate(learner.module_ids):
        actor, last, memory, values = modules[name].actor, torch.zeros(9), torch.zeros(1, 16), []
        rows = [batch["steps"][agent].observations[batch["steps"][agent].before[t, e]] for batch, t, e in episode]
        batch, time, env = episode[-1]
        rows.append(batch["steps"][agent].observations[batch["steps"][agent].after[time, env]])
        for row, (batch, time, env) in zip(map(torch.tensor, rows), [*episode, episode[-1]], strict=True):
            index = torch.eye(3)[agent] if name == "shared" else torch.zeros(0)
            memory = actor.step(actor.body(torch.cat([row[:size], last, index])[None]), memory)
            values.append(actor.read(memory)[0])
            last = torch.eye(9)[batch["steps"][agent].actions[time, env]] * batch["alive"][agent, time, env]
        team.append(torch.stack(values))
        masks.append(torch.tensor(np.array(rows)[:, size:] > 0))
    return torch.stack(team, 1), torch.stack(masks, 1)


def plain_loss(learner, modules, episodes, coef, paid, weights, all_rewards=None):
    """PyMARL2's, episode by episode. With `all_rewards`, it is EPyMARL's but for its lambda."""
    errors, is_epymarls = [], all_rewards is not None
    for episode, weight in zip(episodes, weights, strict=True):
        values, masks = plain_values(learner, modules, episode)
        later, _ = plain_values(learner, learner.target_modules, episode)
        best, target = values.masked_fill(~masks, -1e9).argmax(-1), None
        for step, (batch, time, env) in reversed(list(enumerate(episode))):
            actions = [
                own.actions[time, env] * batch["alive"][i, time, env] for i, own in enumerate(batch["steps"])
            ]
            now, then = values[step, range(3), actions], later[step + 1, range(3), best[step + 1]]
            reward = torch.tensor((batch["extrinsic"] + coef * batch["shared"])[:, time, env]) + paid
            if "mixer" in modules:
                now = modules["mixer"](now[None], torch.tensor(batch["state"][time, env])[None])
                then = learner.target_modules["mixer"](
                    then[None], torch.tensor(batch["next_state"][time, env])[None]
                )
                reward = reward.mean()
            outcome = batch["outcomes"][time, env]
            then = then.detach() * bool(outcome == RUNNING if is_epymarls else not terminates(outcome))
            reward = (reward - all_rewards.mean()) / all_rewards.std() if is_epymarls else reward
            target = reward + 0.99 * (then if target is None else 0.4 * then + 0.6 * target)
            errors.append(weight * (now - target).square())
    return torch.cat(errors).mean() / (1 if is_epymarls else 2)


@pytest.mark.parametrize(
    "settings",
    [
        {"replay.mixer": "qmix"},
        {
            "replay.mixer": "qmix",
            "replay.td_coef": 1,
            "replay.bootstrap_time_limits": False,
            "replay.standardise_rewards": True,
        },
        {"replay.mixer": "vdn", "ppo.share_weights": False, "model.memory": "mingru", "model.depth": 2},
        {"replay.mixer": "none", "learner": f"{OWN}PayingOnReplay"},
    ],
    ids=lambda settings: settings["replay.mixer"],
)
def test_the_gradient_is_that_of_a_plain_loop_with_the_bonus_at_its_present_weight(replay, monkeypatch, settings):
    monkeypatch.setattr(qmix, "PASS_STEPS", 160)  # so that the minibatch takes several passes
    bonus = {"recipe": "paper", "novelty.coef": [[0, 0], [100, 0], [1000, 9]], "replay.target_every": 100}
    algorithm, batches = replay(**BATTLE | bonus | settings), []
    for _ in range(2):
        algorithm.train()
        batches.append(algorithm.last_batch)
    learner, episodes = algorithm.learner, plain_episodes(batches)
    assert not np.any([batch["bonus"] for batch in batches]) and not batches[0]["alive"].all()
    assert len({bool(terminates(batch["outcomes"][time, env])) for *_, (batch, time, env) in episodes}) == 2

    modules, weights = copy.deepcopy(learner.modules), np.linspace(0.2, 1, len(episodes), dtype=np.float32)
    rewards = np.array([batch["extrinsic"] for batch in batches]) if "replay.td_coef" in settings else None
    expected = plain_loss(learner, modules, episodes, 2, 3 * ("learner" in settings), weights.tolist(), rewards)
    expected.backward()
    learner._env_steps = 300
    losses = [
        part.share * learner.loss(learner._evaluate(part))
        for part in learner._passes(learner.buffer.episodes, weights)
    ]
    sum(losses).backward()
    assert len(losses) > 1 and sum(losses).item() == pytest.approx(expected.item(), rel=1e-4)
    for weights, plain in zip(learner.modules.parameters(), modules.parameters(), strict=True):
        np.testing.assert_allclose(weights.grad, plain.grad, atol=1e-3 * plain.grad.abs().max())


def test_the_team_acts_on_the_values_that_it_learns(replay):
    algorithm = replay(**BATTLE, **{"replay.epsilon": 0, "replay.batch_episodes": 100})
    algorithm.set_weights(replay(**BATTLE, seed=5).get_weights())
    batches = [algorithm.sample() for _ in range(2)]
    for episode in plain_episodes(batches):
        values, masks = plain_values(algorithm.learner, algorithm.learner.modules, episode)
        taken = np.array([[own.actions[time, env] for own in batch["steps"]] for batch, time, env in episode])
        alive = masks[:-1].any(-1).numpy()
        assert (values.masked_fill(~masks, -1e9).argmax(-1)[:-1].numpy() == taken)[alive].all()


@pytest.mark.parametrize(
    ("mixer", "first_step", "second_matrix"),
    [
        ("vdn", [6.93, 0.99 * 6.5], [[-1.5, 2.5], [2.5, 6.5]]),
        *((name, [6.93, 7.92], [[0, 1], [1, 8]]) for name in ("qmix", "qplex")),
    ],
)
def test_the_two_step_game_has_its_known_values(replay, mixer, first_step, second_matrix):
    """QMIX and QPLEX can hold the true values.

    VDN holds the sum that lies nearest to them, and so prefers the 7.
    """
    keys = {
        "replay": {"mixer": mixer, "epsilon": 1, "trace": 0, "lr": [[0, 0.005], [6000, 0.001]]},
        "ppo.num_envs": 16,
    }
    keys |= {"replay.batch_episodes": 96, "replay.episodes_per_update": 10, "replay.target_every": 100}
    algorithm = replay(env=f"{team_code.__file__}:TwoStep", scheme="none", **keys)
    figures(algorithm, 24)
    learner = algorithm.learner
    (part,) = learner._passes(*learner._sample(np.random.default_rng(0)))
    first, second, _ = learner._mixed(learner.modules, learner._evaluate(part), part.actions)[0][0].detach().numpy()
    chosen, rows, columns = part.actions[0, 0], part.actions[0, 1], part.actions[1, 1]
    np.testing.assert_allclose(first, np.array(first_step)[chosen], atol=0.4)
    np.testing.assert_allclose(second, np.where(chosen, np.array(second_matrix)[rows, columns], 7), atol=0.4)
    assert algorithm.evaluate()["figures"]["evaluation/greedy_return_mean"] == (7 if mixer == "vdn" else 8)


@given(st.integers(0, 1000), st.integers(1, 5))
def test_the_mixer_never_falls_as_an_agents_value_rises(seed, agents):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        values = (5 * torch.randn(50, agents)).requires_grad_()
        Qmix(agents, 3)(values, torch.randn(50, 3)).sum().backward()
    assert (values.grad >= 0).all() and (values.grad > 0).any()


def test_updates_follow_the_episodes_and_the_targets_follow_the_updates(replay):
    """Every 40 steps, eight episodes end at the time limit."""
    keys = {"replay.batch_episodes": 16, "replay.episodes_per_update": 4, "replay.target_every": 16}
    algorithm, counts, are_level = (
        replay(**keys, **{"ppo.rollout_length": 40, "replay.buffer_episodes": 20}),
        [],
        [],
    )
    for _ in range(4):
        row, state = algorithm.train()["figures"], algorithm.get_state()
        counts.append((row["agent_0/updates"], row["agent_0/buffer_episodes"]))
        ours, targets = (
            own["shared"]["actor.head.weight"] for own in (state["weights"], state["learner"]["targets"])
        )
        are_level.append(np.array_equal(ours, targets))
    assert counts == [(0, 8), (2, 16), (4, 20), (6, 20)] and are_level == [True, False, True, False]


def test_under_a_weight_an_episodes_bonus_is_worth_that_share_of_the_tasks_reward(replay):
    algorithm = replay(recipe="robust", **{"ppo.rollout_length": 40, "novelty.coef": 2})
    algorithm.train()
    learner, batch = algorithm.learner, algorithm.last_batch
    assert not batch["extrinsic"].any()
    worth = (0.99 ** np.arange(40) @ batch["shared"].mean(axis=0)).mean()
    weight = learner._bonus_factor(learner.buffer.episodes)
    assert weight * worth == pytest.approx(2 * 0.3 * algorithm.description.goal_reward, rel=1e-5)


@pytest.mark.parametrize("limit", [{"replay.buffer_episodes": 6}, {"replay.buffer_mb": 0.03}], ids=str)
def test_the_buffer_has_the_newest_episodes_that_fit(replay, limit):
    limited, roomy = (replay(**BATTLE | keys, **{"replay.episodes_per_update": 1000}) for keys in (limit, {}))
    for algorithm in (limited, roomy):
        figures(algorithm, 4)
    kept, seen = ([episode.data for episode in own.learner.buffer.episodes] for own in (limited, roomy))
    assert len(kept) < len(seen) and kept == seen[-len(kept) :]
    if "replay.buffer_mb" in limit:
        assert sum(map(len, kept)) <= 30_000 < sum(map(len, seen[-len(kept) - 1 :]))
    else:
        assert len(kept) == 6


def test_a_buffer_too_small_for_a_minibatch_says_so(replay):
    with pytest.raises(InputError, match=r"replay\.buffer_mb: 0\.001 MB hold fewer"):
        figures(replay(**BATTLE, **{"replay.buffer_mb": 0.001}), 2)
    with pytest.raises(InputError, match="batch_episodes: 128 is more than buffer_episodes"):
        dry_run({"env": "grid/pass", "learner": "replay", "replay.buffer_episodes": 100})


@pytest.mark.parametrize(
    "settings",
    [
        BATTLE | {"recipe": "robust", "model.latent_size": 3, "model.standardise": True},
        {"replay.mixer": "none", "sharing": "mace", "ppo.recurrent": False, "replay.last_action": False},
        {"env": "Foraging-5x5-2p-1f-v3", "ppo.share_weights": False, "replay.mixer": f"{OWN}Weighted"},
        BATTLE | {"replay.mixer": "qplex", "replay.buffer": "prioritised"},
    ],
    ids=["battle", "grid", "foraging", "QPLEX, prioritised"],
)
def test_it_resumes_exactly(replay, settings):
    unbroken, resumed = replay(**settings), replay(**settings)
    assert figures(unbroken, 3)[-1]["agent_0/updates"]
    resumed.set_state(unpack(pack(unbroken.get_state())))
    np.testing.assert_equal(figures(resumed, 2), figures(unbroken, 2))
    assert_same_state(resumed.get_state(), unbroken.get_state())


def test_an_episode_that_a_resumed_environment_has_lost_is_not_joined_to_the_next(replay):
    settings = {"env": "odd_envs:Timer", "env_config": {"pay": 1}, "ppo.rollout_length": 7, "ppo.num_envs": 2}
    first, resumed = replay(**settings), replay(**settings)
    figures(first, 1)
    assert first.get_state()["learner"]["running_episodes"]["lengths"].all()
    resumed.set_state(first.get_state())
    lengths = {row["episode_length"] for row in figures(resumed, 8) if row["episodes"]}
    assert {episode.steps for episode in resumed.learner.buffer.episodes} == lengths


@pytest.mark.parametrize("learner", ["replay", "pqn"])
def test_a_users_mixer_that_adds_is_vdn_and_a_bad_one_is_named(build, learner):
    settings = BATTLE | {"learner": learner} | (SMALL if learner == "replay" else {})
    ours, theirs, bad = (
        build(**settings, **{f"{learner}.mixer": name}) for name in ("vdn", f"{OWN}Sum", f"{OWN}Unmixed")
    )
    np.testing.assert_equal(figures(theirs, 3), figures(ours, 3))
    with pytest.raises(InputError, match=r"Unmixed: a mixer should return a tensor \[n\]"):
        figures(bad, 3)
    weighted = build(**settings, **{f"{learner}.mixer": f"{OWN}Weighted"})
    before = weighted.get_weights()["mixer"]
    figures(weighted, 3)
    assert all((array != before[name]).any() for name, array in weighted.get_weights()["mixer"].items())
