"""A batch as a network sees it: one agent's steps or a group's, whole or in minibatches."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from novelty_envs.compiling import compiled
from rllib_novelty.networks.passes import Inputs, Pass, forward, run
from rllib_novelty.networks.recurrent import Sequences


def drop_unused(rows: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that `numbers` name, and the same numbers for those."""
    used, renumbered = np.empty(len(rows), np.intp), np.empty(numbers.shape, np.int32)
    count = _renumber(numbers.astype(np.uint32).ravel(), np.zeros(len(rows), np.int32), used, renumbered.ravel())
    return rows.take(used[:count], axis=0), renumbered


@compiled(allocates=False)
def _renumber(numbers: np.ndarray, new_numbers: np.ndarray, used: np.ndarray, renumbered: np.ndarray) -> int:
    """Compiled: it runs for each agent in each minibatch, and NumPy would take five passes."""
    for number in numbers:
        new_numbers[number] = 1
    count = np.uint32(0)
    for row in range(len(new_numbers)):
        used[count], new_numbers[row], count = row, count, np.uint32(count + new_numbers[row])
    for index in range(len(numbers)):
        renumbered[index] = new_numbers[numbers[index]]
    return int(count)


@dataclass(frozen=True, eq=False)
class Minibatch:
    """Some of a batch's steps. With a memory, each column is a chunk of time. Else there is one column."""

    samples: np.ndarray | None = None  # [time, column]: flat indices into the batch's [time, env]. None is all
    chunks: np.ndarray | None = None  # [column]: flat indices into the batch's [chunk, env]
    dealt: dict[Inputs, tuple[Inputs, np.ndarray, np.ndarray]] = field(default_factory=dict)  # its parts of inputs

    def of(self, column: np.ndarray) -> np.ndarray:
        """Its part of a column [time, env, ...]."""
        return column if self.samples is None else column.reshape(-1, *column.shape[2:]).take(self.samples, axis=0)

    def start_of(self, states: np.ndarray) -> np.ndarray:
        """What its columns remember as they begin, [column, hidden], from the batch's [hidden, chunk, env]."""
        by_chunk = states.reshape(len(states), math.prod(states.shape[1:])).T
        return np.ascontiguousarray(by_chunk if self.chunks is None else by_chunk[self.chunks])

    def of_view(self, view: "View") -> "View":
        """Views that share their inputs share their parts of those too."""
        if self.samples is None:
            return view
        if view.inputs not in self.dealt:
            used, before = drop_unused(np.arange(len(view.masks)), self.of(view.before))
            self.dealt[view.inputs] = view.inputs.part(used), used, before
        inputs, used, before = self.dealt[view.inputs]
        masks = view.masks.take(used, axis=0)
        return View(inputs, before, before[:0], self.of(view.first), masks, view.is_recurrent)


class Prediction(NamedTuple):
    before: np.ndarray  # [time, env, out]: for what each step started from
    after: np.ndarray  # [time, env, out]: for what it led to
    states: np.ndarray  # [time, env, hidden]: a memory's, after each step


@dataclass(frozen=True, eq=False)
class View:
    """A feed-forward network runs once for each distinct observation. A memory gives each step an output."""

    inputs: Inputs  # of the distinct observations
    before: np.ndarray  # [time, env]: the row of the inputs that each step started from
    after: np.ndarray  # [time, env]: the row that it led to. A minibatch's view has none
    first: np.ndarray  # [time, env]: the step opens an episode
    masks: np.ndarray  # [row, action], with no columns where the task has no masks
    is_recurrent: bool

    @cached_property
    def output_rows(self) -> np.ndarray:
        """[time, env]: where each step stands in the network's outputs."""
        steps = self.before
        return np.arange(steps.size, dtype=np.int32).reshape(steps.shape) if self.is_recurrent else steps

    @cached_property
    def output_masks(self) -> np.ndarray:
        return self.masks.take(self.before.ravel(), axis=0) if self.is_recurrent else self.masks

    def outputs(self, network: Any, start: np.ndarray) -> torch.Tensor:
        """With gradients. `start` [env, hidden] is what a memory begins with."""
        if not self.is_recurrent:
            return forward(network, self.inputs)
        sequences = Sequences(self.before, self.first, start)
        return network.recur(forward(network.body, self.inputs), sequences)[0].flatten(0, 1)

    @torch.no_grad()
    def predict(self, network: Any, start: np.ndarray, ended: np.ndarray) -> Prediction:
        """`start` is [hidden, env]. Where an episode has `ended`, or the batch, a memory takes one more step."""
        if not self.is_recurrent:
            by_row, no_states = run(network, self.inputs).outputs.cpu().numpy(), np.empty((*self.before.shape, 0))
            return Prediction(by_row.take(self.before, axis=0), by_row.take(self.after, axis=0), no_states)
        projected = run(network.body, self.inputs).outputs
        outputs, states = network.recur(projected, Sequences(self.before, self.first, start.T.copy()))
        before = outputs.cpu().numpy()
        after, is_cut = np.roll(before, -1, axis=0), ended.copy()
        is_cut[-1] = True
        after[is_cut] = network.read(network.step(projected[self.after[is_cut]], states[is_cut])).cpu().numpy()
        return Prediction(before, after, states.cpu().numpy())


