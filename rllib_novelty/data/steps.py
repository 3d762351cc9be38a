"""One agent's share of a batch, and what an estimator does with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from rllib_novelty.data.numbering import distinct_rows

State = dict[str, Any]  # nested dicts whose leaves are arrays or numbers
Losses = dict[str, float | None]  # the same names for every batch; None where there was nothing to learn from


@dataclass(frozen=True)
class Steps:
    """One agent's steps in one batch, as an estimator gets them.

    Each distinct observation is stored once, as a row of `observations`, and the steps refer to it by its number.
    """

    observations: np.ndarray  #: [row, size] float32
    before: np.ndarray  #: [time, env] int32: the row that the agent acted on
    after: np.ndarray  #: [time, env] int32: the row that the step led to, even where the episode ended
    actions: np.ndarray  #: [time, env] int32, or [time, env, number] float32 unless they are `Discrete`
    first: np.ndarray  #: [time, env] bool: the step opens an episode
    valid: np.ndarray  #: [time, env] bool: the agent was there before and after. Other steps are to be ignored

    @classmethod
    def of(
        cls, before: np.ndarray, after: np.ndarray, actions: np.ndarray, first: np.ndarray, valid: np.ndarray
    ) -> Self:
        """From the observations themselves, [time, env, size] each."""
        pooled = np.stack([before, after], dtype=np.float32).reshape(-1, before.shape[-1])
        kept, numbers = distinct_rows(pooled)
        numbers = numbers.reshape(2, *first.shape)
        return cls(pooled[kept], numbers[0], numbers[1], actions, first, valid)

    def rows_met(self) -> np.ndarray:
        """Those that a valid step started from or led to."""
        is_met = np.zeros(len(self.observations), bool)
        is_met[self.before[self.valid]] = is_met[self.after[self.valid]] = True
        return np.flatnonzero(is_met)

    def read_only(self) -> Self:
        """For a user's code. The learner trains on the same arrays."""
        return replace(self, **{name: read_only(array) for name, array in vars(self).items()})


class Estimator(Protocol):
    """One agent's novelty. Batches arrive in order, and an episode may span several."""

    def score(self, steps: Steps) -> np.ndarray:
        """The novelty of what each step reached, [time, env] float32. Called once for a batch."""

    def learn(self, steps: Steps) -> Losses:
        """Train on the batch that was just scored, and return losses by name."""
        return {}

    def get_state(self) -> State:
        return {}

    def set_state(self, state: State) -> None:
        return


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def as_bytes(rows: np.ndarray) -> np.ndarray:
    """Each row [n, size] as one value, which sorts and hashes."""
    return np.ascontiguousarray(rows).view(np.dtype((np.void, rows.shape[1] * rows.itemsize))).ravel()


def joint_rows(team: Sequence[Steps]) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """The team's distinct joint observations: each agent's part [row, size], then `before` and `after`."""
    members = np.stack([np.stack([steps.before, steps.after]).ravel() for steps in team], axis=1)
    kept, numbers = distinct_rows(members)
    before, after = numbers.reshape(2, *team[0].before.shape)
    return [steps.observations[rows] for steps, rows in zip(team, members[kept].T, strict=True)], before, after
