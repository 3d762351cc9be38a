"""Team bonuses, extra losses and a game, as users would write them."""

import numpy as np
import torch
from gymnasium.spaces import Discrete, Tuple
from gymnasium.vector import AutoresetMode, VectorEnv


class Numbered:
    """Pays agent i the number i + 1, and counts its batches."""

    def __init__(self, setup):
        self.batches, self.fault = 0, setup.config.get("fault")

    def score(self, team):
        if self.fault == "raises":
            raise ZeroDivisionError("on purpose")
        if self.fault == "writes":
            team.rewards[:] = 1
        scores = np.arange(1.0, len(team.steps) + 1)[:, None, None] * np.ones(team.rewards.shape)
        return {"shape": scores[0], "nan": scores * np.nan}.get(self.fault, scores)

    def learn(self, team):
        self.batches += 1
        return {"batches": np.nan if self.fault == "loss" else self.batches, "agent": range(len(team.steps))}

    def get_state(self):
        return {"batches": self.batches}

    def set_state(self, saved):
        self.batches = int(saved["batches"])


class Watcher(Numbered):
    """Logs how far what it is told lies from what really happened."""

    def learn(self, team):
        errors = []
        for agent, steps in enumerate(team.steps):
            chances = team.policy(agent, steps.observations[steps.before])
            taken = np.take_along_axis(chances, steps.actions[..., None], axis=-1)[..., 0]
            errors.append(np.abs(taken - np.exp(team.log_probs[agent]))[team.acted[agent]].max())
        follows = (team.state[1:] == team.next_state[:-1]).all(axis=-1)
        return {"policy_error": errors, "breaks": np.sum(~follows & ~team.ended[:-1]), "restarts": np.sum(~follows)}


class Forgetful(Numbered):
    def score(self, team):
        return super().score(team) * self.batches

    def set_state(self, saved):
        pass


def minus_entropy(minibatch):
    return 0.5 * (minibatch.logits.softmax(dim=-1) * minibatch.logits.log_softmax(dim=-1)).sum(dim=-1).mean()


def minus_entropy_by_the_actor(minibatch):
    """The same, by a pass of its own over observations that it has made itself."""
    logits = minibatch.actors[minibatch.agent](minibatch.observations + 0)
    return 0.5 * (logits.softmax(dim=-1) * logits.log_softmax(dim=-1)).sum(dim=-1).mean()


def teammates_agree(minibatch):
    """7 if each teammate's logits are the same by either way, are not this agent's, and have no gradient."""
    for agent, actor in enumerate(minibatch.actors):
        quick, plain = actor(minibatch.observations), actor(minibatch.observations.clone())
        assert torch.allclose(quick, plain, atol=1e-5) and quick.requires_grad == (agent == minibatch.agent)
        assert torch.allclose(quick, minibatch.logits, atol=1e-5) == (agent == minibatch.agent)
    assert (minibatch.logits.gather(1, minibatch.actions[:, None]) > -1e8).all()
    return torch.tensor(7.0)


def faulty(minibatch):
    logits = minibatch.logits
    return {
        "shape": logits[:, 0],
        "nan": logits.sum() * np.nan,
        "gradient": (logits * 0).sum().sqrt(),
        "float": 0.0,
    }[minibatch.config["fault"]]


class Matrix(VectorEnv):
    """QPLEX's game of one step. The best joint action is next to the worst ones."""

    metadata = {"autoreset_mode": AutoresetMode.DISABLED}
    single_observation_space, single_action_space = Tuple([Discrete(2)] * 2), Tuple([Discrete(3)] * 2)
    REWARDS = np.array([[8, -12, -12], [-12, 0, 0], [-12, 0, 0]], float)

    def __init__(self, num_envs):
        self.num_envs, self.zeros = num_envs, np.zeros(num_envs, int)

    def reset(self, *, seed=None, options=None):
        return (self.zeros, self.zeros), {}

    def step(self, actions):
        return (self.zeros + 1, self.zeros + 1), self.REWARDS[*actions], self.zeros == 0, self.zeros == 1, {}


class TwoStep(VectorEnv):
    """QMIX's game. The first agent's first action chooses a matrix, in which the team then plays once."""

    metadata = {"autoreset_mode": AutoresetMode.DISABLED}
    single_observation_space, single_action_space = Tuple([Discrete(3)] * 2), Tuple([Discrete(2)] * 2)
    PAID = np.array([[[0, 0], [0, 0]], [[7, 7], [7, 7]], [[0, 1], [1, 8]]], float)

    def __init__(self, num_envs):
        self.num_envs, self.stage = num_envs, np.zeros(num_envs, int)

    def reset(self, *, seed=None, options=None):
        self.stage[(options or {}).get("reset_mask", slice(None))] = 0
        return (self.stage, self.stage), {}

    def step(self, actions):
        paid, ends = self.PAID[self.stage, *actions], self.stage > 0
        self.stage = np.where(ends, self.stage, 1 + actions[0])
        return (self.stage, self.stage), paid, ends, np.zeros_like(ends), {}

    def state(self):
        return np.eye(3)[self.stage]


class PaysOnce(VectorEnv):
    """Three agents see noise, in episodes of four steps. The only reward is at the first column's 100th step."""

    metadata = {"autoreset_mode": AutoresetMode.DISABLED}
    single_observation_space, single_action_space = Tuple([Discrete(20)] * 3), Tuple([Discrete(6)] * 3)

    def __init__(self, num_envs):
        self.num_envs, self.steps, self.rng = num_envs, 0, np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        return tuple(self.rng.integers(20, size=(3, self.num_envs))), {}

    def step(self, actions):
        self.steps += 1
        rewards, ended = np.zeros(self.num_envs), np.full(self.num_envs, self.steps % 4 == 0)
        rewards[0] = self.steps == 100
        return self.reset()[0], rewards, ended, np.zeros_like(ended), {}
