"""QMIX (Rashid et al., 2018) and its kin: every few episodes, one step on episodes from a replay buffer.

Its keys are in `qmix_config.py`.
"""

import copy
import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import nn

from novelty_envs import user_code
from novelty_envs.batched import Description
from novelty_envs.documents import InputError
from rllib_novelty.algorithms.learner import load_weights, weights_of
from rllib_novelty.algorithms.q_learning import MIXER, QLearner, q_lambda
from rllib_novelty.config.schedules import value_at
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.data.batch import Batch
from rllib_novelty.data.episodes import Episodes
from rllib_novelty.data.minibatch import Minibatch
from rllib_novelty.data.replay_buffer import Episode, ReplayBuffer
from rllib_novelty.data.steps import Losses, State
from rllib_novelty.models.adam import Adam, RmsProp
from rllib_novelty.models.masks import masked_logits
from rllib_novelty.names import BUFFERS
from rllib_novelty.seeding import Stream, generator

# One pass takes at most so many steps of single agents, and so many stored numbers, unless one episode has more.
PASS_STEPS, PASS_STEPS_ON_A_GPU, PASS_NUMBERS = 8192, 262_144, 20_000_000
LEAST_VARIANCE = 1e-9  # of the rewards, as a share of their mean square. With less, they have all been equal
OPTIMISERS = {"adam": (Adam, 1e-8), "rmsprop": (RmsProp, 1e-5)}  # with the epsilons of PyMARL2 and PyMARL


