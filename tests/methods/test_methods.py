"""The published methods: each one's bonus or loss against an answer worked out by hand."""

import math
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from cases import ROOT, assert_same_state, figures, walk
from rllib_novelty import EstimatorSetup, InputError, LearnerSetup, TeamMinibatch, dry_run
from rllib_novelty.methods import cds, eoi, laies, maven, simhash
from rllib_novelty.planning.experiment import Experiment
from rllib_novelty.runs.checkpoint import pack, unpack

BATTLE = {"env": "smac-sim/3m", "env_config.reward": "shaped", "model.hidden": 16}
REPLAY = {"replay.batch_episodes": 4, "replay.episodes_per_update": 4}


def setup_of(size, **others):
    given = {"num_actions": 3, "continuous": False, "window": None, "normalise_rnd": False, "keys_of": None}
    return EstimatorSetup(size=size, scale=np.copy, rng=lambda *n: np.random.default_rng([0, *n]), **given | others)


def linear(weights, bias=0.0):
    layer = nn.Linear(len(weights[0]), len(weights))
    layer.weight.data[:], layer.bias.data[:] = torch.tensor(weights), torch.tensor(bias)
    return layer


def test_simhash_counts_directions_and_keeps_its_counts():
    """A hash by planes through 0 cannot tell (1, 0) from (2, 0), and always tells it from (-1, 0)."""
    estimator, seen = simhash.SimHash(setup_of(2)), np.array([[1, 0], [2, 0], [-1, 0], [0, 1]])
    np.testing.assert_allclose(estimator.score(walk([3, 0, 1, 2, 0], seen)).ravel() ** -2, [3, 3, 1, 3], rtol=1e-6)
    later = walk([0, 3, 2, 1, 1], seen)
    later.valid[3] = False
    np.testing.assert_allclose(estimator.score(later).ravel(), [1, 2**-0.5, 4**-0.5, 0], rtol=1e-6)


def test_simhash_takes_eight_bytes_for_a_code_and_takes_up_counts_that_were_stored_in_sixteen():
    estimator, seen = simhash.SimHash(setup_of(2)), np.array([[1, 0], [-1, 0]])
    estimator.score(walk([0, 0, 1], seen))
    assert sum(array.nbytes for array in estimator.get_state().values()) == 2 * 8
    estimator.set_state({name: array.astype(np.int64) for name, array in estimator.get_state().items()})
    np.testing.assert_allclose(estimator.score(walk([0, 0, 1, 1], seen)).ravel() ** -2, [2, 3, 3], rtol=1e-6)


def test_eoi_pays_the_chance_of_the_true_agent_and_its_loss_has_the_entropy():
    bonus = eoi.Eoi(setup_of(1, num_agents=2, config={"sharpness": 0.2}))
    bonus.classifier = linear([[math.log(3)], [0.0]])  # it gives the first agent 1/2 at 0, and 3/4 at 1
    team = SimpleNamespace(steps=[walk([0, 1, 0]), walk([0, 1, 0])])
    np.testing.assert_allclose(bonus.score(team)[..., 0], [[3 / 4, 1 / 2], [1 / 4, 1 / 2]], rtol=1e-6)
    entropy = -(0.75 * math.log(0.75) + 0.25 * math.log(0.25))
    loss = bonus.loss(torch.ones(2, 1), torch.tensor([0, 1])).item()
    assert loss == pytest.approx(-(math.log(0.75) + math.log(0.25)) / 2 + 0.2 * entropy)


def test_eoi_learns_to_pay_most_where_an_agent_is_alone():
    bonus = eoi.Eoi(setup_of(3, num_agents=2, config={"sharpness": 0.0}))
    team = SimpleNamespace(steps=[walk([0, 0, 1], np.eye(3)), walk([0, 2, 1], np.eye(3))])
    for _ in range(4):
        bonus.learn(team)
    np.testing.assert_allclose(bonus.score(team)[..., 0], [[1, 0.5], [1, 0.5]], atol=0.06)


