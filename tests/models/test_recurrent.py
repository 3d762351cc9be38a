import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cases import figures, train_once, without_fast
from novelty_envs.batched import SUCCESS, TERMINATED, BatchedEnv, Description
from rllib_novelty.algorithms.config import Common
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.fast import table as actors
from rllib_novelty.models.actor_critic import head_of
from rllib_novelty.models.inputs import Inputs
from rllib_novelty.models.mlp import Mlp
from rllib_novelty.models.recurrent import MEMORIES


def network(rng, hidden=16, layer_norm=True, memory="gru"):
    kind = MEMORIES[memory]
    body = Mlp(3, hidden, kind.projected_size(hidden), head_gain=1, layer_norm=True, rng=rng)
    built = kind(body, hidden, 4, 1, layer_norm, rng)
    for weights in built.parameters():
        weights.data += torch.tensor(rng.normal(0, 0.1, weights.shape), dtype=torch.float32)
    return built


def test_a_step_is_torchs_gru_cell():
    built, cell = network(np.random.default_rng(0)), torch.nn.GRUCell(5, 16)
    cell.weight_hh, cell.bias_hh = built.loop.weight, built.loop.bias
    inputs, state = torch.randn(7, 5), torch.randn(7, 16)
    torch.testing.assert_close(built.step(inputs @ cell.weight_ih.T + cell.bias_ih, state), cell(inputs, state))


def test_a_minimal_grus_state_is_its_candidates_each_weighed_by_the_later_gates():
    rng, hidden = np.random.default_rng(0), 8
    built, projected = network(rng, hidden, memory="mingru"), rng.standard_normal((5, 1, 12), np.float32)
    candidates, highway, logits = np.split(projected[:, 0], 3, axis=1)
    gates = 1 / (1 + np.exp(-logits - np.array([2, 0, -2, -4])))
    expected = sum(gates[time] * candidates[time] * np.prod(1 - gates[time + 1 :], axis=0) for time in range(1, 5))
    first = torch.tensor([[False], [True], [False], [False], [False]])
    states = built.unroll(torch.from_numpy(projected), first, torch.ones(1, hidden))
    np.testing.assert_allclose(states[-1, 0], [*expected, *highway[-1]], rtol=1e-5)


@pytest.mark.parametrize("memory", MEMORIES)
@settings(max_examples=30)
@given(
    seed=st.integers(0, 10**6),
    length=st.integers(1, 20),
    num_envs=st.sampled_from([1, 5, 32, 70]),
    hidden=st.sampled_from([7, 64, 80]),
    layer_norm=st.booleans(),
)
def test_the_compiled_recurrence_equals_torch(memory, seed, length, num_envs, hidden, layer_norm):
    rng = np.random.default_rng(seed)
    built, rows, results = network(rng, hidden, layer_norm, memory), rng.random((6, 3), np.float32), []
    shape = 2, length, num_envs
    inputs = Inputs(rows, rng.integers(6, size=shape, dtype=np.int32), rng.random(shape) < 0.2)
    start, gradient = rng.random((2, num_envs, hidden), np.float32), rng.standard_normal((*shape, 4), np.float32)
    for switched_off in ("nothing", "all"):
        built.zero_grad()
        with without_fast(switched_off):
            outputs, _ = inputs.run(built, start)
        outputs.backward(torch.from_numpy(gradient))
        results.append([outputs.detach().numpy(), *(weights.grad.numpy() for weights in built.parameters())])
    for fast, plain in zip(*results, strict=True):
        np.testing.assert_allclose(fast, plain, atol=1e-4 * max(1, np.abs(plain).max()))


@pytest.mark.parametrize("memory", MEMORIES)
def test_state_is_carried_across_batches_and_reset_with_the_episode(build, monkeypatch, memory):
    """With the weights held still, sampler and learner must both give what whole episodes give from zeros."""
    algorithm, drawn_from, draw = (
        build(**{"ppo.recurrent": True, "model.memory": memory, "ppo": {"lr": 1e-30, "gamma": 1, "gae_lambda": 0}}),
        [],
        actors.draw,
    )
    module = algorithm.get_module("agent_1")
    head_of(module.networks.actor)[0].mul_(100)
    monkeypatch.setattr(
        actors, "draw", lambda table, *rest: (drawn_from.append(table[1, 2].copy()), draw(table, *rest))
    )
    episode = []
    for _ in range(4):
        drawn_from.clear()
        _, batch, team = train_once(algorithm)
        steps, estimate, log_p = batch["steps"][1], team[1].estimates["critic"], batch["log_probs"][1]
        values_after = estimate.targets - batch["rewards"][1]
        for time in range(25):
            episode = [*([] if steps.first[time, 2] else episode), steps.observations[steps.before[time, 2]]]
            whole = {
                "obs": torch.tensor(np.array([[*episode, steps.observations[steps.after[time, 2]]]])),
                "state_in": {name: state[None] for name, state in module.get_initial_state().items()},
            }
            with torch.no_grad():
                p = module.forward_train(whole)["action_dist_inputs"][0, -2].softmax(0).numpy()
                expected = module.compute_values(whole)[0, -2:]
            np.testing.assert_allclose([estimate.values[time, 2], values_after[time, 2]], expected, atol=1e-3)
            np.testing.assert_allclose(drawn_from[time], p, atol=1e-3)
            assert np.exp(log_p[time, 2]) == pytest.approx(p[steps.actions[time, 2]], abs=1e-3)