class ReplayLearner(QLearner):
    """QMIX, QPLEX, VDN or independent Q-learning, from a buffer of episodes. It is `learner: replay`."""

    def __init__(self, config: TrialConfig, env: Description) -> None:
        super().__init__(config, env)
        # As in PyMARL, one optimiser has the agents and the mixer, and clips their gradient as a whole.
        trained = nn.ModuleList(self.modules[name] for name in (*self.agents_of, MIXER) if name in self.modules)
        optimiser, epsilon = OPTIMISERS[self._keys.optimiser]
        self.optimizers = {"team": optimiser(trained.parameters(), 0.0, epsilon, self._keys.grad_clip)}
        self.target_modules = copy.deepcopy(self.modules).eval()
        self._buffer_name = BUFFERS.get(self._keys.buffer, self._keys.buffer)
        with user_code.blamed(self._buffer_name):
            kind = user_code.load(self._buffer_name, config.sources)
            if not (isinstance(kind, type) and issubclass(kind, ReplayBuffer)):
                raise InputError("replay.buffer should name a subclass of rllib_novelty.ReplayBuffer")
            self.buffer: ReplayBuffer = kind(self.setup.config)
        self._episodes_seen = self._updates = 0
        self._reward_sums = np.zeros(3)  # the count of the team's rewards, their sum, and that of their squares

    def add_target[Network: nn.Module](self, network: Network) -> Network:
        """A copy of a network from `add_network`. It is saved, and follows it as the other target networks do."""
        names = [name for name, module in self.modules.items() if module is network]
        if not names:
            raise InputError("add_target: expected a network that `add_network` has returned")
        self.target_modules[names[0]] = target = copy.deepcopy(network).requires_grad_(False).eval()
        return target

    def update(self, batch: Batch) -> list[Losses]:
        keys, due = self._keys, self._store(batch)
        rng = generator(self.config.seed, Stream.MINIBATCHES, self._env_steps)
        for _ in range(due if len(self.buffer.episodes) >= keys.batch_episodes else 0):
            for minibatch in self._passes(*self._sample(rng)):
                (minibatch.share * self.loss(self._evaluate(minibatch))).backward()
            self._log({"grad_norm": self._step()["team"]})
            self._updates += 1
            if not self._updates % math.ceil(keys.target_every / keys.episodes_per_update):
                for name, target in self.target_modules.items():
                    target.load_state_dict(self.modules[name].state_dict())

        shared: Losses = dict.fromkeys(("q_loss", "q_mean", "grad_norm", "bonus_weight"))
        shared |= {"epsilon": value_at(keys.epsilon, self._env_steps), "updates": self._updates}
        shared |= {"buffer_episodes": len(self.buffer.episodes), "buffer_mb": self.buffer.megabytes}
        return [shared | means for means in self._means()]

    def loss(self, minibatch: Minibatch) -> torch.Tensor:
        """The mean squared TD error, in which each episode has the weight that the buffer gave it."""
        estimates, _ = self._mixed(self.modules, minibatch, minibatch.actions)
        targets, counted = self._targets(minibatch)
        errors = (estimates - targets) * counted
        q_loss = (
            self._keys.td_coef * (minibatch.weights * errors.square()).sum() / (len(errors) * minibatch.valid.sum())
        )

        with torch.no_grad(), user_code.blamed(self._buffer_name):
            mean_errors = errors.abs().sum(dim=(0, 1)) / counted.sum(dim=(0, 1))
            self.buffer.update(minibatch.episodes, mean_errors.cpu().numpy())
            self._log({"q_loss": q_loss, "q_mean": (estimates * counted).sum() / counted.sum()}, minibatch.share)
        return q_loss + self._extra_loss(minibatch.replace(targets=targets))

    @torch.no_grad()
    def _targets(self, minibatch: Minibatch) -> tuple[torch.Tensor, torch.Tensor]:
        """The lambda-returns, and which of them count. With a mixer their first axis has one entry, the team's."""
        # Double Q-learning: the networks choose the next action, and their targets value it.
        best = masked_logits(minibatch.outputs, minibatch.masks).argmax(dim=-1)
        values, _ = self._mixed(self.target_modules, self._evaluate(minibatch, self.target_modules), best)

        valid, present, opens = map(minibatch.array, ("valid", "present", "opens"))
        rewards = self._standardised(
            minibatch.array("rewards") + minibatch.bonus_factor * minibatch.array("bonuses")
        )
        if self._overrides("extra_rewards"):
            rewards = rewards + self._extra_rewards(minibatch)
        if MIXER in self.modules:
            rewards, counted = rewards.mean(axis=0, keepdims=True), valid[None]
            has_value = present.any(axis=0, keepdims=True)
        else:  # an agent's own episode may end before the team's
            counted, has_value = present & valid, present & ~opens
        if not self._keys.bootstrap_time_limits:
            has_value = has_value & valid
        next_values = np.roll(values.cpu().numpy() * has_value, -1, axis=1)
        ended = ~(np.roll(has_value & valid, -1, axis=1) & valid)
        targets = q_lambda(rewards, next_values, ended, self._keys.trace, self.config.common.gamma)
        return self._tensor(targets), self._tensor(counted)

    def _standardised(self, rewards: np.ndarray) -> np.ndarray:
        count, total, squares = self._reward_sums
        variance = squares / count - (total / count) ** 2 if count else 0.0
        return (
            (rewards - total / count) / math.sqrt(variance)
            if variance > LEAST_VARIANCE * squares / max(count, 1)
            else rewards
        )

    # Into the buffer, and out of it.

    @cached_property
    def _episodes(self) -> Episodes:
        """Made on first use, by when `build` has named its columns."""
        return Episodes(self.config, self.module_of(0).policy.layout, self.setup, self._stored_columns)

    def _store(self, batch: Batch) -> int:
        """Puts the episodes that have ended into the buffer, and returns the number of updates that are due."""
        self._history.add_batch(batch)
        if self._keys.standardise_rewards:
            rewards = batch["rewards"].mean(axis=0, dtype=float)
            self._reward_sums += rewards.size, rewards.sum(), np.square(rewards).sum()
        episodes, inputs = self._episodes.completed_by(batch, self._whole(batch))
        with user_code.blamed(self._buffer_name):
            for episode in episodes:
                self.buffer.add(episode)
        self._keep_to_the_limits()
        for module_id, agents in self.agents_of.items() if self.config.model.standardise else ():
            self._update_statistics(module_id, "actor", inputs[agents].reshape(-1, inputs.shape[-1]))
        before, self._episodes_seen = self._episodes_seen, self._episodes_seen + len(episodes)
        return int(self._episodes_seen / self._keys.episodes_per_update) - int(
            before / self._keys.episodes_per_update
        )

    def _keep_to_the_limits(self) -> None:
        keys, buffer = self._keys, self.buffer
        while (count := len(buffer.episodes)) > keys.buffer_episodes or buffer.megabytes > keys.buffer_mb:
            if count <= keys.batch_episodes:
                raise InputError(
                    f"replay.buffer_mb: {keys.buffer_mb:g} MB hold fewer than {count} of these episodes, and a "
                    f"minibatch has {keys.batch_episodes}. Raise it, or lower replay.batch_episodes"
                )
            with user_code.blamed(self._buffer_name):
                buffer.evict()
                if len(buffer.episodes) >= count:
                    raise InputError("evict should remove an episode from `self.episodes`")

    def _sample(self, rng: np.random.Generator) -> tuple[Sequence[Episode], np.ndarray]:
        with user_code.blamed(self._buffer_name):
            episodes, weights = self.buffer.sample(self._keys.batch_episodes, rng)
            if not len(episodes) or np.shape(weights) != (len(episodes),) or not np.isfinite(weights).all():
                raise InputError("sample should return some episodes, and a finite weight for each")
        return episodes, np.asarray(weights, np.float32)

    def _passes(self, episodes: Sequence[Episode], weights: np.ndarray) -> Iterator[Minibatch]:
        """A minibatch in parts, each with its `share` of the steps. Episodes of like length go together."""
        steps, factor = np.array([episode.steps for episode in episodes]), self._bonus_factor(episodes)
        self._log({"bonus_weight": factor})
        most_steps = PASS_STEPS if self.device.type == "cpu" else PASS_STEPS_ON_A_GPU
        most_rows = min(most_steps // self.env.num_agents, PASS_NUMBERS // self._episodes.width)
        waiting = np.argsort(-steps, kind="stable")
        while len(waiting):
            taken, waiting = np.split(waiting, [max(most_rows // (steps[waiting[0]] + 1), 1)])
            own, share = [episodes[index] for index in taken], float(steps[taken].sum() / steps.sum())
            minibatch = self._episodes.minibatch(own, self.agents_of, self.device)
            yield minibatch.replace(
                episodes=own, weights=self._tensor(weights[taken]), share=share, bonus_factor=factor
            )

    def _bonus_factor(self, episodes: Sequence[Episode]) -> float:
        """On the stored bonuses.

        It makes those of an episode that share of the task's reward which is their weight.
        """
        if self._keys.bonus_weight is None:
            return self._bonus_weight()
        unit = float(self._history.spans.max()) or self.env.goal_reward or 1.0
        discounted_bonus = float(np.mean([episode.discounted_bonus for episode in episodes]))
        return self._bonus_weight() * unit / discounted_bonus if discounted_bonus else 0.0

    def set_weights(self, weights: State) -> None:
        """The target networks follow at once, or they would teach the old values back."""
        super().set_weights(weights)
        load_weights(self.target_modules, {name: weights[name] for name in weights if name in self.target_modules})

    def get_state(self) -> State:
        return super().get_state() | {
            "targets": weights_of(self.target_modules),
            "buffer": self.buffer.get_state(),
            "running_episodes": self._episodes.get_state(),
            "rewards": self._history.get_state(),
            "reward_sums": self._reward_sums.copy(),
            "counts": np.array([self._episodes_seen, self._updates]),
        }

    def set_state(self, state: State) -> None:
        super().set_state(state)
        load_weights(self.target_modules, state["targets"])
        self.buffer.set_state(state["buffer"])
        self._episodes.set_state(state["running_episodes"])
        self._history.set_state(state["rewards"])
        self._reward_sums = np.array(state.get("reward_sums", self._reward_sums))
        self._episodes_seen, self._updates = state["counts"].tolist()