def test_the_improved_eoi_has_one_agent_follow_its_intrinsic_values_in_some_steps_of_some_episodes():
    """The first agent's values are (0, 2, 1), and the second's (0, 2, 3). The first may not take action 1."""
    torch.manual_seed(0)
    explorer = eoi.Explorer(LearnerSetup(2, 3, 1, 2, 0, 0, {"episode_ratio": 0.4, "explore_ratio": 0.5}))
    explorer.network = linear([[0.0, 0, 0], [0, 2, 2], [0, 1, 3]])
    masks = torch.tensor([[True, False, True], [True] * 3])[:, None].expand(2, 2000, 3)
    given = {"observations": torch.zeros(2, 2000, 1), "actions": torch.zeros(2, 2000, dtype=torch.int32)}
    given |= {"masks": masks, "saved": {}}

    def episode():
        moments = [SimpleNamespace(time=torch.full([2000], time), **given) for time in range(20)]
        return np.stack([explorer.choose(moment) for moment in moments])  # [time, agent, env]

    first, second = episode(), episode()
    assert set(first.ravel()) == {0, 2} and (first != 0).sum(axis=1).max() == 1
    explores, explores_next = first.any(axis=(0, 1)), second.any(axis=(0, 1))
    assert explores.mean() == pytest.approx(0.4, abs=0.04)
    assert explores_next[explores].mean() == pytest.approx(0.4, abs=0.06)
    np.testing.assert_allclose((first[..., explores] != 0).mean(axis=(0, 2)), [0.25, 0.25], atol=0.02)


def test_ppo_takes_an_action_that_the_improved_eoi_replaced_to_have_had_chance_1(build):
    """At each step one agent of two follows Q, to action 3. An untrained policy draws that in one step of five."""
    always = {"estimator_config": {"episode_ratio": 1, "explore_ratio": 1}, "ppo.num_envs": 32}
    algorithm = build(env="rware:rware-tiny-2ag-v2", recipe="improved-eoi", **always)
    algorithm.learner.behaviour.network[-1].bias.data[3] = 100
    algorithm.set_state(algorithm.get_state())
    batch = algorithm.sample()
    is_replaced = batch["log_probs"] == 0
    assert (np.stack([steps.actions for steps in batch["steps"]])[is_replaced] == 3).all()
    assert is_replaced.mean() == pytest.approx(1 / 2 * 4 / 5, abs=0.03)
    np.testing.assert_allclose(batch["log_probs"][~is_replaced], -math.log(5), atol=0.1)


def test_the_improved_eois_loss_is_the_classifiers_and_the_intrinsic_values_error():
    """The second agent goes from 2 to 1 by action 0. Its values are x + 1 and 3x, and its bonus there is 1/4."""
    learner = SimpleNamespace(setup=LearnerSetup(2, 2, 1, 2, 0, 0, {"sharpness": 0}), log=lambda *logged: None)
    learner.classifier, learner.behaviour = linear([[math.log(3)], [0.0]]), eoi.Explorer(learner.setup)
    learner.behaviour.network = linear([[1.0, 0, 1], [3, 0, 0]])
    step = SimpleNamespace(
        acted=torch.tensor([False, True]).view(2, 1, 1),
        observations=torch.full((2, 1, 1, 1), 2.0),
        next_observations=torch.ones(2, 1, 1, 1),
        actions=torch.zeros(2, 1, 1, dtype=torch.int64),
    )
    loss, error = eoi.ImprovedEoi.extra_loss(learner, step), 3 - (0.25 + 0.92 * 3)
    assert loss.item() == pytest.approx(-math.log(0.25) + error**2)
    loss.backward()  # the target is held fixed
    np.testing.assert_allclose(learner.behaviour.network.bias.grad, [2 * error, 0], atol=1e-5)
    np.testing.assert_allclose(learner.classifier.bias.grad, [0.75, -0.75], atol=1e-5)


def lazy_team(actions, masks, acted):
    """One environment. The state has one number for the team, and one that the first agent's last action lowers."""
    steps = [walk(range(len(own) + 1), actions=own) for own in actions]
    state = np.zeros((len(actions[0]), 1, 2), np.float32)
    next_state = state + np.stack([np.ones(state.shape[:2]), -1.0 * (steps[0].actions == 2)], axis=-1)
    given = {"masks": np.array(masks, bool)[:, :, None], "acted": np.array(acted, bool)[..., None]}
    return SimpleNamespace(steps=steps, state=state, next_state=next_state, ended=state[..., 0] > 0, **given)


