"""The team's policies on the CPU: all that sampling, evaluation, a team's bonus and `play` need of a learner."""

from typing import Any, NamedTuple

import numpy as np
import torch

from novelty_envs.batched import Description
from novelty_envs.documents import InputError
from novelty_envs.user_code import blamed
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.models.behaviour import (
    BEHAVIOUR,
    Moment,
    adjusted,
    build_behaviour,
    learner_name,
    random_one_hot,
)
from rllib_novelty.models.inputs import InputLayout, Inputs
from rllib_novelty.models.policy import Policy
from rllib_novelty.seeding import Stream, generator


class Carried(NamedTuple):
    """What a team carries from one step to the next. An array has no columns where the actors do not take it."""

    memory: np.ndarray  # [agent, env, hidden]
    last_actions: np.ndarray  # [agent, env, action]: a one-hot, or zeros for an agent that was dead
    latents: np.ndarray  # [env, size]
    # The rest is for a behaviour, and the sampler keeps it up to date only if there is one.
    time: np.ndarray  # [env]
    state: np.ndarray  # [env, size]: the global state
    saved: dict[str, torch.Tensor]

    def context(self, opening: np.ndarray) -> np.ndarray:
        """[agent, env, size]: what the actors take beside their observations. `opening` is [agent, env]."""
        latents = np.broadcast_to(self.latents, (len(opening), *self.latents.shape))
        return np.concatenate([latents, self.last_actions * ~opening[..., None]], axis=-1)


