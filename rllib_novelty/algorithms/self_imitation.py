"""The self-imitation buffer (after Oh et al., 2018): while rewards are rare, the steps that led to them are kept.

One update on a lucky episode would be forgotten. A *win* is a success, or a reward above the agent's threshold.
"""

import math
from typing import NamedTuple

import numpy as np
import tree

from novelty_envs.batched import RUNNING, SUCCESS, terminates
from rllib_novelty.algorithms.ppo_config import Ppo
from rllib_novelty.data.batch import Batch, takes_part
from rllib_novelty.data.steps import State, Steps

LENGTH = 64  # the most steps before a win that are kept
WEIGHT_DECAY = 0.96  # of a step's weight, with each step that lies between it and the win
CAPACITY = 8  # times `ppo.kept_wins`: so many of the newest trajectories are there to draw from
RATE_DECAY = 0.8  # of the moving average of the wins in a batch


class Trajectories(NamedTuple):
    """All but the last two are [win, agent, time, ...]. Each win is at the last time."""

    observations: np.ndarray
    actions: np.ndarray
    first: np.ndarray  # a memory starts empty here
    weights: np.ndarray  # 0 before the episode's start, for a dead agent, and for one whose win it was not
    returns: np.ndarray  # discounted, as far as the win
    discounts: np.ndarray  # of what comes after the win. 0 if that ends the agent's episode
    states: np.ndarray  # [win, time, size], with no columns unless the batch has the global state
    latents: np.ndarray  # likewise

    def as_batch(self, memory_size: int) -> Batch:
        """With an environment for each trajectory, and the columns that a minibatch is made from."""
        team, alive = [], np.moveaxis(self.weights > 0, 0, 2)
        for agent in range(len(alive)):
            seen, actions, first = (array[:, agent].swapaxes(0, 1).copy() for array in self[:3])
            rows = np.arange(first.size, dtype=np.int32).reshape(first.shape)
            team.append(Steps(seen.reshape(first.size, -1), rows, rows, actions, first, np.ones_like(first)))
        states, count = self.states.swapaxes(0, 1), len(self.weights)
        batch: Batch = {"steps": team, "alive": alive, "state": states, "next_state": states}
        batch["outcomes"], batch["scouting"] = np.full(alive.shape[1:], RUNNING), np.zeros(count, bool)
        batch["chunk_states"] = np.zeros((len(team), memory_size, 1, count), np.float32)
        return batch | {"latents": self.latents.swapaxes(0, 1)} if self.latents.size else batch


def trajectories_to(
    batch: Batch, won: np.ndarray, times: np.ndarray, envs: np.ndarray, gamma: float
) -> Trajectories:
    """The steps that led to the wins at those places of a batch, back to its start or their episodes' at most."""
    steps_left = np.arange(min(LENGTH, len(batch["outcomes"])))[::-1]
    at = (times[:, None] - steps_left).clip(min=0), envs[:, None]  # [win, time]
    ends = batch["outcomes"] != RUNNING
    episodes = ends.cumsum(axis=0) - ends
    is_inside = (times[:, None] >= steps_left) & (episodes[at] == episodes[times, envs][:, None])
    goes_on = is_inside & np.pad(is_inside[:, :-1], ((0, 0), (1, 0)))

    def of_each_agent(column: np.ndarray) -> np.ndarray:
        return column[:, *at].swapaxes(0, 1)

    returns = of_each_agent(batch["rewards"]).astype(np.float32)
    for time in range(len(steps_left) - 2, -1, -1):
        returns[..., time] += gamma * returns[..., time + 1]
    is_own, is_last = (of_each_agent(column)[..., -1:] for column in (won, terminates(batch["endings"])))
    nothing = np.zeros((*is_inside.shape, 0), np.float32)
    return Trajectories(
        observations=np.stack([steps.observations[steps.before[at]] for steps in batch["steps"]], axis=1),
        actions=np.stack([steps.actions[at] for steps in batch["steps"]], axis=1),
        first=np.stack([steps.first[at] | ~goes_on for steps in batch["steps"]], axis=1),
        weights=(WEIGHT_DECAY**steps_left * (is_inside[:, None] & of_each_agent(batch["alive"]) & is_own)).astype(
            "f4"
        ),
        returns=returns,
        discounts=(gamma ** (steps_left + 1) * ~is_last).astype("f4"),
        states=batch["state"][at] if "state" in batch else nothing,
        latents=batch["latents"][at] if "latents" in batch else nothing,
    )


class SelfImitationBuffer:
    def __init__(self, ppo: Ppo) -> None:
        self._wanted, self._gamma = ppo.kept_wins, ppo.gamma
        self._rate = math.nan  # the policy's wins in a batch, of late
        self._wins: Trajectories | None = None

    @property
    def shortfall(self) -> float:
        """The share of `ppo.kept_wins` wins in a batch that the policy lacks. It is 0 before the first batch."""
        return 1 - self._rate / self._wanted if self._rate < self._wanted else 0.0

    def add(self, batch: Batch, thresholds: np.ndarray) -> None:
        """Shaping is no win. The wins of exploration workers are kept, but do not count as the policy's."""
        is_rewarded = batch["rewards"] - batch.get("shaping", 0) > thresholds[:, None, None]
        won = (is_rewarded | (batch["outcomes"] == SUCCESS)) & takes_part(batch)
        own = min(int(np.sum(won.any(axis=0) & ~batch["scouting"])), 2 * self._wanted)  # so that it falls soon
        self._rate = own if math.isnan(self._rate) else RATE_DECAY * self._rate + (1 - RATE_DECAY) * own
        times, envs = (places[-self._wanted :] for places in won.any(axis=0).nonzero())
        if not self.shortfall:
            self._wins = None
        elif len(times):
            wins = [*([self._wins] if self._wins else []), trajectories_to(batch, won, times, envs, self._gamma)]
            room = min(CAPACITY * self._wanted, max(batch["outcomes"].size // LENGTH, 1))  # no more than a batch
            self._wins = tree.map_structure(lambda *parts: np.concatenate(parts)[-room:], *wins)

    def draw(self, rng: np.random.Generator) -> Trajectories | None:
        """As many as the policy lacks, if there are so many."""
        if not self._wins:
            return None
        drawn = rng.permutation(len(self._wins.weights))[: math.ceil(self.shortfall * self._wanted)]
        return tree.map_structure(lambda array: array[drawn], self._wins)

    def get_state(self) -> State:
        return {"rate": self._rate, "wins": self._wins._asdict() if self._wins else {}}

    def set_state(self, state: State) -> None:
        self._rate, self._wins = float(state["rate"]), Trajectories(**state["wins"]) if state["wins"] else None