def laies_for(largest_effect, team_weight=0):
    options = {"largest_effect": largest_effect, "team_weight": team_weight}
    return laies.Laies(setup_of(1, num_agents=2, state_size=2, external_state=(1,), config=options))


def test_laies_pays_the_team_for_how_far_each_action_lies_from_the_mean_of_the_allowed_ones():
    bonus = laies_for(3.0)
    bonus.model = nn.Sequential(
        linear([[0, 0, 0, 0, -3.0, 0, 1, 0]]), linear([[1.0]])
    )  # the state, then the one-hots
    everything, two = [1, 1, 1], [1, 1, 0]
    masks = [[everything, everything, two, everything], [two, two, two, [0, 0, 0]]]
    team = lazy_team([[2, 0, 0, 1], [0, 1, 0, 0]], masks, [[1] * 4, [1, 1, 1, 0]])
    first, second = np.array([min((-3 + 1) ** 2, 3), 1, 0, 1]), np.array([0.25, 0.25, 0.25, 0])
    np.testing.assert_allclose(bonus.score(team)[..., 0], [first + second] * 2, rtol=1e-6)


def test_laies_adds_the_joint_effect_against_allowed_joint_actions():
    """Each agent's only allowed action is 0, and it is recorded to have taken another."""
    bonus = laies_for(0.0, team_weight=50)
    bonus.model = nn.Sequential(linear([[0, 0, 0, 0.1, 1.0, 0, 0.2, 0]]), linear([[1.0]]))
    team = lazy_team([[0, 1, 1, 2], [0, 0, 1, 0]], np.tile([1, 0, 0], (2, 4, 1)), np.ones((2, 4)))
    np.testing.assert_allclose(bonus.score(team)[0, :, 0], 0.5 * np.array([0, 0.1**2, 0.3**2, 0.1]), atol=1e-6)


def test_laies_equals_its_formula_on_the_whole_model():
    bonus, rng = laies_for(10.0), np.random.default_rng(0)
    team = lazy_team(rng.integers(3, size=(2, 9)), np.ones((2, 9, 3)), np.ones((2, 9)))
    team.state = rng.normal(size=team.state.shape)
    states, actions, expected = bonus.scaled(team.state), bonus.actions(team), 0
    for agent in range(2):
        others = [torch.where(torch.arange(2)[:, None] == agent, other, actions) for other in torch.eye(3)]
        mean = sum(bonus.predict(states, other) for other in others) / 3
        expected += (bonus.predict(states, actions) - mean).square().sum(dim=1).detach()
    np.testing.assert_allclose(bonus.score(team)[0, :, 0], expected, rtol=1e-3)


def test_laies_learns_that_only_the_agent_who_moves_the_external_state_is_not_lazy():
    bonus, actions = laies_for(10.0), np.random.default_rng(0).integers(3, size=(2, 60))
    team = lazy_team(actions, np.ones((2, 60, 3)), np.ones((2, 60)))
    for _ in range(6):
        bonus.learn(team)
    np.testing.assert_allclose(bonus.score(team)[0, :, 0], np.where(actions[0] == 2, 4 / 9, 1 / 9), atol=0.04)


def minibatch_of(agents, steps, **given):
    """Of one episode, with two actions. What is not given is zeros."""
    of_agents = dict.fromkeys(("observations", "next_observations", "memory"), torch.zeros(agents, steps, 1, 1))
    of_team = dict.fromkeys(("state", "next_state", "latents"), torch.zeros(steps, 1, 1))
    valid, acted = torch.ones(steps, 1, dtype=bool), torch.ones(agents, steps, 1, dtype=bool)
    rest = {"masks": torch.ones(agents, steps, 1, 2, dtype=bool), "actions": acted * 0, "rewards": acted * 0.0}
    fields = of_agents | of_team | rest | {"valid": valid, "first": valid, "acted": acted} | given
    return TeamMinibatch({}, {}, {}, "cpu").replace(**fields)


def bare(kind, setup, **attributes):
    """A learner with only what its own methods read."""
    learner = kind.__new__(kind)
    vars(learner).update(setup=setup, behaviour=kind.behaviour_class(setup), log=lambda *_: None, **attributes)
    return learner


