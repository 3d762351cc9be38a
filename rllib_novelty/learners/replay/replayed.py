"""Episodes from the buffer, side by side, and their pass through the agents' networks."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from rllib_novelty.bonuses.numbering import distinct_rows
from rllib_novelty.learners.learner import Learner
from rllib_novelty.learners.replay.buffer import Stored
from rllib_novelty.learners.replay.episodes import Fields, side_by_side
from rllib_novelty.learners.team_minibatch import TeamMinibatch
from rllib_novelty.networks.passes import Inputs, forward
from rllib_novelty.networks.recurrent import Sequences
from rllib_novelty.policies.behaviour import BEHAVIOUR

# One pass takes at most so many steps of single agents, and so many stored numbers, unless one episode has more.
PASS_STEPS, PASS_NUMBERS = 8192, 20_000_000


def passes_of(drawn: Sequence[Stored], num_agents: int, width: int) -> Iterator[list[Stored]]:
    """A minibatch in parts. Episodes of like length go together, so that little of a pass is padding."""
    waiting = sorted(drawn, key=lambda episode: -episode.steps)
    while waiting:
        count = max(min(PASS_STEPS // num_agents, PASS_NUMBERS // width) // (waiting[0].steps + 1), 1)
        yield waiting[:count]
        waiting = waiting[count:]


class Replayed:
    """Arrays are [agent, time, episode]. Those that say what a step led to have one more time."""

    def __init__(self, learner: Learner, fields: Fields, lengths: Sequence[int]) -> None:
        """`fields` has the episodes' rows one after another."""
        self._learner, self._fields, self._rows = learner, fields, side_by_side(lengths)
        times = np.arange(max(lengths))[:, None]
        self.valid, self.is_last = times < np.array(lengths), times >= np.array(lengths) - 1  # [time, episode]
        self.num_steps = sum(lengths)
        self.first, self.present = self._laid_out(fields.first) != 0, self._laid_out(fields.present) != 0
        self.rewards, self.bonuses = (self._laid_out(field)[:, :-1] for field in (fields.rewards, fields.bonuses))
        self.actions = learner.tensor(self._laid_out(fields.actions)[:, :-1].astype(np.int64))
        self.masks = learner.tensor(self._laid_out(fields.masks != 0))
        self.mixers_inputs = learner.tensor(np.hstack([fields.state, fields.latents])[self._rows])
        self._groups = {name: self._steps_of(agents) for name, agents in learner.agents_of.items()}

    def _laid_out(self, field: np.ndarray) -> np.ndarray:
        """From [row, agent, ...] to [agent, time + 1, episode, ...]."""
        return field.swapaxes(0, 1).take(self._rows, axis=1)

    def _steps_of(self, agents: list[int]) -> tuple[Inputs, Sequences]:
        """A group's distinct inputs, and its steps [time + 1, member * episode], as if of further environments."""
        inputs = self._fields.inputs.take(agents, axis=1)
        kept, numbers = distinct_rows(inputs := inputs.reshape(-1, inputs.shape[-1]))
        rows = np.hstack([own[self._rows] for own in numbers.reshape(-1, len(agents)).T])
        no_memory = np.zeros((rows.shape[1], self._learner.setup.memory_size), np.float32)
        return Inputs(inputs, kept), Sequences(rows, np.hstack(list(self.first[agents])), no_memory)

    def values(self, modules: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """Under those networks: the action values and the memories, [agent, time + 1, episode, ...]."""
        learner, by_module = self._learner, {}
        for name, (inputs, steps) in self._groups.items():
            actor = modules[name].actor
            if learner.setup.memory_size:
                outputs, memory = actor.recur(forward(actor.body, inputs), steps)
            else:
                outputs = forward(actor, inputs).index_select(0, learner.tensor(steps.rows.ravel()))
                outputs = outputs.view(*steps.rows.shape, -1)
                memory = outputs[..., :0]
            shape = len(learner.agents_of[name]), self._rows.shape[1]
            by_module[name] = [own.unflatten(1, shape).transpose(0, 1) for own in (outputs, memory)]
        values, memory = (
            self._of_the_team({name: own[kind] for name, own in by_module.items()}) for kind in (0, 1)
        )
        return (modules[BEHAVIOUR].values(values, memory) if BEHAVIOUR in modules else values), memory

    def _of_the_team(self, by_module: dict[str, torch.Tensor]) -> torch.Tensor:
        if len(by_module) == 1:
            return next(iter(by_module.values()))
        return torch.stack(self._learner.by_agent(by_module))

    def minibatch(self, values: torch.Tensor, memory: torch.Tensor) -> TeamMinibatch:
        learner, inputs = self._learner, self._fields.inputs
        encoded = learner.module_of(0).policy.layout.without_index(inputs.reshape(-1, inputs.shape[-1]))
        observations = learner.tensor(self._laid_out(encoded.reshape(*inputs.shape[:2], -1)))
        state, latents = self.mixers_inputs.split([learner.setup.state_size, learner.setup.latent_size], dim=-1)
        return TeamMinibatch(
            valid=learner.tensor(self.valid),
            first=learner.tensor(self.valid & (np.arange(len(self.valid)) == 0)[:, None]),
            acted=learner.tensor((self._laid_out(self._fields.alive)[:, :-1] != 0) & self.valid),
            observations=observations[:, :-1],
            next_observations=observations[:, 1:],
            state=state[:-1],
            next_state=state[1:],
            latents=latents[:-1],
            masks=self.masks[:, :-1],
            actions=self.actions,
            rewards=learner.tensor(self.rewards),
            outputs=values[:, :-1],
            memory=memory[:, :-1],
        )
