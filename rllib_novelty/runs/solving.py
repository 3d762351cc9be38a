"""When a task counts as solved, and which iterations give a run's final metrics.

Training and reports share this.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

SOLVED_RATE, SOLVED_STREAK = 0.9, 5  # a task is solved at this success rate, so many iterations in a row
OLDEST_EPISODE = "oldest_episode"  # the column with the steps so far of the oldest episode that is still running


@dataclass
class Streak:
    """The iterations in a row that have reached a success rate. One in which no episode ends is skipped.

    Failures often last longer than successes, so for a while only successes may end. A streak therefore counts only
    once every episode that was running as it began has ended too.
    """

    least_rate: float
    rollout_length: int
    hits: int = 0  # iterations in which episodes ended, at that rate
    span: int = 0  # all iterations since the first of those, itself included
    is_complete: bool = False

    def add(self, success_rate: float, oldest_episode: float) -> None:
        if success_rate >= self.least_rate:
            self.hits, self.span = self.hits + 1, self.span + 1
        elif not math.isnan(success_rate):
            self.hits = self.span = 0
        elif self.hits:
            self.span += 1
        has_straggler = oldest_episode >= self.span * self.rollout_length  # never, for a run without that column
        self.is_complete = self.hits >= SOLVED_STREAK and not has_straggler

    def get_state(self) -> dict[str, Any]:
        return {"hits": self.hits, "span": self.span, "is_complete": self.is_complete}

    def set_state(self, state: dict[str, Any]) -> None:
        self.hits, self.span, self.is_complete = int(state["hits"]), int(state["span"]), bool(state["is_complete"])


def final_start(episodes: np.ndarray, oldest_episodes: np.ndarray, rollout_length: int) -> int:
    """The index of the first of a run's final iterations: the last five in which episodes ended.

    For the same reason as above, they are extended to be longer than any episode has been.
    """
    if not len(with_episodes := np.flatnonzero(episodes)):
        return 0
    longest = int(np.nanmax(oldest_episodes, initial=0)) // rollout_length + 1
    return max(min(with_episodes[-SOLVED_STREAK:][0], with_episodes[-1] + 1 - longest), 0)