def test_the_bonus_and_the_penalty_of_cds():
    """The private heads give the agents the policies (3/4, 1/4) and (1/4, 3/4), whose mean is a half."""
    options = {"beta": 0.1, "beta1": 2.0, "beta2": 0.5, "l1_weight": 0.1}
    setup = LearnerSetup(2, 2, 1, 1, memory_size=1, latent_size=0, config=options)
    predictors = {"with_identity": linear([[0, 0, 0, 0, 1.0, 0]]), "without_identity": linear([[0.0] * 4], 3.0)}
    learner = bare(cds.Cds, setup, **predictors)
    learner.behaviour.heads = nn.ModuleList([linear([[math.log(3)], [0]]), linear([[0], [math.log(3)]])])
    memory, reached = torch.ones(2, 1, 1, 1), torch.ones(2, 1, 1, 1)
    outputs = learner.behaviour.values(torch.full((2, 1, 1, 2), 5.0), memory)
    minibatch = minibatch_of(2, 1, outputs=outputs, memory=memory, next_observations=reached)

    divergence = 0.9 * math.log(0.9 / 0.5) + 0.1 * math.log(0.1 / 0.5)  # at a beta1 of 2, 3 to 1 becomes 9 to 1
    expected = [0.1 * (4 - 2 * error_of_q + 0.5 * divergence) for error_of_q in (0, 1)]
    np.testing.assert_allclose(learner.extra_rewards(minibatch).detach().ravel(), expected, rtol=1e-5)
    assert learner.extra_loss(minibatch).item() == pytest.approx(0.1 * math.log(3) / 2 + 0.5 + 4)


def maven_setup(bandit, agents=1):
    options = {"mi_weight": 0.5, "bandit": bandit, "discriminator": "gru", "hypernetwork": True}
    return LearnerSetup(agents, 2, 1, 1, memory_size=3, latent_size=2, config=options)


def test_mavens_last_layer_is_made_from_the_latent_and_the_agents_index():
    bandit, memory = maven.Bandit(maven_setup("policy", agents=2)), torch.randn(2, 4, 5, 3)
    latents = torch.eye(2)[[0, 1, 1, 0, 1]].expand(4, 5, 2)
    values = bandit.values(torch.ones(2, 4, 5, 2), memory, latents)
    for agent, time, column in np.ndindex(2, 4, 5):
        layer = bandit.hypernetwork(torch.cat([latents[time, column], torch.eye(2)[agent]])).view(2, 3)
        torch.testing.assert_close(values[agent, time, column], layer @ memory[agent, time, column])


@pytest.mark.parametrize(("bandit", "error"), [("returns", 3**2), ("policy", (3 - 0.001) * math.log(2))])
def test_the_loss_of_maven_and_that_it_reaches_the_agents_values(bandit, error):
    setup = maven_setup(bandit)

    def discriminator(trajectories, valid):
        """The logarithm of the policy at the first step."""
        return trajectories[0, :, 1:].log()

    outputs = torch.tensor([math.log(3), 0]).repeat(1, 3, 1, 1).requires_grad_()
    given = {"latents": torch.tensor([0.0, 1]).repeat(3, 1, 1), "valid": torch.tensor([[True], [True], [False]])}
    minibatch = minibatch_of(1, 3, outputs=outputs, rewards=torch.tensor([[[1.0], [2], [50]]]), **given)
    loss = bare(maven.Maven, setup, discriminator=discriminator).extra_loss(minibatch)
    assert loss.item() == pytest.approx(0.5 * math.log(4) + error)
    loss.backward()
    np.testing.assert_allclose(outputs.grad[0, 0, 0], [0.5 * 0.75, -0.5 * 0.75], rtol=1e-5)


def test_mavens_discriminator_ignores_padding_and_its_bandit_follows_the_returns():
    discriminator, steps = maven.Discriminator(1, 2, "gru"), torch.arange(4.0).view(4, 1, 1)
    valid = torch.tensor([[True], [True], [False], [False]])
    assert torch.allclose(discriminator(steps, valid), discriminator(steps[:2], valid[:2]), atol=1e-6)

    bandit, rng = maven.Bandit(maven_setup("returns")), np.random.default_rng(0)
    bandit.network[-1].bias.data[1] = math.log(3) / maven.RETURN_SCALE
    with torch.no_grad():
        assert bandit.latent(torch.zeros(1, 1), rng).tolist() == [0, 1]
        bandit.env_steps = 0
        drawn = np.mean([bandit.latent(torch.zeros(1, 1), rng)[1] for _ in range(2000)])
    assert drawn == pytest.approx(0.9 * 0.75 + 0.05, abs=0.03)


