"""What a subclass of a learner gets to see of each minibatch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from novelty_envs.batched import Description
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.columns import Batch
from rllib_novelty.networks.inputs import InputLayout


@dataclass(frozen=True)
class TeamMinibatch:
    """The whole team's steps, in the order of time.

    Tensors are [agent, time, column, ...] unless they say otherwise.
    Under `ReplayLearner` a column is one whole episode, followed by padding. Under the other learners it is a
    stretch of one environment's rollout, in which episodes may begin and end.
    """

    valid: torch.Tensor  #: [time, column]: false for padding, and for the steps of a scout.
    first: torch.Tensor  #: [time, column]: the step opens the team's episode.
    acted: torch.Tensor  #: The step is valid, and the agent was alive as it began.
    observations: torch.Tensor  #: Scaled as the networks take them.
    next_observations: torch.Tensor  #: Those that the step led to, even where the episode ended.
    state: torch.Tensor  #: [time, column, size]: the global state, scaled, or else all the observations.
    next_state: torch.Tensor  #: Likewise, after the step.
    latents: torch.Tensor  #: [time, column, size]: the episode's.
    masks: torch.Tensor  #: True where an action is allowed.
    actions: torch.Tensor  #: Whole numbers, or vectors unless they are `Discrete`.
    rewards: torch.Tensor  #: What the agents learn from, without a bonus that the learner weighs itself.
    outputs: torch.Tensor  #: The actors' logits, means or action values as they are now, unmasked, with gradients.
    memory: Any = None  #: Under `ReplayLearner`: the actors' hidden states after each observation, with gradients.
    log_probs: Any = (
        None  #: Under PPO and HAPPO: of the actions, under the policies as they are now, with gradients.
    )
    advantages: Any = None  #: Under PPO and HAPPO: those that the policies follow.
    targets: Any = None  #: Under Q-learning: the lambda-returns. With a mixer the first axis has one, the team's.

    def mean(self, values: torch.Tensor) -> torch.Tensor:
        """Of `values` [time, column] over the valid steps, or of [agent, time, column] over those that `acted`."""
        counted = self.valid if values.dim() == 2 else self.acted
        return torch.where(counted, values, torch.zeros_like(values)).sum() / counted.sum().clamp(min=1)


def scaled_observations(batch: Batch, layout: InputLayout) -> tuple[np.ndarray, np.ndarray]:
    """[agent, time, env, size], before and after each step."""
    encoded = [layout.encoding(steps.observations) for steps in batch["steps"]]
    before, after = (
        np.stack([own[getattr(steps, moment)] for own, steps in zip(encoded, batch["steps"], strict=True)])
        for moment in ("before", "after")
    )
    return before, after


def scaled_states(batch: Batch, config: TrialConfig, env: Description) -> tuple[np.ndarray, np.ndarray]:
    """[time, env, size], before and after each step. A task without a global state has all its observations."""
    if not env.state_size:
        before, after = scaled_observations(batch, InputLayout(config, env, sees_team=False))
        return np.concatenate(before, axis=-1), np.concatenate(after, axis=-1)
    encoding = InputLayout.of_state(config, env).encoding
    before, after = (
        encoding(states.reshape(-1, env.state_size)).reshape(states.shape)
        for states in (batch["state"], batch["next_state"])
    )
    return before, after


def masks_of(batch: Batch, env: Description, moment: str) -> np.ndarray:
    """[agent, time, env, action], "before" or "after" each step."""
    if not env.masked:
        return np.ones((*batch["alive"].shape, env.num_actions), bool)
    return np.stack([(own.observations[:, env.mask_columns] != 0)[getattr(own, moment)] for own in batch["steps"]])