class Actors:
    def __init__(self, config: TrialConfig, env: Description) -> None:
        self.chunk_steps, self._env, self._name = config.common.chunk_steps, env, learner_name(config)
        self._by_name = {
            name: Policy(config, env, generator(config.seed, Stream.POLICY, agents[0]))
            for name, agents in config.modules(env).items()
        }
        self.groups = [(self._by_name[name], agents) for name, agents in config.modules(env).items()]
        self.policies = [self._by_name[name] for name in config.module_ids(env)]  # each agent's
        self.latent_size, self.context_size = config.model.latent_size, self.policies[0].layout.context_size
        self.behaviour = build_behaviour(config, env)
        self._state_encoding = InputLayout.of_state(config, env).encoding

    def load(self, weights: dict[str, Any], env_steps: int | None = None) -> None:
        """`weights` are a learner's, by module. With `env_steps`, the actors explore as training does then."""
        for name, policy in self._by_name.items():
            policy.explore_as_after(env_steps)
            for key, tensor in policy.actor.state_dict().items():
                tensor.copy_(torch.tensor(weights[name][f"actor.{key}"]))
        if self.behaviour is not None:
            self.behaviour.env_steps = env_steps
            self.behaviour.load_state_dict({key: torch.tensor(array) for key, array in weights[BEHAVIOUR].items()})

    def uniforms(self, rng: np.random.Generator, length: int, num_envs: int) -> np.ndarray:
        """[time, agent, env, ...]: the random numbers that decide a rollout's actions."""
        return rng.random((length, len(self.policies), num_envs, *self.policies[0].distribution.noise_shape))

    def carried(self, num_envs: int) -> Carried:
        """As an episode starts."""
        sizes = self.policies[0].memory_size, self.context_size - self.latent_size
        memory, last_actions = (np.zeros((len(self.policies), num_envs, size), np.float32) for size in sizes)
        latents, state = (
            np.zeros((num_envs, size), np.float32) for size in (self.latent_size, self._env.state_size)
        )
        return Carried(memory, last_actions, latents, np.zeros(num_envs, np.int64), state, {})

    @torch.no_grad()
    def latent(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For the episode that starts with `rows` [agent, row]."""
        if self.behaviour is None:
            return random_one_hot(self.latent_size, rng)
        with blamed(self._name):
            latent = np.asarray(self.behaviour.latent(self._encoded(rows), rng), np.float32)
            if latent.shape != (self.latent_size,) or not np.isfinite(latent).all():
                raise InputError(f"latent should return {self.latent_size} finite numbers, and returned {latent}")
        return latent

    def outputs(self, rows: np.ndarray, opening: np.ndarray, carried: Carried) -> np.ndarray:
        """The actors', for one step. All are [agent, env, ...], and the memory that is `carried` moves on."""
        carried.memory[opening] = 0
        context, outputs = carried.context(opening), np.empty((*opening.shape, self._env.num_actions), np.float32)
        for policy, agents in self.groups:
            outputs[agents], carried.memory[agents] = policy.step(
                agents, rows[agents], carried.memory[agents], context[agents]
            )
        return self._adjusted(*map(torch.from_numpy, (outputs, carried.memory, carried.latents))).numpy()

    def act(
        self, rows: np.ndarray, opening: np.ndarray, carried: Carried, uniforms: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The team's actions for one step, and their log-probabilities. All are [agent, env, ...]."""
        outputs, masks = self.outputs(rows, opening, carried), rows[..., self._env.mask_columns]
        actions, log_probs = self._of_each_group(
            lambda policy, own: policy.draw(outputs[own], masks[own], uniforms[own])
        )
        if self.behaviour is not None and self.behaviour.env_steps is not None:
            chosen = self._chosen(rows, outputs, opening, carried, actions)
            if self.behaviour.is_deterministic and not self._env.continuous:
                actions, log_probs = chosen, log_probs * (chosen == actions)
            elif not np.array_equal(chosen, actions):
                actions, log_probs = chosen, self._log_probs(outputs, masks, chosen)
        if carried.last_actions.size:
            alive = self._env.present(rows.reshape(opening.size, -1)).reshape(opening.shape)
            carried.last_actions[:] = as_last_actions(actions, alive, self._env.num_actions)
        return actions, log_probs

    @torch.no_grad()
    def replay(self, agent: int, inputs: Inputs, memory: np.ndarray, latents: np.ndarray) -> torch.Tensor:
        """One agent's outputs [n, action] for any `inputs`, from that `memory` and under those `latents` [n,
        size]."""
        found = (own.flatten(0, 2) for own in inputs.run(self.policies[agent].actor, memory))
        outputs, memories = (own.expand(len(self.policies), *own.shape) for own in found)
        return self._adjusted(outputs, memories, torch.tensor(latents))[agent]

    def _of_each_group(self, work: Any) -> list[np.ndarray]:
        """`work(policy, its agents)` gives arrays [member, ...], which are put together as [agent, ...]."""
        order = np.argsort([agent for _, agents in self.groups for agent in agents])
        return [
            np.concatenate(parts)[order] for parts in zip(*(work(*group) for group in self.groups), strict=True)
        ]

    def _encoded(self, rows: np.ndarray) -> torch.Tensor:
        encoded = self.policies[0].layout.encoding(rows.reshape(-1, rows.shape[-1]))
        return torch.from_numpy(encoded.reshape(*rows.shape[:-1], -1))

    @torch.no_grad()
    def _adjusted(self, outputs: torch.Tensor, memory: torch.Tensor, latents: torch.Tensor) -> torch.Tensor:
        if self.behaviour is None:
            return outputs
        with blamed(self._name):
            return adjusted(self.behaviour, outputs, memory, latents).contiguous()

    @torch.no_grad()
    def _chosen(
        self, rows: np.ndarray, outputs: np.ndarray, opening: np.ndarray, carried: Carried, actions: np.ndarray
    ) -> np.ndarray:
        """The behaviour's actions, held to the task's rules."""
        assert self.behaviour is not None
        masks = rows[..., self._env.mask_columns] != 0 if self._env.masked else np.ones(outputs.shape, bool)
        seen = self._encoded(rows)
        state = self._state_encoding(carried.state) if carried.state.size else np.hstack(list(seen.numpy()))
        arrays = {
            "masks": masks,
            "outputs": outputs,
            "memory": carried.memory,
            "first": opening,
            "actions": actions,
        }
        arrays |= {"latents": carried.latents, "time": carried.time, "state": state}
        moment = Moment(seen, saved=carried.saved, **{name: torch.tensor(own) for name, own in arrays.items()})
        with blamed(self._name):
            chosen = np.asarray(self.behaviour.choose(moment)).astype(actions.dtype)
            for name, value in carried.saved.items():
                if not (str(name).isidentifier() and torch.is_tensor(value) and value.shape[:1] == state.shape[:1]):
                    raise InputError(f"moment.saved[{name!r}]: expected a plain name, and a tensor [env, ...]")
            if chosen.shape != actions.shape or not np.isfinite(chosen).all():
                raise InputError(
                    f"choose should return finite actions {actions.shape}, and returned {chosen.shape}"
                )
            if self._env.continuous:
                return chosen
            is_alive = masks.any(axis=-1)
            is_allowed = masks & (np.arange(self._env.num_actions) == chosen[..., None])
            if (is_alive & ~is_allowed.any(axis=-1)).any():
                raise InputError("choose returned an action that is not allowed. See `moment.masks`")
        return np.where(is_alive, chosen, actions)

    def _log_probs(self, outputs: np.ndarray, masks: np.ndarray, actions: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            by_agent = zip(self.policies, *map(torch.tensor, (outputs, masks, actions)), strict=True)
            return np.stack([policy.distribution.evaluate(*own)[0].numpy() for policy, *own in by_agent])


def as_last_actions(actions: np.ndarray, alive: np.ndarray, num_actions: int) -> np.ndarray:
    """What the actors take of `actions` [...] at the next step: a one-hot [..., action], or zeros for the dead."""
    return ((np.arange(num_actions) == actions[..., None]) & alive[..., None]).astype(np.float32)