@pytest.mark.parametrize(
    ("name", "key", "others"),
    [
        ("eoi.py:Eoi", "novelty.team", {"recipe": "eoi"}),
        ("eoi.py:ImprovedEoi", "learner", {"recipe": "improved-eoi"}),
        ("laies.py:Laies", "novelty.team", {"recipe": "laies"}),
        ("cds.py:Cds", "learner", {"recipe": "cds"} | REPLAY),
        ("maven.py:Maven", "learner", {"recipe": "maven"} | REPLAY),
        ("simhash.py:SimHash", "novelty.lifelong", {"scheme": "lifelong", "novelty.lifelong": "simhash"}),
    ],
)
def test_a_copy_of_its_file_is_the_same_method_and_it_resumes_exactly(build, tmp_path, name, key, others):
    file, kind = name.split(":")
    copy = shutil.copy(ROOT / "rllib_novelty/methods" / file, tmp_path / "mine.py")
    ours = build(**BATTLE | others)
    theirs = build(**BATTLE | others | {key: f"{copy}:{kind}"})
    assert not ours.trial.runs_user_code
    np.testing.assert_equal(figures(theirs, 2), figures(ours, 2))
    resumed = build(**BATTLE | others)
    resumed.set_state(unpack(pack(ours.get_state())))
    np.testing.assert_equal(figures(resumed, 1), figures(ours, 1))
    assert_same_state(resumed.get_state(), ours.get_state())


@pytest.mark.parametrize(
    ("env", "size"),
    [
        ("smac-sim/2s3z", 5 * 6),
        ("smax/3m", 3 * 10),
        ("Foraging-8x8-2p-3f-v3", 9),
        ("grid/pass", 1),
        ("mpe/simple_spread", 0),
    ],
)
def test_the_external_state_is_what_the_teams_own_moves_leave_as_it_is(build, env, size):
    """In one step from the start, nobody is in reach of an enemy, of a food or of a switch."""
    algorithm = build(env=env, recipe="laies", **{"ppo.rollout_length": 1, "ppo.num_envs": 1, "seed": 1})
    external = list(algorithm.description.external_state)
    assert len(external) == size
    if size:
        again = build(env=env, recipe="laies", **{"ppo.rollout_length": 1, "ppo.num_envs": 1, "seed": 1})
        ends = [
            own.runners._local._sampler.sample(
                np.full((1, own.description.num_agents, 1), number), with_state=True
            )["next_state"][0, 0]
            for own, number in ((algorithm, 0.4), (again, 0.99))
        ]
        assert (ends[0] != ends[1]).any() and (ends[0] == ends[1])[external].all()


def test_an_option_that_a_method_lacks_is_named():
    experiment = Experiment(BATTLE | {"recipe": "cds", "estimator_config": {"beta": 1, "betta": 1}})
    assert experiment.warnings(experiment.configs()) == [
        "estimator_config.betta has no effect here: only code of your own reads it"
    ]


def test_baselines_has_every_method_and_leaves_out_those_that_a_task_cannot_take(caplog):
    tasks = {"Boats": {"env": "mpe/simple_spread", "env_config.continuous_actions": True}}
    study = {"extends": "baselines", "tasks": tasks, "variants": {"Mine": {"scheme": "episodic"}}}
    trials = dry_run(study, tasks=["Boats", "Simulated 3m"], grid={"seed": [0]})
    variants = {
        task: [own.points[0].variant for own in trials if own.points[0].task == task]
        for task in ("Boats", "Simulated 3m")
    }
    assert variants["Boats"] == ["Robust", "No bonus", "SimHash", "LAIES", "IPPO", "MAPPO", "HAPPO", "Mine"]
    assert set(variants["Simulated 3m"]) - set(variants["Boats"]) == {"EOI", "VDN", "QMIX", "QPLEX", "CDS", "MAVEN"}
    assert "MAVEN is left out of Boats: learner: maven takes only Discrete actions" in caplog.text
    with pytest.raises(InputError, match="takes only Discrete actions"):
        dry_run({"tasks": tasks, "variants": {"QMIX": {"learner": "replay"}}})