@pytest.mark.parametrize("memory", MEMORIES)
@pytest.mark.parametrize(
    "keys", [{}, {"ppo.share_weights": True, "ppo.critic": "central", "ppo.team_critic": True}]
)
def test_each_chunk_starts_from_the_state_that_its_network_had_there(build, memory, keys):
    """With the weights held still, the chunks' losses are those of the whole rollouts."""
    still = keys | {"ppo.recurrent": True, "model.memory": memory, "ppo.lr": 1e-30}
    rows = []
    for chunk_length in (None, 5):
        algorithm = build(**still, **{"ppo.chunk_length": chunk_length})
        head_of(algorithm.learner.module_of(0).actor)[0].mul_(100)
        rows.append(figures(algorithm, 2)[-1])
        assert algorithm.last_batch["chunk_states"].shape[2] == (5 if chunk_length else 1)
        assert abs(rows[-1]["agent_0/kl"]) < 1e-6
    for name in ("agent_0/value_loss", "agent_0/entropy", "agent_1/value_loss"):
        assert rows[1][name] == pytest.approx(rows[0][name], rel=1e-4)
    assert rows[1]["agent_0/grad_norm"] != pytest.approx(rows[0]["agent_0/grad_norm"], rel=1e-4)


@pytest.mark.parametrize(("rollout", "steps"), [(300, 50), (128, 64), (64, 64), (127, 127), (20, 20)])
def test_a_chunk_is_the_shortest_that_divides_the_rollout_and_is_long_enough(rollout, steps):
    assert Common(recurrent=True, rollout_length=rollout, chunk_length=50).chunk_steps == steps


class Recall(BatchedEnv):
    """A coin is shown on the first step, and has to be named 30 steps later.

    A wrong answer ends the episode too.
    """

    LENGTH = 31

    def __init__(self, num_envs=1):
        self.observations = np.zeros((1, num_envs, 2), np.float32)
        self.rewards, self.outcomes = np.zeros((1, num_envs), np.float32), np.zeros(num_envs, np.int8)
        self.milestones_reached, self.rng = np.zeros(num_envs, np.int32), np.random.default_rng(0)
        self.endings = self.outcomes[None]
        self.reset(None)

    def describe(self):
        ones = np.ones(2, np.float32)
        return Description(1, 2, self.LENGTH, -ones, ones, ones, 0 * ones, ())

    def batched(self, seeds):
        return Recall(len(seeds))

    def reset(self, which):
        self.time, self.coins = 0, self.rng.integers(2, size=len(self.outcomes))
        self.observations[0, :, 0], self.observations[0, :, 1] = 2 * self.coins - 1, 0

    def step(self, actions):
        self.time += 1
        self.observations[:] = 0, self.time == self.LENGTH - 1
        self.rewards[0] = (self.time == self.LENGTH) & (actions[0] == self.coins)
        self.outcomes[:] = (self.time == self.LENGTH) * np.where(self.rewards[0], SUCCESS, TERMINATED)
        return np.count_nonzero(self.outcomes)


@pytest.mark.learning
@pytest.mark.parametrize(("recipe", "memory"), [("paper", "gru"), *(("robust", own) for own in (*MEMORIES, None))])
def test_a_cue_from_30_steps_back_is_learned_with_each_memory_and_not_without(build, monkeypatch, recipe, memory):
    """It must still be known over the last 40 of 100 iterations, long after it was first learned."""
    monkeypatch.setattr(TrialConfig, "task", lambda self: Recall())
    keys = {"ppo.recurrent": True, "model.memory": memory} if memory else {}
    algorithm = build(recipe=recipe, scheme="none", **{"ppo.num_envs": 32, "ppo.rollout_length": 100}, **keys)
    rate = np.mean([row["success_rate"] for row in figures(algorithm, 100)[60:]])
    assert rate > 0.9 if memory else 0.45 < rate < 0.55
