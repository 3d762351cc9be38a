"""PQN: its targets by hand, its update against a plain one, the mixer, and what it learns."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import team_code
from cases import SMALL, assert_same_state, batch_of, figures, walk
from novelty_envs.batched import RUNNING, SUCCESS, TERMINATED, TIME_LIMIT, terminates
from rllib_novelty import InputError, build_config, dry_run
from rllib_novelty.algorithms.mixers import qmix
from rllib_novelty.models.distributions import EpsilonGreedy
from rllib_novelty.runs.checkpoint import pack, unpack

MIXERS = "none", "vdn", "qmix"
BATTLE = {"env": "smac-sim/3m", "env_config.reward": "shaped", "ppo.rollout_length": 40}


@pytest.fixture
def pqn(build):
    return lambda mixer, **settings: build(learner="pqn", **{"pqn.mixer": mixer} | settings)


def column(*values):
    return np.array(values, np.float32)[:, None]


def targets_of(learner, batch, rewards, next_values):
    """With networks that give those values [agent, time, env] to every action after each step."""
    outputs = np.repeat(next_values[..., None], learner.env.num_actions, axis=-1)
    whole = learner._whole(batch)
    whole.inputs["actor"] = {
        name: SimpleNamespace(predict=lambda *_, own=own: (None, own[None], None))
        for name, own in zip(learner.agents_of, outputs, strict=True)
    }
    return learner._targets(batch, whole, rewards)


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (SUCCESS, [1 + (4 + 4.25) / 4, (7 + 10) / 4, 10]),
        (TIME_LIMIT, [1 + (4 + 5) / 4, (7 + 13) / 4, 13]),
        (RUNNING, [1 + (4 + 5) / 4, (7 + 13) / 4, 13]),
    ],
)
def test_targets_at_a_success_a_time_limit_and_the_batchs_end(pqn, ending, expected):
    """With gamma and lambda of a half, `G = r + (max Q' + G') / 4`. Two agents' values add up under VDN."""
    batch = batch_of([walk([0, 1, 2, 3])] * 2, [[RUNNING], [RUNNING], [ending]])
    rewards, values = np.stack([column(1, 0, 10)] * 2), np.stack([column(4, 7, 6)] * 2)
    for mixer, share in (("none", 1), ("vdn", 0.5)):
        learner = pqn(mixer, **{"ppo.gamma": 0.5, "pqn.trace": 0.5}).learner
        assert targets_of(learner, batch, rewards, share * values)[0].ravel().tolist() == expected


def test_nothing_crosses_an_episodes_end_and_the_dead_get_all_later_rewards(pqn):
    learner = pqn("none", **{"ppo.gamma": 0.5, "pqn.trace": 0.5}).learner
    steps = walk([0, 1, 2, 3, 4])
    steps.valid[:3] = False  # it dies in the first step, and its team wins in the third
    batch = batch_of([steps] * 2, [[RUNNING], [RUNNING], [SUCCESS], [TERMINATED]])
    targets = targets_of(learner, batch, np.stack([column(0, 0, 8, 100)] * 2), np.stack([column(99, 99, 9, 9)] * 2))
    assert targets[0].ravel().tolist() == [2, 4, 8, 100]


def test_the_mixers_formula_by_hand():
    """The two hidden units get 2 * 1 + 3 * 2 + 1 = 9, and 1 * 1 + 0 * 2 - 2 = -1."""
    layers = [-2.0, 1, 3, 0], [1.0, -2], [-3.0, 2], [0.5]
    found = qmix(torch.tensor([[1.0, 2.0]]), *(torch.tensor([layer]) for layer in layers))
    assert found.item() == pytest.approx(9 * 3 + (np.exp(-1) - 1) * 2 + 0.5)


