"""What one agent has seen in the episodes that are running. All episodic estimators share this."""

from typing import NamedTuple

import numpy as np

from novelty_envs.compiling import compiled
from rllib_novelty.data.numbering import distinct_rows, drop_unused
from rllib_novelty.data.steps import State, Steps


class Recall(NamedTuple):
    """For the step at [t, e], with `now = position[t, e]`, the agent reached `sequence[now]` and remembers
    `sequence[oldest[t, e]:now]`. Taken environment by environment, both indices only ever grow."""

    sequence: np.ndarray  # numbers of items
    oldest: np.ndarray  # [time, env], with each environment's steps side by side in memory
    position: np.ndarray  # [time, env]


class EpisodeMemory:
    def __init__(self, window: int | None) -> None:
        self._window = min(window or np.iinfo(np.int32).max, np.iinfo(np.int32).max)
        self._state: State = {}  # `items`, a `sequence` of their numbers, and its `lengths` [env]

    def recall(self, steps: Steps, items: np.ndarray) -> tuple[np.ndarray, Recall]:
        """Move on by one batch. `items` [row, size] is what to remember of each observation.

        Returns the distinct items, those carried over from earlier batches included, and the `Recall`.
        """
        old, num_envs = self._state, steps.first.shape[1]
        if len(old.get("lengths", ())) != num_envs:  # also when stock PPO is restored with other EnvRunners
            old = {"items": items[:0], "sequence": np.zeros(0, np.int32), "lengths": np.zeros(num_envs, np.int32)}
        pooled = np.concatenate([items, old["items"]])
        kept, number = distinct_rows(pooled)
        carried = number[len(items) :].take(old["sequence"])
        sequence, tails = np.empty((2, len(carried) + steps.after.size + np.count_nonzero(steps.first)), np.int32)
        oldest, position = (np.empty(steps.after.shape, np.int32, order="F") for _ in range(2))
        moves = steps.before, *map(np.asfortranarray, (steps.after, steps.first, steps.valid))
        lengths = old["lengths"].copy()
        _lay_out(number, *moves, carried, self._window, lengths, sequence, oldest, position, tails)
        distinct = pooled.take(kept, axis=0)
        needed, tails = drop_unused(distinct, tails[: lengths.sum()])
        self._state = {"items": needed, "sequence": tails, "lengths": lengths}
        return distinct, Recall(sequence, oldest, position)

    def get_state(self) -> State:
        return self._state

    def set_state(self, state: State) -> None:
        self._state = state


@compiled(allocates=False)
def _lay_out(
    number: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    first: np.ndarray,
    valid: np.ndarray,
    carried: np.ndarray,
    window: int,
    lengths: np.ndarray,
    sequence: np.ndarray,
    oldest: np.ndarray,
    position: np.ndarray,
    tails: np.ndarray,
) -> None:
    """Writes a `Recall`, and the `tails` that the environments carry on. Compiled: it visits every step.

    `lengths` [env] are those of `carried`, and become those of `tails`.
    """
    end = read = written = 0
    for env in range(after.shape[1]):
        start = end
        for _ in range(lengths[env]):
            sequence[end] = carried[read]
            end, read = end + 1, read + 1
        stop = end  # steps that are not valid come last in an episode or a batch, and are not carried on
        for time in range(after.shape[0]):
            if first[time, env]:
                sequence[end] = number[before[time, env]]
                start, stop, end = end, end + 1, end + 1
            oldest[time, env], position[time, env] = max(start, end - window), end
            sequence[np.uint64(end)] = number[np.uint32(after[time, env])]
            end += 1
            stop = end if valid[time, env] else stop
        lengths[env] = min(stop - start, window)
        for index in range(stop - lengths[env], stop):
            tails[written] = sequence[index]
            written += 1
