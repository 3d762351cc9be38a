"""Steps a batched environment with the team's policies, and records arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from novelty_envs.batched import RUNNING, Description, Task
from novelty_envs.stepping import stepping
from rllib_novelty.data.batch import Batch
from rllib_novelty.data.numbering import distinct_rows
from rllib_novelty.data.steps import State, Steps
from rllib_novelty.models.actors import Actors, Carried
from rllib_novelty.sampling.acting import Acting
from rllib_novelty.sampling.exploring import explorers_actions

NO_EXPLORERS = np.zeros((0, 0, 0))
STATES = "state", "next_state", "latents", "context"  # the columns whose last axis is not the environment


class Sampler:
    def __init__(self, task: Task, actors: Actors, seeds: Sequence[int], length: int) -> None:
        self.env, self._description, num_envs = task.batched(seeds), task.describe(), len(seeds)
        capacity = (2 * length + 1) * num_envs  # of a table: reached only if every step ends an episode
        self._actors, self._carried, self._seeds = actors, actors.carried(num_envs), seeds
        self._action_shape = actors.policies[0].distribution.action_shape
        self._policies = self.acting(actors, self._description, capacity, self._carried)
        self._uniform_entropies = actors.policies[0].distribution.uniform_entropies
        self._chunk_steps = actors.chunk_steps
        self._opening = np.ones((len(actors.policies), num_envs), bool)
        self._returns, self._lengths = np.zeros((2, num_envs))
        self._latents_drawn = np.zeros(num_envs, np.int64)

    def acting(self, actors: Actors, env: Description, capacity: int, carried: Carried) -> Acting:
        return Acting(actors, env, capacity, carried)

    def sample(self, uniforms: np.ndarray, explorers: np.ndarray = NO_EXPLORERS, with_state: bool = False) -> Batch:
        """One step of every environment for each of `uniforms` [time, agent, env, ...]. Episodes carry on.

        The first environments are exploration workers, as many as `explorers` [time, agent, worker] has random
        numbers for. `with_state` records the global state too, if the task has one. The observations stay in the
        sampler's tables, and so last only until the next call. `join` copies them.
        """
        env, policies, shape = self.env, self._policies, uniforms.shape[:3]
        (length, _, num_envs), num_explorers = shape, explorers.shape[2]
        before, after = np.empty((2, *shape), np.int32)
        actions = np.empty((*shape, *self._action_shape), np.float32 if self._action_shape else np.int32)
        log_probs, shaping = np.empty((2, *shape), np.float32)
        rewards, endings = np.empty(shape, env.rewards.dtype), np.empty(shape, np.int8)
        outcomes, milestones = np.empty((length, num_envs), np.int8), np.empty((length, num_envs), np.int32)
        team_sizes = np.full((length, num_envs), shape[1])
        metrics = np.empty((len(self._description.metrics), length, num_envs))
        state_size = self._description.state_size if with_state else 0
        states, next_states = np.empty((2, length, num_envs, state_size), np.float32)
        seen, everyone = env.observations.view(np.uint32), np.ones_like(endings[0])
        chunk_states: list[np.ndarray] = []
        contexts: list[np.ndarray] = []

        def choose(time: int, has_reset: bool) -> np.ndarray:
            rows, chosen, opening = before[time], actions[time], endings[time - 1] if time else self._opening
            if time:
                rows[:] = after[time - 1]
            if has_reset or not time:
                policies.look_up(seen, opening if time else everyone, rows)
            if state_size:
                states[time] = env.global_state() if has_reset or not time else next_states[time - 1]
            if not time % self._chunk_steps:
                chunk_states.append(self._carried.memory.swapaxes(1, 2).copy())
            if self._actors.context_size:
                self._draw_latents(outcomes[time - 1] != RUNNING if time else self._lengths == 0)
                contexts.append(self._carried.context(opening != 0))
            if self._actors.behaviour is not None:
                goes_on = outcomes[time - 1] == RUNNING
                self._carried.time[:] = (self._carried.time + 1) * goes_on if time else self._lengths
                self._carried.state[:] = states[time] if state_size else 0
            policies.act(rows, opening, uniforms[time], chosen, log_probs[time])
            if num_explorers:
                masks = env.observations[:, :num_explorers, self._description.mask_columns]
                chosen[:, :num_explorers] = explorers_actions(explorers[time], masks, self._description.num_actions)
            return chosen

        policies.begin_batch()
        for time in stepping(env, choose, range(length)):
            policies.look_up(seen, everyone, after[time])
            rewards[time], endings[time] = env.rewards, env.endings
            outcomes[time], milestones[time] = env.outcomes, env.milestones_reached
            if env.shaping is not None:
                shaping[time] = env.shaping
            if env.team_sizes is not None:
                team_sizes[time] = env.team_sizes
            if state_size:
                next_states[time] = env.global_state()
            if len(metrics):
                metrics[:, time] = env.metrics

        batch: Batch = {"actor_state": chunk_states[0], "chunk_states": np.stack(chunk_states, axis=2)}
        observations, log_probs = policies.end_batch(log_probs)
        batch["steps"], batch["alive"] = self._steps(observations, before, after, actions, endings != RUNNING)
        batch["acted"] = batch["alive"]
        batch["log_probs"], batch["endings"] = log_probs.swapaxes(0, 1), endings.swapaxes(0, 1)
        batch["scouting"] = np.arange(num_envs) < num_explorers
        for agent, steps in enumerate(batch["steps"] if num_explorers else ()):
            log_choices = self._uniform_entropies(steps.observations[:, self._description.mask_columns])
            batch["log_probs"][agent, :, :num_explorers] = -log_choices[steps.before[:, :num_explorers]]
        batch["extrinsic"] = rewards.swapaxes(0, 1).astype(np.float32)
        if env.shaping is not None:
            batch["shaping"] = shaping.swapaxes(0, 1)
        if state_size:
            batch["state"], batch["next_state"] = states, next_states
        if contexts:
            batch["context"] = np.stack(contexts, axis=1)
        if self._actors.latent_size:
            batch["latents"] = batch["context"][0, ..., : self._actors.latent_size]
        batch["outcomes"], batch["milestones_reached"], batch["episode_metrics"] = outcomes, milestones, metrics
        over_all_agents = _running_sum(rewards.mean(axis=1, dtype=float), outcomes, self._returns)
        batch["episode_return"], batch["team_size"] = over_all_agents * (shape[1] / team_sizes), team_sizes
        batch["episode_length"] = _running_count(outcomes, self._lengths)
        batch["judged"], batch["warnings"] = np.full(num_envs, env.judged), list(env.warnings)
        return batch

    def _draw_latents(self, begins: np.ndarray) -> None:
        """For the environments whose episode `begins`. Each episode has random numbers of its own."""
        for env in np.flatnonzero(begins).tolist() if self._actors.latent_size else ():
            rng = np.random.default_rng([self._seeds[env], self._latents_drawn[env]])
            self._carried.latents[env] = self._actors.latent(self.env.observations[:, env], rng)
            self._latents_drawn[env] += 1

    def _steps(
        self,
        observations: list[np.ndarray],
        before: np.ndarray,
        after: np.ndarray,
        actions: np.ndarray,
        ended: np.ndarray,
    ) -> tuple[list[Steps], np.ndarray]:
        """From arrays [time, agent, env] to each agent's `Steps`, and where it was alive."""
        first, self._opening = np.concatenate([self._opening[None], ended[:-1]]), ended[-1]
        team, acted = [], []
        for agent, rows in enumerate(observations):
            start, end = before[:, agent], after[:, agent]
            present = self._description.present(rows)
            if present.all():
                acts = stays = np.ones(start.shape, bool)
            else:
                acts, stays = present.take(start), present.take(end)
            acted.append(acts)
            team.append(Steps(rows, start, end, actions[:, agent], first[:, agent], acts & stays))
        return team, np.stack(acted)

    def get_state(self) -> State:
        """Every array has the environment as its first axis, so that runners can be joined and divided."""
        carried = self._carried
        context = {
            "latents": carried.latents.copy(),
            "latents_drawn": self._latents_drawn.copy(),
            "last_actions": carried.last_actions.swapaxes(0, 1).copy(),
        }
        return (context if self._actors.context_size else {}) | {
            "env": self.env.get_state(),
            "opening": self._opening.T.copy(),
            "returns": self._returns.copy(),
            "lengths": self._lengths.copy(),
            "actors": carried.memory.swapaxes(0, 1).copy(),
            "behaviour": {name: value.numpy().copy() for name, value in carried.saved.items()},
        }

    def set_state(self, state: State) -> None:
        self.env.set_state(state["env"])
        goes_on = self._description.resumable
        self._opening = state["opening"].T | (not goes_on)
        self._returns, self._lengths = state["returns"] * goes_on, state["lengths"] * goes_on
        self._carried.memory[:] = state["actors"].swapaxes(0, 1)
        self._carried.saved.clear()
        self._carried.saved.update({name: torch.tensor(value) for name, value in state["behaviour"].items()})
        if self._actors.context_size:
            self._carried.latents[:], self._latents_drawn[:] = state["latents"], state["latents_drawn"]
            self._carried.last_actions[:] = state["last_actions"].swapaxes(0, 1)