def test_the_rewards_scale_and_the_bonuss_worth_by_hand(pqn):
    """Episodes last two steps, so at a gamma of a half a bonus of 4 a step is worth 6."""
    learner = pqn("vdn", recipe="robust", **{"ppo.gamma": 0.5, "novelty.least_weight": 0.05}).learner

    def scaled(*paid):
        given = {"bonus_rewards": column(4, 4, 4)[None], "episode_length": column(1, 2, 1)}
        given["rewards"] = np.stack([column(*paid)] * 2)
        return learner._rewards(batch_of([walk([0, 1, 2, 3])] * 2, [[RUNNING], [TIME_LIMIT], [RUNNING]], **given))[
            0
        ].ravel()

    np.testing.assert_allclose(scaled(0, 0, 0), 10 * 0.3 * 4 / 6)
    kept = 0.05  # one step in six is a win, so the bonus has decayed as far as it does
    np.testing.assert_allclose(scaled(0, 5, 0), 10 * (np.array([0, 1, 0]) + 0.3 * kept * 4 / 6), rtol=1e-5)
    bonus = 10 * 0.3 * kept * 4 / 6
    np.testing.assert_allclose(scaled(0, 50, 0), np.array([0, 100, 0]) + bonus, rtol=1e-5)  # within ten units of 5
    np.testing.assert_allclose(scaled(0, 510, 0), np.array([0, 1000, 0]) + bonus, rtol=1e-5)  # the unit grows by 2%


def plain_gradients(learner, batch):
    """Of one pass over the whole batch, sample by sample, in a loop over time."""
    modules, mixer, env = copy.deepcopy(learner.modules), learner.config.pqn.mixer, learner.env
    taken, best = [], []
    for agent, steps in enumerate(batch["steps"]):
        module = modules[learner.module_ids[agent]]
        now, later = (
            module.actor(torch.from_numpy(module.policy.layout([steps.observations[rows.ravel()]], agent))).view(
                *rows.shape, -1
            )
            for rows in (steps.before, steps.after)
        )
        taken.append(now.gather(2, torch.tensor(steps.actions * batch["acted"][agent]).long()[..., None])[..., 0])
        allowed = torch.tensor(steps.observations[steps.after][..., env.mask_columns]) > 0
        best.append(
            torch.where(allowed.any(-1), later.masked_fill(~allowed, -1e9).amax(-1), later[..., 0]).detach()
        )
    taken, best, rewards = (
        torch.stack(taken, -1),
        torch.stack(best, -1),
        torch.tensor(batch["rewards"]).permute(1, 2, 0),
    )
    traces = torch.tensor(np.where(np.stack([steps.valid for steps in batch["steps"]], -1), 0.5, 1))
    if mixer != "none":
        rewards, traces = rewards.mean(-1, keepdim=True), torch.full((*rewards.shape[:2], 1), 0.5)
        taken, best = (
            values.sum(-1, keepdim=True)
            if mixer == "vdn"
            else modules["mixer"](values.flatten(0, 1), torch.tensor(batch[state]).flatten(0, 1)).view(
                rewards.shape
            )
            for values, state in ((taken, "state"), (best, "next_state"))
        )
    best, targets = best.detach() * torch.tensor(~terminates(batch["outcomes"]))[..., None], []
    for time in reversed(range(len(best))):
        mixed = (1 - traces[time]) * best[time] + traces[time] * targets[-1] if targets else best[time]
        targets.append(
            rewards[time]
            + 0.97 * torch.where(torch.tensor(batch["outcomes"][time] != 0)[:, None], best[time], mixed)
        )
    by_agent = (taken - torch.stack(targets[::-1])).square().mean((0, 1)) / 2
    (by_agent.mean() if learner.config.ppo.share_weights else by_agent.sum()).backward()
    return [weights.grad for weights in modules.parameters()]


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("mixer", MIXERS)
def test_the_gradient_is_that_of_a_plain_loop(pqn, mixer, shared):
    algorithm = pqn(
        mixer, **BATTLE, recipe="paper", **{"ppo.share_weights": shared, "pqn.epochs": 1, "pqn.minibatches": 1}
    )
    figures(algorithm, 3)
    batch, learner = algorithm.connectors(algorithm.sample()), algorithm.learner
    expected = plain_gradients(learner, batch)
    for optimizer in learner.optimizers.values():
        optimizer.step = lambda lr: 0.0
    learner.update(batch)
    assert not batch["acted"].all()
    for weights, gradient in zip(learner.modules.parameters(), expected, strict=True):
        np.testing.assert_allclose(weights.grad, gradient, atol=1e-4 * gradient.abs().max())