class GroupView:
    """The views of the agents that share a network. They go through it together, as if as further environments.

    Every list here has an entry for each of those agents.
    """

    def __init__(self, views: Sequence[View]) -> None:
        self.views, self._whole = list(views), views[0]
        self._sizes = [len(view.masks) for view in views]
        if len(views) > 1:
            starts, inputs = np.cumsum([0, *self._sizes], dtype=np.int32), Inputs.joined([v.inputs for v in views])
            before, after = (
                np.hstack([getattr(view, name) + start for view, start in zip(views, starts, strict=False)])
                for name in ("before", "after")
            )
            first, no_masks = np.hstack([view.first for view in views]), np.zeros((starts[-1], 0), bool)
            self._whole = View(inputs, before, after, first, no_masks, views[0].is_recurrent)
            self.views = [  # so that no second copy of the rows stays in memory
                replace(view, inputs=inputs.part(slice(*own)))
                for view, own in zip(views, itertools.pairwise(starts), strict=True)
            ]

    def part(self, minibatch: Minibatch) -> "GroupView":
        if minibatch.samples is None:
            return self
        return GroupView([minibatch.of_view(view) for view in self.views])

    @property
    def inputs(self) -> Inputs:
        return self._whole.inputs

    @cached_property
    def places(self) -> list[np.ndarray]:
        """Where each agent's outputs stand among those of `run_whole`: as rows, or a critic's as values."""
        if not self._whole.is_recurrent:
            return np.split(np.arange(sum(self._sizes), dtype=np.int32), np.cumsum(self._sizes[:-1], dtype=int))
        return [own.ravel() for own in np.hsplit(self._whole.output_rows, len(self.views))]

    def run_whole(self, network: Any, starts: Sequence[np.ndarray]) -> Pass:
        """It spares a feed-forward network the bookkeeping of autograd."""
        if not self._whole.is_recurrent:
            return run(network, self._whole.inputs)
        outputs = self._whole.outputs(network, self._start(starts))
        return Pass(outputs.detach(), outputs.backward)

    def _split(self, outputs: torch.Tensor) -> Sequence[torch.Tensor]:
        if len(self.views) == 1:
            return [outputs]
        if not self._whole.is_recurrent:
            return outputs.split_with_sizes(self._sizes)
        by_agent = outputs.view(len(self._whole.before), len(self.views), -1, outputs.shape[-1]).unbind(1)
        return [own.flatten(0, 1) for own in by_agent]

    def _start(self, starts: Sequence[np.ndarray]) -> np.ndarray:
        return np.vstack(starts)

    def outputs(self, network: Any, starts: Sequence[np.ndarray]) -> Sequence[torch.Tensor]:
        """With gradients."""
        return self._split(self._whole.outputs(network, self._start(starts)))

    def predict(self, network: Any, starts: np.ndarray, ended: np.ndarray) -> list[Prediction]:
        whole = self._whole.predict(network, np.hstack(list(starts)), np.hstack(list(ended)))
        return [
            Prediction(*own) for own in zip(*(np.split(array, len(self.views), 1) for array in whole), strict=True)
        ]


class TeamView(GroupView):
    """For a network that sees the same for all its agents. It runs once, and has an output for each of them."""

    def __init__(self, views: Sequence[View]) -> None:
        opens = np.all([view.first for view in views], axis=0)  # an absent agent opens an episode at every step
        self._whole = replace(views[0], first=opens)
        self.views = [self._whole] * len(views)

    def part(self, minibatch: Minibatch) -> "TeamView":
        return self if minibatch.samples is None else TeamView([minibatch.of_view(self._whole)] * len(self.views))

    @cached_property
    def places(self) -> list[np.ndarray]:
        size = len(self._whole.output_masks) * len(self.views)
        return [np.arange(head, size, len(self.views), dtype=np.int32) for head in range(len(self.views))]

    def _split(self, outputs: torch.Tensor) -> Sequence[torch.Tensor]:
        return outputs.split(1, dim=1)

    def _start(self, starts: Sequence[np.ndarray]) -> np.ndarray:
        return starts[0]

    def predict(self, network: Any, starts: np.ndarray, ended: np.ndarray) -> list[Prediction]:
        before, after, states = self._whole.predict(network, starts[0], np.asarray(ended.all(axis=0)))
        return [Prediction(before[..., [head]], after[..., [head]], states) for head in range(len(self.views))]