def _running_sum(rewards: np.ndarray, outcomes: np.ndarray, carried: np.ndarray) -> np.ndarray:
    """Each episode's sum of `rewards` so far, [time, env]; `carried` [env] is moved on."""
    returns, goes_on, so_far = np.empty(rewards.shape), outcomes == RUNNING, carried
    for time in range(len(rewards)):
        so_far = np.add(so_far, rewards[time], out=returns[time]) * goes_on[time]
    carried[:] = so_far
    return returns


def _running_count(outcomes: np.ndarray, carried: np.ndarray) -> np.ndarray:
    """`_running_sum` of ones."""
    times, starts = np.arange(1.0, len(outcomes) + 1)[:, None], np.empty((len(outcomes) + 1, len(carried)))
    starts[0], starts[1:] = -carried, np.where(outcomes == RUNNING, -np.inf, times)
    np.maximum.accumulate(starts, out=starts)
    carried[:] = len(outcomes) - starts[-1]
    return times - starts[:-1]


def join(parts: Sequence[Batch]) -> Batch:
    """The samplers' batches side by side. Rows are put in one order, so their number changes no result."""
    batch: Any = {
        "steps": [_join_steps(shares) for shares in zip(*(part["steps"] for part in parts), strict=True)],
        "warnings": [warning for part in parts for warning in part["warnings"]],
    }
    for column in parts[0].keys() - batch.keys():
        arrays: list[Any] = [dict(part)[column] for part in parts]
        batch[column] = np.ascontiguousarray(np.concatenate(arrays, axis=-2 if column in STATES else -1))
    return batch


def _join_steps(parts: tuple[Steps, ...]) -> Steps:
    """The rows stand in the order in which one sampler of all the environments would have met them."""
    if len(parts) == 1:
        return Steps(**{name: array.copy() for name, array in vars(parts[0]).items()})
    pooled = np.concatenate([part.observations for part in parts])
    kept, renumbered = distinct_rows(pooled)
    numbers = np.split(renumbered, np.cumsum([len(part.observations) for part in parts[:-1]], dtype=int))
    met = np.concatenate(  # [time, before or after, env]
        [own.take(np.stack([part.before, part.after], 1)) for own, part in zip(numbers, parts, strict=True)], 2
    )
    first_met, in_order = distinct_rows(met.reshape(-1, 1))
    before, after = np.ascontiguousarray(in_order.reshape(met.shape).swapaxes(0, 1))
    columns = (np.hstack([getattr(part, name) for part in parts]) for name in ("actions", "first", "valid"))
    return Steps(pooled[kept[met.take(first_met)]], before, after, *columns)
