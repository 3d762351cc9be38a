"""The Algorithm keeps RLlib's promises."""

import numpy as np
import pytest
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.connectors.connector_v2 import ConnectorV2

from cases import DATA, SMALL, assert_same_state, figures, train_once, value_targets
from rllib_novelty import InputError, build_config


def test_the_config_shows_the_values_in_use(build):
    config = build(seed=3, evaluation={"every": 1000, "episodes": 7}, **{"ppo.gae_lambda": 0.5}).config
    assert (config.lr, config.lambda_, config.clip_param, config.entropy_coeff, config.num_epochs) == (
        7e-4,
        0.5,
        0.2,
        0.05,
        3,
    )
    assert (config.train_batch_size_per_learner, config.minibatch_size, config.num_envs_per_env_runner) == (
        200,
        200,
        8,
    )
    assert (config.seed, config.evaluation_interval, config.evaluation_duration) == (
        3,
        5,
        7,
    )


def test_rllibs_methods_change_the_run_as_the_keys_do(build):
    config = build().config.copy(copy_frozen=False).debugging(seed=4).env_runners(num_envs_per_env_runner=5)
    changed = config.training(
        lr=0.01, lambda_=0.5, num_epochs=2, train_batch_size_per_learner=50, minibatch_size=25
    ).build_algo()
    keys = {"ppo.lr": 0.01, "ppo.gae_lambda": 0.5, "ppo.epochs": 2, "ppo.num_envs": 5, "ppo.rollout_length": 10}
    np.testing.assert_equal(figures(changed, 3), figures(build(seed=4, **keys, **{"ppo.minibatches": 2}), 3))
    assert (changed.config.rollout_fragment_length, changed.config.minibatch_size) == (10, 25)


class PerEpisode(RLlibCallback):
    def on_episode_end(self, **kwargs):
        pass


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda config: config.training(use_kl_loss=True), "use_kl_loss"),
        (lambda config: config.training(vf_clip_param=10), "vf_clip_param"),
        (lambda config: config.training(minibatch_size=60), "minibatch_size"),
        (lambda config: config.training(train_batch_size_per_learner=201), "train_batch_size_per_learner"),
        (lambda config: config.training(lr=-1), "ppo.lr"),
        (lambda config: config.learners(num_learners=2), "num_learners"),
        (lambda config: config.environment("CartPole-v1"), "env"),
        (lambda config: config.rl_module(model_config={"fcnet_hiddens": [8]}), "model_config"),
        (
            lambda config: config.env_runners(env_to_module_connector=lambda env, spaces, device: []),
            "env_to_module_connector",
        ),
        (lambda config: config.multi_agent(policies_to_train=["agent_0"]), "policies_to_train"),
        (lambda config: config.callbacks(PerEpisode), "PerEpisode.on_episode_end"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(change, name):
    with pytest.raises(InputError, match=f"^{name}:"):
        change(build_config(SMALL)).build_algo()


def test_save_to_path_and_from_checkpoint_go_on_exactly(build, tmp_path):
    unbroken = build(sharing="mace", seed=2, evaluation={"every": 400, "episodes": 2})
    figures(unbroken, 3)
    restored = Algorithm.from_checkpoint(unbroken.save_to_path(tmp_path / "saved"))
    np.testing.assert_equal(figures(restored, 3), figures(unbroken, 3))
    assert_same_state(restored.get_state(), unbroken.get_state())
    assert restored.iteration == 6 and type(restored.config.copy(copy_frozen=False).build_algo()) is type(unbroken)


def test_weights_are_copies_and_those_that_are_set_are_the_ones_that_act(build):
    one, other = build(seed=1), build(seed=2, **{"ppo.lr": 1e-30})
    weights = one.get_weights()
    one.train()
    assert (weights["agent_0"]["actor.flat"] != one.get_weights(["agent_0"])["agent_0"]["actor.flat"]).any()
    weights["agent_1"]["actor.flat"][-4 * 64 - 1] = 50  # the bias of the last action
    other.set_weights(weights)
    other.train()
    assert (other.last_batch["steps"][1].actions == 3).all()
    assert other.evaluate()["env_runners"]["episode_len_mean"] == 40


class AddCount(ConnectorV2):
    calls = 0

    def __call__(self, *, batch, **kwargs):
        self.calls += 1
        return batch | {"rewards": batch["rewards"] + self.calls}

    def get_state(self, *args, **kwargs):
        return {"calls": self.calls}

    def set_state(self, state):
        self.calls = int(state["calls"])


class Notes(RLlibCallback):
    def on_algorithm_init(self, *, algorithm, **kwargs):
        self.at_first = algorithm.config.seed, list(algorithm.get_weights())

    def on_sample_end(self, *, samples, metrics_logger, **kwargs):
        metrics_logger.log_value("sampled", samples["outcomes"].size, reduce="sum")

    def on_train_result(self, *, result, **kwargs):
        result["noted"] = result["figures"]["env_steps"], *self.at_first


@pytest.mark.parametrize("method", ["learners", "training"])
def test_a_users_callbacks_and_connectors_run_beside_ours(method):
    def built():
        config = build_config(SMALL | {"ppo.gamma": 0}).callbacks(Notes)
        return getattr(config, method)(learner_connector=lambda *spaces: [AddCount(), AddCount()]).build_algo()

    algorithm, resumed = built(), built()
    result = algorithm.train()
    assert result["noted"] == (200, 0, ["agent_0", "agent_1"]) and result["env_runners"]["sampled"] == 200
    resumed.set_state(algorithm.get_state())
    _, batch, team = train_once(resumed)
    np.testing.assert_allclose(value_targets(team), batch["bonus"] + 2 + 2, atol=1e-5)


def test_what_save_to_path_wrote_in_format_2_opens_and_goes_on():
    algorithm = Algorithm.from_checkpoint(str(DATA / "saved/format-2-ippo"))
    assert algorithm.trial.ppo.recurrent and algorithm.train()["figures"]["env_steps"] == 400


def test_what_save_to_path_wrote_in_format_4_takes_the_next_batch_that_its_release_did():
    row = Algorithm.from_checkpoint(str(DATA / "saved/format-4-ippo")).train()["figures"]
    found = [row["env_steps"], row["agent_0/lifelong"], row["agent_0/explained_variance"]]
    assert found == pytest.approx([400, 0.31009, -0.15293], 1e-3)  # the batch, its bonus, and the critic's values
