"""The part of a learner of your own that goes wherever the team acts: into sampling, evaluations and `play`."""

import copy
import functools
import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from novelty_envs import user_code
from novelty_envs.batched import Description
from novelty_envs.global_seeds import seeded_globals
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.models.inputs import InputLayout
from rllib_novelty.names import LEARNERS
from rllib_novelty.seeding import Stream, generator

BEHAVIOUR = "behaviour"  # its name among a learner's modules


@dataclass(frozen=True)
class LearnerSetup:
    """The sizes that a learner's own networks are built from."""

    num_agents: int
    num_actions: int  #: Or the dimensions of an action that is a vector.
    observation_size: int  #: As the networks take an observation.
    state_size: int  #: Of the global state, or of all the observations side by side if the task has none.
    memory_size: int  #: Of an actor's hidden state. It is 0 without `ppo.recurrent`.
    latent_size: int  #: `model.latent_size`.
    config: dict[str, Any]  #: `estimator_config`.


def learner_setup(config: TrialConfig, env: Description) -> LearnerSetup:
    size = InputLayout(config, env, sees_team=False).encoding.size
    return LearnerSetup(
        num_agents=env.num_agents,
        num_actions=env.num_actions,
        observation_size=size,
        state_size=env.state_size or env.num_agents * size,
        memory_size=config.model.hidden if config.common.recurrent else 0,
        latent_size=config.model.latent_size,
        config=copy.deepcopy(config.estimator_config),
    )


@dataclass(frozen=True)
class Moment:
    """One step of every environment, as the team is about to take it. Tensors are [agent, env, ...]."""

    observations: torch.Tensor  #: Scaled as the networks take them.
    masks: torch.Tensor  #: [agent, env, action]: true where an action is allowed.
    outputs: torch.Tensor  #: [agent, env, action]: the actors' logits, means or action values.
    memory: torch.Tensor  #: The actors' hidden states, after these observations.
    first: torch.Tensor  #: The step opens the agent's episode.
    latents: torch.Tensor  #: [env, size].
    actions: torch.Tensor  #: Those that the policies have drawn.
    time: torch.Tensor  #: [env]: the steps that the team's episode has had so far.
    state: torch.Tensor  #: [env, size]: the global state, scaled, or else all the observations side by side.
    saved: dict[str, torch.Tensor]  #: Put tensors [env, ...] here. They last from step to step, and in checkpoints.


class Behaviour(nn.Module):
    """Override any of the three methods, and name your class as your learner's `behaviour_class`.

    The learner trains its networks, and each copy that acts gets their weights.
    """

    env_steps: int | None = None  #: The steps of training so far, or None in an evaluation and in `play`.
    is_deterministic = False  #: If true, PPO takes a `Discrete` action that `choose` replaced to have had chance 1.

    def __init__(self, setup: LearnerSetup) -> None:
        super().__init__()
        self.setup = setup

    def latent(self, observations: torch.Tensor, rng: np.random.Generator) -> Any:
        """The input [latent_size] that the networks get throughout an episode, from its start [agent, size].

        By default it is a one-hot, drawn uniformly.
        """
        return random_one_hot(self.setup.latent_size, rng)

    def values(self, values: torch.Tensor, memory: torch.Tensor) -> torch.Tensor:
        """The action values [agent, ..., action] that the team acts and learns by. For `ReplayLearner` only.

        If you add a third parameter called `latents`, it gets the episodes' latents [..., size].
        """
        return values

    def choose(self, moment: Moment) -> Any:
        """The actions to take in training. An evaluation takes the policies' own."""
        return moment.actions


@functools.cache
def _takes_latents(kind: type[Behaviour]) -> bool:
    return "latents" in inspect.signature(kind.values).parameters


def adjusted(behaviour: Any, values: torch.Tensor, memory: torch.Tensor, latents: torch.Tensor) -> torch.Tensor:
    return behaviour.values(values, memory, **{"latents": latents} if _takes_latents(behaviour.__class__) else {})


def random_one_hot(size: int, rng: np.random.Generator) -> np.ndarray:
    return np.eye(size, dtype=np.float32)[rng.integers(size)]


def learner_name(config: TrialConfig) -> str:
    """As `file.py:Class` or `module:Class`."""
    return LEARNERS[config.learner].builder if config.learner in LEARNERS else config.learner


def build_behaviour(config: TrialConfig, env: Description) -> Behaviour | None:
    """That of the trial's learner, if it has one."""
    if not (config.learner_base or config.built_in_learner in config.published_methods):
        return None
    kind = user_code.load(learner_name(config), config.sources).behaviour_class
    seed = int(generator(config.seed, Stream.OWN_NETWORKS, 0).integers(2**31))
    with user_code.blamed(learner_name(config)), seeded_globals(seed):
        return kind and kind(learner_setup(config, env)).eval()
