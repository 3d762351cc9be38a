"""The update of QMIX and its kin: every few episodes, one step on a minibatch of episodes from the buffer."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from novelty_envs.batched import Description
from novelty_envs.documents import InputError
from rllib_novelty.bonuses.reward_history import RewardHistory
from rllib_novelty.bonuses.steps import Losses, State
from rllib_novelty.config.schedules import value_at
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.columns import Batch, rewards_and_terminations
from rllib_novelty.learners.learner import Learner, load_weights, weights_of
from rllib_novelty.learners.mixers import build_mixer
from rllib_novelty.learners.q_learning import MIXER, QNetwork, q_lambda
from rllib_novelty.learners.replay.buffer import Buffer, Stored
from rllib_novelty.learners.replay.episodes import Episodes
from rllib_novelty.learners.replay.replayed import Replayed, passes_of
from rllib_novelty.learners.team_minibatch import TeamMinibatch
from rllib_novelty.networks.adam import Adam
from rllib_novelty.networks.masks import masked_logits
from rllib_novelty.networks.passes import Inputs
from rllib_novelty.networks.statistics import add_to_statistics
from rllib_novelty.seeding import Stream, generator

METRICS = "q_loss", "q_mean", "grad_norm", "bonus_weight"


class ReplayLearner(Learner):
    """QMIX, VDN or independent Q-learning, from a buffer of episodes. It is `learner: replay`."""

    def __init__(self, config: TrialConfig, env: Description) -> None:
        super().__init__(config, env, partial(QNetwork, config, env))
        keys, setup = config.replay, self.setup
        if keys.mixer != "none":
            mixer = build_mixer(keys.mixer, config, env.num_agents, setup.state_size + setup.latent_size)
            self.modules[MIXER] = mixer.to(self.device)
        # As in PyMARL, one optimiser has the agents and the mixer, and clips their gradient as a whole.
        trained = [self.modules[name] for name in (*self.agents_of, MIXER) if name in self.modules]
        self.optimizers = {"team": Adam(nn.ModuleList(trained).parameters(), 0.0, max_norm=keys.grad_clip)}
        self.target_modules = copy.deepcopy(self.modules)
        self.episodes = Episodes(config, env, self.module_of(0).policy.layout, setup)
        self.buffer, self._history = Buffer(keys, self.episodes.width), RewardHistory(env.num_agents)
        self._episodes_seen = self._updates = 0

    def extra_rewards(self, minibatch: TeamMinibatch) -> torch.Tensor:
        """Override it to pay for steps as they are replayed: [time, column], or [agent, time, column].

        It runs without gradients. With a mixer, the team gets the mean over its agents.
        """
        raise NotImplementedError

    def update(self, batch: Batch) -> list[Losses]:
        keys, steps = self.config.replay, batch["env_steps"]
        due = self._store(batch)
        rng, logs = generator(self.config.seed, Stream.MINIBATCHES, steps), []
        for _ in range(due if len(self.buffer) >= keys.batch_episodes else 0):
            logs.append(self._step(self.buffer.draw(rng), steps))
            self._updates += 1
            if not self._updates % math.ceil(keys.target_every / keys.episodes_per_update):
                for name, target in self.target_modules.items():
                    target.load_state_dict(self.modules[name].state_dict())
        metrics: Losses = dict(zip(METRICS, np.mean(logs, axis=0).tolist() if logs else [None] * 4, strict=True))
        metrics |= {"epsilon": value_at(keys.epsilon, steps), "updates": self._updates}
        return [metrics | {"buffer_episodes": len(self.buffer), "buffer_mb": self.buffer.bytes / 1e6}] * len(
            batch["steps"]
        )

    def _store(self, batch: Batch) -> int:
        """Puts the episodes that have ended into the buffer, and returns the number of updates that are due."""
        self._history.add(*rewards_and_terminations(batch, batch["rewards"]))
        episodes, fresh = self.episodes.completed_by(batch)
        for rows in episodes:
            bonuses = np.abs(self.episodes.fields(rows).bonuses).mean(axis=1)
            self.buffer.add(rows, float(bonuses @ self.config.common.gamma ** np.arange(len(rows))))
        for name, agents in self.agents_of.items() if self.config.model.standardise else ():
            inputs = fresh.inputs[:, :, agents]
            add_to_statistics(self.modules[name].actor, Inputs(inputs.reshape(-1, inputs.shape[-1])))
        before, self._episodes_seen = self._episodes_seen, self._episodes_seen + len(episodes)
        every = self.config.replay.episodes_per_update
        return int(self._episodes_seen / every) - int(before / every)

    def _step(self, drawn: Sequence[Stored], env_steps: int) -> list[float]:
        """One step of the optimisers, on a minibatch that goes through the networks in parts. Returns `METRICS`."""
        weight, total = self._bonus_weight(drawn, env_steps), sum(episode.steps for episode in drawn)
        metrics = np.zeros(2)
        for part in self._parts(drawn):
            share = part.num_steps / total
            loss, q_loss, q_mean = self.loss(part, weight)
            (share * loss).backward()
            metrics += share * np.array([q_loss, q_mean])
        lr = value_at(self.config.replay.lr, env_steps)
        self.step_own_networks(lr)
        return [*metrics, float(self.optimizers["team"].step(lr)), weight]

    def _parts(self, drawn: Sequence[Stored]) -> Iterator[Replayed]:
        for episodes in passes_of(drawn, self.env.num_agents, self.episodes.width):
            fields = self.episodes.fields(self.buffer.rows_of(episodes))
            yield Replayed(self, fields, [episode.steps for episode in episodes])

    def _bonus_weight(self, drawn: Sequence[Stored], env_steps: int) -> float:
        """The factor on the stored bonuses, as it is now."""
        config = self.config
        coef = value_at(config.novelty.coef, env_steps) if config.has_bonus else 0.0
        if config.replay.bonus_weight is None:
            return coef
        unit = float(self._history.spans.max()) or self.env.goal_reward or 1.0
        wanted = coef * config.replay.bonus_weight * float(self._history.bonus_shares.mean()) * unit
        worth = float(np.mean([episode.bonus_worth for episode in drawn]))
        return wanted / worth if worth else 0.0

    def loss(self, part: Replayed, bonus_weight: float) -> tuple[torch.Tensor, float, float]:
        """Half the mean squared error, with a subclass's own term. Then that error alone, and the mean value."""
        values, memory = part.values(self.modules)  # [agent, time + 1, episode, ...]
        taken = values[:, :-1].gather(3, part.actions[..., None])[..., 0]
        estimates = self._mixed(self.modules, taken, part, slice(None, -1))

        with torch.no_grad():  # double Q-learning: the networks choose the next action, and their targets value it
            best = masked_logits(values[:, 1:], part.masks[:, 1:]).argmax(dim=3, keepdim=True)
            later = part.values(self.target_modules)[0][:, 1:].gather(3, best)[..., 0]
            next_values = self._mixed(self.target_modules, later, part, slice(1, None))

        is_extended = self.has_extra_loss or self._has_extra_rewards
        minibatch: Any = part.minibatch(values, memory) if is_extended else None
        rewards = part.rewards + bonus_weight * part.bonuses + self._extra_rewards(minibatch)
        targets, counted = self._targets(part, rewards, next_values.cpu().numpy())

        q_loss = 0.5 * ((estimates - targets).square() * counted).sum() / (len(estimates) * part.num_steps)
        extra = self.checked_extra_loss(replace(minibatch, targets=targets)) if self.has_extra_loss else 0
        q_mean = (estimates.detach() * counted).sum() / counted.sum()
        return q_loss + extra, float(q_loss.detach()), float(q_mean)

    def _mixed(self, modules: Any, values: torch.Tensor, part: Replayed, times: slice) -> torch.Tensor:
        """From [agent, time, episode] to what is fitted: the same, or [1, time, episode] for the team."""
        values = values * self.tensor(part.present[:, times])
        if MIXER not in modules:
            return values
        return modules[MIXER](values.flatten(1).T, part.mixers_inputs[times].flatten(0, 1)).view(
            1, *values.shape[1:]
        )

    def _targets(self, part: Replayed, rewards: np.ndarray, next_values: np.ndarray) -> list[torch.Tensor]:
        """The lambda-returns, and which of them count. Both are like `next_values`."""
        if MIXER in self.modules:
            rewards, counted = rewards.mean(axis=0, keepdims=True), part.valid[None]
            goes_on = part.present[:, 1:].any(axis=0, keepdims=True)
        else:  # an agent's own episode may end before the team's
            counted, goes_on = part.present[:, :-1] & part.valid, part.present[:, 1:] & ~part.first[:, 1:]
        ended = ~goes_on | part.is_last
        rewards, later, ended = (np.moveaxis(array, 1, 0) for array in (rewards, next_values * goes_on, ended))
        targets = q_lambda(rewards, later, ended, self.config.replay.trace, self.config.common.gamma)
        return [self.tensor(np.moveaxis(targets, 0, 1)), self.tensor(counted)]

    @property
    def _has_extra_rewards(self) -> bool:
        return type(self).extra_rewards is not ReplayLearner.extra_rewards

    @torch.no_grad()
    def _extra_rewards(self, minibatch: TeamMinibatch) -> Any:
        if not self._has_extra_rewards:
            return 0
        rewards, shape = self.extra_rewards(minibatch), minibatch.rewards.shape
        if not isinstance(rewards, torch.Tensor) or rewards.shape not in (shape, shape[1:]):
            got = tuple(rewards.shape) if isinstance(rewards, torch.Tensor) else f"a {type(rewards).__name__}"
            raise InputError(
                f"extra_rewards should return [agent, time, column], {tuple(shape)}, and returned {got}"
            )
        rewards = torch.where(minibatch.valid, rewards, torch.zeros_like(rewards)).expand(shape)
        if not rewards.isfinite().all():
            raise InputError("extra_rewards returned a number that is not finite")
        self.log("extra_rewards", minibatch.mean(rewards.mean(dim=0)))
        return rewards.cpu().numpy()

    def set_weights(self, weights: State) -> None:
        """The target networks follow at once, or they would teach the old values back."""
        super().set_weights(weights)
        load_weights(self.target_modules, {name: weights[name] for name in weights if name in self.target_modules})

    def get_state(self) -> State:
        return super().get_state() | {
            "targets": weights_of(self.target_modules),
            "buffer": self.buffer.get_state(),
            "running_episodes": self.episodes.get_state(),
            "rewards": self._history.get_state(),
            "counts": np.array([self._episodes_seen, self._updates]),
        }

    def set_state(self, state: State) -> None:
        super().set_state(state)
        load_weights(self.target_modules, state["targets"])
        self.buffer.set_state(state["buffer"])
        self.episodes.set_state(state["running_episodes"])
        self._history.set_state(state["rewards"])
        self._episodes_seen, self._updates = state["counts"].tolist()
