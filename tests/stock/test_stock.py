"""`add_novelty` on stock PPO."""

import sys

import numpy as np
import pytest
import torch
from gymnasium import spaces
from ray import cloudpickle
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.connectors.env_to_module import MeanStdFilter
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from cases import DATA
from rllib_novelty import InputError, add_novelty, read_curves, register_envs, report
from rllib_novelty.rllib.config import own_module
from rllib_novelty.stock.connectors import NOVELTY, AddBonuses

pytestmark = pytest.mark.usefixtures("local_ray")
COUNTS = {"lifelong": "count", "episodic": "inverse-count", "coef": 3}
cloudpickle.register_pickle_by_value(sys.modules[__name__])  # remote EnvRunners cannot import it


class Script(MultiAgentEnv):
    """Whatever the agents do: `a` terminates at step `leaves`, `c` joins at step 3, and step 7 is the last."""

    def __init__(self, config):
        super().__init__()
        self.possible_agents, self.leaves, self.episodes = ["a", "b", "c"], config.get("leaves", 5), 0
        self.observation_spaces = dict.fromkeys("abc", spaces.Box(0, 3, (1,), np.float32))
        self.action_spaces = dict.fromkeys(
            "abc", spaces.Box(-1, 1, (2,)) if config.get("box") else spaces.Discrete(2)
        )

    def reset(self, *, seed=None, options=None):
        self.time, self.agents, self.episodes = 0, ["a", "b"], self.episodes + 1
        return self.look(), {}

    def look(self):
        return {name: np.float32([(self.time * ord(name) // 2 + self.episodes) % 4]) for name in self.agents}

    def step(self, actions):
        self.time += 1
        self.agents = [name for name in self.agents if name != "a" or self.time <= self.leaves] + ["c"] * (
            self.time == 3
        )
        ends = self.time == 7
        terminated = {name: name == "a" and self.time == self.leaves for name in self.agents} | {
            "__all__": ends and self.episodes % 2 == 0
        }
        truncated = {"__all__": ends and not terminated["__all__"]}
        return (
            self.look(),
            dict.fromkeys(actions, 1.0),
            terminated,
            truncated,
            {name: {"success": ends} for name in self.agents},
        )


class OwnModule(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        self.layer = torch.nn.Linear(1, 5)

    def _forward(self, batch, **kwargs):
        return {"action_dist_inputs": self.layer(batch["obs"])[..., : 4 if self.action_space.shape else 2]}

    def compute_values(self, batch, embeddings=None):
        return self.layer(batch["obs"])[..., 4]


def stock(batch=10, runners=0, envs=1, **env_config):
    config = PPOConfig().environment(Script, env_config=env_config).debugging(seed=0)
    config.env_runners(num_env_runners=runners, num_envs_per_env_runner=envs)
    config.multi_agent(policies={"all"}, policy_mapping_fn=lambda *args, **kwargs: "all")
    config.rl_module(rl_module_spec=RLModuleSpec(OwnModule))
    return config.training(train_batch_size_per_learner=batch, minibatch_size=batch, num_epochs=1)


@pytest.fixture
def paid(monkeypatch):
    """For each batch, what each agent's real steps were paid in the rewards column, as (episode, step, reward)."""
    batches, call = [], AddBonuses.__call__

    def recording(self, *, batch, episodes, **kwargs):
        batch = call(self, batch=batch, episodes=episodes, **kwargs)
        batches.append({name: [] for name in "abc"})
        for (_, name, _), (rewards,) in batch["rewards"].items():
            batches[-1][name] += rewards[:-1].tolist()
            assert rewards[-1] == 0  # the step that PPO appends
        return batch

    monkeypatch.setattr(AddBonuses, "__call__", recording)
    return batches


@pytest.mark.parametrize(
    ("scheme", "sharing", "novelty", "length"),
    [
        *((scheme, "sum", COUNTS, 5) for scheme in ("none", "lifelong", "episodic", "additive")),
        *(("hybrid", sharing, COUNTS, length) for sharing in ("local", "sum") for length in (3, 5, 7, 16)),
        ("hybrid", "sum", COUNTS | {"window": 2}, 4),
        ("lifelong", "sum", {"lifelong": "rnd", "coef": 1}, 5),
    ],
    ids=str,
)
def test_the_same_trajectories_earn_the_same_rewards_on_both_paths(build, paid, scheme, sharing, novelty, length):
    """On a batch boundary an agent ends (length 5), one joins (3), or the episode ends (7)."""
    keys = {"scheme": scheme, "sharing": sharing, "novelty": novelty, "adapter": {"countable": True}}
    ours = build(
        env="test_stock:Script", recipe="paper", **keys, **{"ppo.num_envs": 1, "ppo.rollout_length": length}
    )
    theirs = add_novelty(stock(length), **keys)
    theirs.environment(disable_env_checking=True)  # which would play the script's first episode
    theirs = theirs.build_algo()
    logged = set()
    for _ in range(8):
        ours.train()
        result, batch = theirs.train(), ours.last_batch
        if (sampled := result["env_runners"]).get("num_episodes", 0) > 0:
            logged.add((sampled["episode_return_mean"], sampled["success_rate"]))
        for agent, name in enumerate("abc"):
            expected = batch["rewards"][agent][batch["acted"][agent]]
            np.testing.assert_allclose(
                paid[-1][name], expected, rtol=1e-3 if "rnd" in novelty.values() else 1e-6, atol=1e-5
            )
    assert logged == {(5 + 7 + 4, 1)}
    assert (result[NOVELTY]["b"]["bonus"] > 0) == (scheme != "none")
    theirs.stop()


def test_memory_follows_each_of_several_environments_across_batches(paid):
    """All copies play the same script, so together they earn a multiple of what one does."""
    totals = []
    for envs in (1, 3):
        config = stock(4 * envs, envs=envs).environment(disable_env_checking=True)
        algorithm = add_novelty(
            config, scheme="episodic", sharing="sum", novelty=COUNTS, adapter={"countable": True}
        ).build_algo()
        paid.clear()
        for _ in range(7):
            algorithm.train()
        totals.append(sorted(reward for batch in paid for reward in batch["b"]))
        algorithm.stop()
    assert len(totals[0]) == 28 and sorted(totals[0] * 3) == totals[1]


def counts(algorithm):
    return algorithm.learner_group.get_state()["learner"][NOVELTY]["lifelong"]["agent_1"]["counts"].sum()


def test_lifelong_state_is_shared_over_runners_and_survives_save_and_restore(tmp_path):
    def built(runners):
        return add_novelty(stock(20, runners), novelty=COUNTS, adapter={"countable": True}).build_algo()

    algorithm, restored = built(2), built(0)
    algorithm.train()
    algorithm.train()
    algorithm.save(str(tmp_path))
    algorithm.stop()
    assert counts(restored) == 0
    restored.restore(str(tmp_path))
    assert counts(restored) == 40
    restored.train()
    assert counts(restored) == 60
    restored.stop()


@pytest.mark.parametrize("episodic", ["distance", "e3b"])
def test_continuous_actions(episodic):
    algorithm = add_novelty(stock(30, box=True), sharing="sum", novelty={"episodic": episodic}).build_algo()
    figures = algorithm.train()[NOVELTY]["b"]
    assert figures["bonus"] > 0 and figures["encoder_loss"] > 0 and "encoder_accuracy" not in figures
    algorithm.stop()


@pytest.mark.parametrize(
    ("env", "agents", "figure"), [("grid/pass", 2, "lifelong"), ("smac-sim/3m", 3, "rnd_loss")]
)
def test_a_built_in_environment_brings_its_own_defaults_also_to_a_recurrent_module(env, agents, figure):
    register_envs()
    config = (
        PPOConfig()
        .environment(env)
        .env_runners(num_env_runners=0)
        .rl_module(model_config={"use_lstm": True, "fcnet_hiddens": [8], "lstm_cell_size": 8, "max_seq_len": 10})
    )
    config.multi_agent(policies={f"agent_{n}" for n in range(agents)}, policy_mapping_fn=own_module)
    config.training(train_batch_size_per_learner=100, minibatch_size=100, num_epochs=1)
    algorithm = add_novelty(config).build_algo()
    figures = algorithm.train()[NOVELTY]["agent_1"]
    assert figures[figure] > 0 and figures["bonus"] == pytest.approx(
        figures["novelty"] * (10 if agents == 2 else 1)
    )
    algorithm.stop()


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (lambda config: config, {"sharing": "mace"}, "mace is not supported"),
        (lambda config: config, {"novelty": {"lifelong": "count"}}, "counts cells"),
        (lambda config: config, {"novelty": {"coeff": 1}}, "Did you mean 'novelty.coef'"),
        (lambda config: config, {"adapter": {"success": "terminated"}}, "adapter.success is not supported"),
        (lambda config: config.learners(num_learners=2), {}, "num_learners above 1"),
        (lambda config: DQNConfig(), {}, "no PPOConfig"),
        (lambda config: PPOConfig().environment("CartPole-v1"), {}, "expected a multi-agent config"),
        (add_novelty, {}, "already has its bonuses"),
        (
            lambda config: config.env_runners(env_to_module_connector=lambda *_: MeanStdFilter(multi_agent=True)),
            {},
            "MeanStdFilter",
        ),
    ],
)
def test_what_cannot_be_served_is_refused(change, keys, message):
    with pytest.raises(InputError, match=message):
        add_novelty(change(stock()), **keys)


def test_success_is_read_from_the_common_info_too():
    class Common(Script):
        def step(self, actions):
            *rest, _ = super().step(actions)
            return *rest, {"__common__": {"success": True}} if self.episodes % 2 == 0 else {}

    algorithm = add_novelty(stock(batch=28).environment(Common), scheme="none").build_algo()
    assert algorithm.train()["env_runners"]["success_rate"] == 0.5


@pytest.mark.parametrize("scheme", ["icm", "noveld", "ngu"])
def test_the_baselines_pay_with_continuous_actions(scheme):
    algorithm = add_novelty(stock(box=True), scheme=scheme, sharing="sum").build_algo()
    assert algorithm.train()[NOVELTY]["b"]["bonus"] > 0


def test_a_run_leaves_a_folder_that_joins_a_report(tmp_path):
    """Each episode of 7 steps is a success, and pays its three agents 5 + 7 + 4."""
    config = add_novelty(
        stock(batch=14), novelty=COUNTS, adapter={"countable": True}, out=tmp_path, env_name="script"
    )
    algorithm = config.build_algo()
    for _ in range(3):
        algorithm.train()
    algorithm.stop()
    curves = read_curves(tmp_path)
    assert curves[["env", "env_steps", "episodes", "success_rate"]].values.tolist() == [
        ["script", steps, 2, 1] for steps in (14, 28, 42)
    ]
    np.testing.assert_allclose(curves["return_mean"], 16 / 3, 1e-5)
    assert (curves["agent_1/bonus"] > 0).all() and "script" in report(tmp_path).read_text()


def test_runs_with_rllibs_default_seed_are_different_seeds(tmp_path):
    for _ in range(2):
        config = stock().debugging(seed=None)
        algorithm = add_novelty(config, scheme="none", out=tmp_path).build_algo()
        algorithm.train()
        algorithm.stop()
    assert read_curves(tmp_path)["seed"].nunique() == 2


def test_by_default_all_the_bonus_to_come_is_worth_no_more_than_the_range_of_the_rewards():
    """The script pays 1 a step and 0 after a termination, and stock PPO's gamma is 0.99."""
    counts = {"lifelong": "count", "episodic": "inverse-count"}
    limited, given = (
        add_novelty(stock(28), novelty=counts | novelty, adapter={"countable": True})
        .build_algo()
        .train()[NOVELTY]["b"]["bonus"]
        for novelty in ({}, {"coef": 1})
    )
    assert 0 < limited < 0.02 < given


def test_what_save_to_path_wrote_in_format_2_opens_and_goes_on():
    register_envs()
    algorithm = Algorithm.from_checkpoint(str(DATA / "saved/format-2-stock"))
    assert counts(algorithm) == 20
    algorithm.train()
    assert counts(algorithm) == 40
