"""What a bonus that is about the whole team gets to see, and what it must do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch

from novelty_envs.batched import RUNNING, Description
from novelty_envs.documents import InputError
from rllib_novelty.data.batch import masks_of
from rllib_novelty.data.steps import State, Steps, as_bytes, read_only
from rllib_novelty.models.actors import Actors
from rllib_novelty.models.inputs import Inputs

TeamLosses = Mapping[str, Any]  # by name: one number or None for the team, or a list with one for each agent


class TeamSteps:
    """Every agent's steps in one batch. Arrays are [agent, time, env] unless a comment says more, and read-only."""

    def __init__(self, batch: Mapping[str, Any], env: Description, actors: Callable[[], Actors]) -> None:
        """`actors` gives those that took the steps."""
        self._batch, self._env, self._get_actors = batch, env, actors
        self.rows: list[Steps] = [steps.read_only() for steps in batch["steps"]]  # with all that the task appends
        self.steps = [replace(steps, observations=steps.observations[:, : len(env.scale)]) for steps in self.rows]
        self.rewards = read_only(batch["extrinsic"])  # the task's own
        self.log_probs = read_only(batch["log_probs"])  # of the actions that were taken
        self.acted = read_only(batch["alive"])  # the agent was neither dead nor absent
        self.novelty = read_only(batch["novelty"])  # the scheme's, before sharing
        self.ended = batch["outcomes"] != RUNNING  # [time, env]: the step ends the team's episode
        no_latents = np.zeros((*self.ended.shape, 0), np.float32)
        self.latents = read_only(batch.get("latents", no_latents))  # [time, env, size]: the episode's

    @property
    def state(self) -> np.ndarray | None:
        """[time, env, size]: the global state before each step, or None if the task has none."""
        return self._state("state")

    @property
    def next_state(self) -> np.ndarray | None:
        """Likewise after it, even where the episode ended."""
        return self._state("next_state")

    @cached_property
    def masks(self) -> np.ndarray:
        """[agent, time, env, action]: the actions that were allowed at each step."""
        return masks_of(self._batch, self._env, "before")

    def _state(self, column: str) -> np.ndarray | None:
        return read_only(self._batch[column]) if self._env.state_size else None

    @cached_property
    def _actors(self) -> Actors:
        return self._get_actors()

    @torch.no_grad()
    def policy(self, agent: int, observations: np.ndarray) -> np.ndarray:
        """An agent's action probabilities [..., action] for any observations [..., size], its own or another's.

        For a real number among its actions, that is its mean.

        Observations [time, env, size] take the place of that agent's own in this batch: they have its recorded
        memory, latent and last actions. For any others, those are zeros.
        """
        given, size = np.asarray(observations, np.float32), len(self._env.scale)
        if given.shape[-1:] != (size,):
            raise InputError(f"team.policy takes observations [..., {size}], and got {given.shape}")
        rows, policy = given.reshape(-1, size), self._actors.policies[agent]
        first, start = self.steps[agent].first, self._batch["actor_state"][agent].T
        context = self._batch["context"][agent].reshape(first.size, -1) if policy.layout.context_size else 0
        if given.shape[:-1] != first.shape:
            context = 0
            first, start = np.ones((1, len(rows)), bool), np.zeros((len(rows), start.shape[1]), np.float32)
        in_order = np.arange(len(rows), dtype=np.int32).reshape(1, *first.shape)
        inputs = Inputs(policy.layout([rows], agent, context), in_order, first[None])
        latents = np.broadcast_to(context, (len(rows), policy.layout.context_size))[:, : self._actors.latent_size]
        outputs = self._actors.replay(agent, inputs, start[None], latents.astype(np.float32))
        masks = torch.from_numpy(self._masks_of(agent, observations, rows))
        return policy.distribution.expected(outputs, masks).numpy().reshape(*given.shape[:-1], -1)

    def _masks_of(self, agent: int, given: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Those that this agent had with them in this batch, else a teammate's, else all its actions."""
        columns = self._env.mask_columns
        if not self._env.masked or given is self.steps[agent].observations:
            return self.rows[agent].observations[: len(rows) * self._env.masked, columns] != 0
        own_actions = self.rows[agent].observations[:, columns].any(axis=0)
        masks, wanted = np.tile(own_actions, (len(rows), 1)), as_bytes(rows)
        for other in [*(number for number in range(len(self.rows)) if number != agent), agent]:
            had = self.rows[other].observations[:, columns] != 0
            is_live = had.any(axis=1)
            known, had = as_bytes(self.steps[other].observations[is_live]), had[is_live]
            if len(known) and self._env.types[other] == self._env.types[agent]:
                order = np.argsort(known)
                nearest = order[np.searchsorted(known, wanted, sorter=order).clip(max=len(known) - 1)]
                is_known = known[nearest] == wanted
                masks[is_known] = had[nearest[is_known]]
        return masks


class TeamBonus(Protocol):
    """As an `Estimator`, for the whole team at once."""

    def score(self, team: TeamSteps) -> np.ndarray:
        """Each agent's bonus for each step, [agent, time, env]. Called once for a batch."""

    def learn(self, team: TeamSteps) -> TeamLosses: ...

    def get_state(self) -> State: ...

    def set_state(self, state: State) -> None: ...


def for_each_agent(losses: TeamLosses, num_agents: int) -> list[dict[str, float | None]]:
    spread = {name: loss if isinstance(loss, Sequence) else [loss] * num_agents for name, loss in losses.items()}
    return [{name: by_agent[agent] for name, by_agent in spread.items()} for agent in range(num_agents)]
