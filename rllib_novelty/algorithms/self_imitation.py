"""The self-imitation buffer (after Oh et al., 2018): the steps that led to a rare win are kept.

One update on a lucky episode would be forgotten. A win's *stage* is the number of wins before it in its episode. A
team that has learned to win once may seldom win a second time, so each stage is rare or frequent by itself.
"""

import math
from typing import NamedTuple, cast

import numpy as np
import tree

from novelty_envs.batched import RUNNING, terminates
from rllib_novelty.algorithms.ppo_config import Ppo
from rllib_novelty.data.batch import Batch
from rllib_novelty.data.steps import State, Steps

LENGTH = 64  # the most steps before a win that are kept
WEIGHT_DECAY = 0.96  # of a step's weight, with each step that lies between it and the win
CAPACITY = 8  # times `ppo.kept_wins`: so many of the newest trajectories are there to draw from
RATE_DECAY = 0.8  # of the moving average of each stage's wins in a batch


class Trajectories(NamedTuple):
    """All but the last three are [win, agent, time, ...]. Each win is at the last time."""

    observations: np.ndarray
    actions: np.ndarray
    first: np.ndarray  # a memory starts empty here
    weights: np.ndarray  # 0 before the trajectory's start, for a dead agent, and for one whose win it was not
    returns: np.ndarray  # discounted, as far as the win
    discounts: np.ndarray  # of what comes after the win. 0 if that ends the agent's episode
    states: np.ndarray  # [win, time, size], with no columns unless the learner reads the global state
    latents: np.ndarray  # likewise
    stages: np.ndarray  # [win]

    def as_batch(self, memory_size: int) -> Batch:
        """With an environment for each trajectory, and the columns that a minibatch is made from."""
        team, alive = [], np.moveaxis(self.weights > 0, 0, 2)
        for agent in range(len(alive)):
            seen, actions, first = (array[:, agent].swapaxes(0, 1).copy() for array in self[:3])
            rows = np.arange(first.size, dtype=np.int32).reshape(first.shape)
            team.append(Steps(seen.reshape(first.size, -1), rows, rows, actions, first, np.ones_like(first)))
        states, count = self.states.swapaxes(0, 1), len(self.stages)
        batch: Batch = {"steps": team, "alive": alive, "state": states, "next_state": states}
        batch["outcomes"], batch["scouting"] = np.full(alive.shape[1:], RUNNING), np.zeros(count, bool)
        batch["chunk_states"] = np.zeros((len(team), memory_size, 1, count), np.float32)
        return batch | {"latents": self.latents.swapaxes(0, 1)} if self.latents.size else batch


def trajectories_to(batch: Batch, wins: np.ndarray, stages: np.ndarray, kept: tuple, gamma: float) -> Trajectories:
    """The steps that led to the wins at the times and environments that are `kept`.

    They go back to the win before, or to the start of the episode or the batch. `wins` has each agent's sizes.
    """
    times, envs = kept
    steps_left = np.arange(min(LENGTH, len(batch["outcomes"])))[::-1]
    at = (times[:, None] - steps_left).clip(min=0), envs[:, None]  # [win, time]
    ends = (batch["outcomes"] != RUNNING) | wins.any(axis=0)
    episodes = ends.cumsum(axis=0) - ends
    is_inside = (times[:, None] >= steps_left) & (episodes[at] == episodes[times, envs][:, None])
    goes_on = is_inside & np.pad(is_inside[:, :-1], ((0, 0), (1, 0)))

    def of_each_agent(column: np.ndarray) -> np.ndarray:
        return column[:, *at].swapaxes(0, 1)

    returns = of_each_agent(batch["rewards"]).astype(np.float32)
    for time in range(len(steps_left) - 2, -1, -1):
        returns[..., time] += gamma * returns[..., time + 1]
    sizes, is_last = (of_each_agent(column)[..., -1:] for column in (wins, terminates(batch["endings"])))
    nothing = np.zeros((*is_inside.shape, 0), np.float32)
    return Trajectories(
        observations=np.stack([steps.observations[steps.before[at]] for steps in batch["steps"]], axis=1),
        actions=np.stack([steps.actions[at] for steps in batch["steps"]], axis=1),
        first=np.stack([steps.first[at] | ~goes_on for steps in batch["steps"]], axis=1),
        weights=sizes * np.float32(WEIGHT_DECAY**steps_left) * (is_inside[:, None] & of_each_agent(batch["alive"])),
        returns=returns,
        discounts=(gamma ** (steps_left + 1) * ~is_last).astype("f4"),
        states=batch["state"][at] if "state" in batch else nothing,
        latents=batch["latents"][at] if "latents" in batch else nothing,
        stages=stages[kept],
    )


class SelfImitationBuffer:
    def __init__(self, ppo: Ppo, keeps_state: bool = False) -> None:
        self._wanted, self._gamma, self._keeps_state = ppo.kept_wins, ppo.gamma, keeps_state
        self._rates = np.zeros(1)  # [stage]: the policy's wins in a batch, of late
        self._stages = np.zeros(ppo.num_envs, int)  # of each environment's next win
        self._wins: Trajectories | None = None

    def add(self, batch: Batch, wins: np.ndarray) -> None:
        """The wins of exploration workers are kept, but do not count as the policy's."""
        won, stages = wins.max(axis=0) > 0, np.empty(batch["outcomes"].shape, int)
        for time, goes_on in enumerate(batch["outcomes"] == RUNNING):
            stages[time], self._stages = self._stages, (self._stages + won[time]) * goes_on
        counts = np.bincount(stages[won & ~batch["scouting"]], minlength=max(stages.max() + 1, len(self._rates)))
        self._rates = (
            RATE_DECAY * np.pad(self._rates, (0, len(counts) - len(self._rates))) + (1 - RATE_DECAY) * counts
        )

        if not self._keeps_state:  # which only the bonus has read
            batch = cast(Batch, {name: column for name, column in batch.items() if name != "state"})
        is_rare, parts = self._rates < self._wanted, [self._wins] if self._wins else []
        kept = tuple(places[-self._wanted :] for places in (won & is_rare[stages]).nonzero())
        parts += [trajectories_to(batch, wins, stages, kept, self._gamma)] if len(kept[0]) else []
        if parts:
            room = min(CAPACITY * self._wanted, max(won.size // LENGTH, 1))  # no more than a batch
            newest = np.flatnonzero(is_rare[np.concatenate([part.stages for part in parts])])[-room:]
            joined = tree.map_structure(lambda *arrays: np.concatenate(arrays)[newest], *parts)
            self._wins = joined if len(newest) else None

    def draw(self, rng: np.random.Generator) -> Trajectories | None:
        """As many as the policy lacks at the rarest stage, if there are so many."""
        if not self._wins:
            return None
        lacking = math.ceil(self._wanted - self._rates[self._wins.stages].min())
        drawn = rng.permutation(len(self._wins.stages))[:lacking]
        return tree.map_structure(lambda array: array[drawn], self._wins)

    def get_state(self) -> State:
        wins = self._wins._asdict() if self._wins else {}
        return {"rates": self._rates.copy(), "stages": self._stages.copy(), "wins": wins}

    def set_state(self, state: State) -> None:
        self._rates, self._stages = state["rates"].copy(), np.array(state.get("stages", self._stages))
        self._wins = Trajectories(**state["wins"]) if state["wins"] else None
