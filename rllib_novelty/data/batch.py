"""The columns of a batch, each under its one writer. Arrays are [agent, time, env] unless a comment says more."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict, cast

import numpy as np

from novelty_envs.batched import RUNNING, Description
from rllib_novelty.data.numbering import distinct_rows
from rllib_novelty.data.steps import Losses, Steps


class Batch(TypedDict, total=False):
    # The sampler
    steps: list[Steps]  # each agent's observations and actions
    log_probs: np.ndarray  # of those actions, under the policy that took them
    actor_state: np.ndarray  # [agent, hidden, env], as the batch began. Without a memory, hidden is 0
    chunk_states: np.ndarray  # [agent, hidden, chunk, env]: likewise as each chunk of time began
    alive: np.ndarray  # the agent was neither dead nor absent as the step began
    acted: np.ndarray  # the same, under the name that it has for a team's bonus
    scouting: np.ndarray  # [env]: it is an exploration worker, as in `sampling/exploring.py`
    extrinsic: np.ndarray  # the task's reward
    shaping: np.ndarray  # only where the task has a reward that is for learning alone
    endings: np.ndarray  # how the step left each agent's own episode, as in `novelty_envs.batched`
    outcomes: np.ndarray  # [time, env]: likewise for the team's
    episode_return: np.ndarray  # [time, env]: extrinsic, so far, as a mean over the agents that took part
    team_size: np.ndarray  # [time, env]: the number of those
    episode_length: np.ndarray  # [time, env]: so far
    milestones_reached: np.ndarray  # [time, env]
    episode_metrics: np.ndarray  # [metric, time, env]: so far, as `adapter.infos` names them
    state: np.ndarray  # [time, env, size]: the global state before the step, only where something reads it
    next_state: np.ndarray  # likewise after it
    latents: np.ndarray  # [time, env, size]: the episode's, only with `model.latent_size`
    context: np.ndarray  # [agent, time, env, size]: that and the last action, only where the actors take either
    judged: np.ndarray  # [env]: the environment says whether an episode succeeded
    warnings: list[str]  # what the environment has done that its user should know

    # The runners
    env_steps: int  # of the batches before this one
    wants_bonus: bool  # the learner does. If not, no estimator runs, and the novelty is 0
    compile_seconds: float  # that sampling it spent on compiling

    # EstimateNovelty
    lifelong: np.ndarray  # only if the scheme uses it
    episodic: np.ndarray  # likewise
    losses: list[Losses]  # of each agent's estimators

    # ApplyScheme
    novelty: np.ndarray

    # ScoreTeam
    team_bonus: np.ndarray  # with `novelty.team`
    influence: np.ndarray  # with `sharing: mace`, after `novelty.influence_coef`
    team_losses: dict[str, list[Losses]]  # by those two names, for each agent

    # ShareNovelty
    shared: np.ndarray  # the novelty after sharing, and the team's bonus
    bonus: np.ndarray  # that, times `novelty.coef`

    # SumRewards. A user's connectors come next, and may change these two
    rewards: np.ndarray  # what the agent learns from, but for what the next column holds
    bonus_rewards: np.ndarray  # only where the learner weighs the bonus, as with `ppo.bonus_critic`
    # For `learner: replay` that lacks `novelty.coef`, which may have changed by the time that a step is replayed.


def takes_part(batch: Batch) -> np.ndarray:
    """The agent is in the episode, alive or dead. An absent one opens and ends an episode at every step."""
    return batch["alive"] | ~np.stack([steps.first for steps in batch["steps"]])


def masks_of(batch: Mapping[str, Any], env: Description, moment: str) -> np.ndarray:
    """[agent, time, env, action]: the actions that were allowed "before" or "after" each step."""
    if not env.masked:
        return np.broadcast_to(True, (*batch["alive"].shape, env.num_actions))
    return np.stack(
        [(own.observations[:, env.mask_columns] != 0).take(getattr(own, moment), 0) for own in batch["steps"]]
    )


def state_rows(batch: Mapping[str, Any]) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """The distinct global states, and the row of each step before and after it."""
    before = np.arange(batch["outcomes"].size, dtype=np.int32).reshape(batch["outcomes"].shape)
    after, is_last = np.roll(before, -1, axis=0), batch["outcomes"] != RUNNING
    is_last[-1] = True
    after[is_last] = before.size + np.arange(np.count_nonzero(is_last))
    states = np.concatenate([batch["state"].reshape(before.size, -1), batch["next_state"][is_last]])
    kept, numbers = distinct_rows(states)
    return [states if len(kept) == len(states) else states[kept]], numbers[before], numbers[after]


def without_scouts(batch: Batch) -> Batch:
    """As if every agent were absent from the exploration workers' environments."""
    if not (scouting := batch["scouting"]).any():
        return batch
    steps = [replace(own, first=own.first | scouting, valid=own.valid & ~scouting) for own in batch["steps"]]
    return batch | {"steps": steps, "alive": batch["alive"] & ~scouting}


def bonus_metrics(batch: Batch, agent: int) -> Losses:
    """Each bonus's mean over the agent's steps, then its losses."""
    steps, arrays = max(np.count_nonzero(batch["alive"][agent]), 1), cast(dict, batch)
    names = [
        name for name in ("lifelong", "episodic", "novelty", "bonus", "influence", "team_bonus") if name in batch
    ]
    metrics: Losses = {name: float(arrays[name][agent].sum() / steps) for name in names}
    if not batch.get("wants_bonus", True):
        metrics |= dict.fromkeys(metrics.keys() & {"lifelong", "episodic", "novelty"})
    for losses in (batch["losses"], *batch.get("team_losses", {}).values()):
        metrics |= losses[agent]
    return metrics