def test_actions_are_epsilon_greedy_among_those_allowed(pqn):
    algorithm = pqn("vdn", **BATTLE, **{"pqn.epsilon": [[0, 1], [640, 0.2]]})
    figures(algorithm, 1)
    batch, module = algorithm.sample(), algorithm.learner.module_of(0)
    steps, acted = batch["steps"][0], batch["acted"][0]
    values = module.actor(torch.from_numpy(module.policy.layout([steps.observations], 0))).detach()
    masks = steps.observations[:, algorithm.description.mask_columns]
    is_best = np.where(masks, values, -np.inf).argmax(axis=1)[steps.before] == steps.actions
    expected = 0.6 / masks.sum(axis=1)[steps.before][acted] + 0.4 * is_best[acted]
    np.testing.assert_allclose(np.exp(batch["log_probs"][0][acted]), expected, rtol=1e-5)
    in_torch = EpsilonGreedy(9, 0.6).expected(values, torch.tensor(masks))[steps.before, steps.actions][acted]
    np.testing.assert_allclose(in_torch, expected, rtol=1e-5)


@pytest.mark.learning
@pytest.mark.parametrize(("mixer", "best"), [("vdn", 7), ("qmix", 8)])
def test_in_the_two_step_game_only_qmix_finds_the_best_return(pqn, mixer, best):
    """As in the paper, the team explores at random throughout, and its targets look one step ahead."""
    keys = {"pqn.epsilon": 1, "pqn.trace": 0, "pqn.epochs": 2, "pqn.minibatches": 4, "evaluation.episodes": 4}
    for seed in range(3):
        algorithm = pqn(mixer, env=f"{team_code.__file__}:TwoStep", scheme="none", seed=seed, **keys)
        figures(algorithm, 60)
        assert algorithm.evaluate()["figures"]["evaluation/greedy_return_mean"] == best


@pytest.mark.parametrize(
    "settings",
    [
        {"mixer": "none", "sharing": "mace"},
        {"mixer": "vdn", "ppo.recurrent": True, "recipe": "robust"} | BATTLE,
        {"mixer": "qmix", "env": "lbforaging:Foraging-5x5-2p-1f-v3", "ppo.share_weights": True},
    ],
    ids=str,
)
def test_it_resumes_exactly(pqn, settings):
    unbroken, resumed = pqn(**settings), pqn(**settings)
    figures(unbroken, 3)
    resumed.set_state(unpack(pack(unbroken.get_state())))
    np.testing.assert_equal(figures(resumed, 2), figures(unbroken, 2))
    assert_same_state(resumed.get_state(), unbroken.get_state())


def test_qmix_takes_all_the_observations_where_there_is_no_state(pqn):
    assert figures(pqn("qmix", env="odd_envs:Timer", env_config={"pay": 1}), 1)[0]["agent_0/q_loss"] > 0


def test_keys_of_one_learner_are_refused_under_the_other_unless_the_study_has_both():
    shape = {"env": SMALL["env"], "ppo.num_envs": 8}
    with pytest.raises(InputError, match=r"ppo\.lr: is a key of ppo, and the learner here is pqn\. Write pqn\.lr"):
        dry_run(shape | {"learner": "pqn", "ppo.lr": 0.1})
    with pytest.raises(InputError, match=r"pqn\.mixer: is a key of pqn"):
        dry_run(shape | {"pqn.mixer": "qmix"})
    both = dry_run(shape | {"ppo.lr": 0.1}, grid={"learner": ["ppo", "pqn"], "pqn.mixer": ["vdn", "qmix"]})
    assert [len(trial.points) for trial in both] == [2, 1, 1]
    config = build_config(shape | {"learner": "pqn"})
    assert config.copy(copy_frozen=False).training(lr=0.5).build_algo().trial.pqn.lr == 0.5
    with pytest.raises(InputError, match="clip_param"):
        config.training(clip_param=0.5).build_algo()
