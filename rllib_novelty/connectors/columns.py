"""The columns of a batch. Arrays are [agent, time, env] unless a comment says otherwise."""

from typing import Any

Batch = dict[str, Any]

# From the EnvRunners
STEPS = "steps"  # a `Steps` for each agent
EXTRINSIC = "extrinsic"
OUTCOMES = "outcomes"  # [time, env]
EPISODE_RETURN = "episode_return"  # [time, env]: extrinsic, so far, mean over agents
MILESTONES_REACHED = "milestones_reached"  # [time, env]

# From the connectors
LIFELONG = "lifelong"
EPISODIC = "episodic"
NOVELTY = "novelty"  # what the scheme makes of the two
BONUS = "bonus"  # what sharing and the coefficient make of that
REWARDS = "rewards"  # what the agent learns from
VALUES = "values"  # [row] for each agent
ADVANTAGES = "advantages"  # not normalised
VALUE_TARGETS = "value_targets"
LOSSES = "losses"  # a dict for each agent, to which estimators and the learner add
