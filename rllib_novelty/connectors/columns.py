"""The columns of a batch. Arrays are [agent, time, env] unless a comment says otherwise."""

from typing import Any, NamedTuple

import numpy as np

Batch = dict[str, Any]


class Values(NamedTuple):
    """What a critic makes of a batch."""

    by_row: np.ndarray  # [row] of its output
    before: np.ndarray  # [time, env]
    after: np.ndarray  # [time, env]
    state: np.ndarray | None = None  # [hidden, env]: a recurrent critic's, at the end


# From the EnvRunners
STEPS = "steps"  # a `Steps` for each agent
EXTRINSIC = "extrinsic"
OUTCOMES = "outcomes"  # [time, env]
ENDINGS = "endings"  # how the step left each agent's own episode
ACTED = "acted"  # the agent was neither dead nor absent
EPISODE_RETURN = "episode_return"  # [time, env]: extrinsic, so far, mean over agents
EPISODE_LENGTH = "episode_length"  # [time, env]: so far
MILESTONES_REACHED = "milestones_reached"  # [time, env]
ACTOR_STATE = "actor_state"  # [agent, hidden, env] as the batch began; hidden is 0 unless recurrent

# From the connectors
LIFELONG = "lifelong"
EPISODIC = "episodic"
NOVELTY = "novelty"  # what the scheme makes of the two
BONUS = "bonus"  # what sharing and the coefficient make of that
INFLUENCE = "influence"  # MACE's term, with its coefficient
REWARDS = "rewards"  # what the agent learns from
VALUES = "values"  # [row] for each agent
CRITIC_STATE = "critic_state"  # like ACTOR_STATE
ADVANTAGES = "advantages"  # not normalised
VALUE_TARGETS = "value_targets"
TRAINED = "trained"  # the step takes part in the PPO losses
LOSSES = "losses"  # a dict for each agent, to which estimators and the learner add


def bonus_figures(batch: Batch, agent: int) -> dict[str, float | None]:
    """Each bonus's mean over the agent's steps, then its losses."""
    steps = max(np.count_nonzero(batch[ACTED][agent]), 1)
    names = (name for name in (LIFELONG, EPISODIC, NOVELTY, BONUS, INFLUENCE) if name in batch)
    return {name: float(batch[name][agent].sum() / steps) for name in names} | batch[LOSSES][agent]
