"""PQN's update: targets from the networks as they are, then epochs of minibatches on the squared error."""

from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from novelty_envs.batched import RUNNING, Description, terminates
from rllib_novelty.bonuses.steps import Losses, State
from rllib_novelty.config.schedules import value_at
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.columns import Batch, takes_part
from rllib_novelty.learners.learner import Learner
from rllib_novelty.learners.own_loss import OwnLoss
from rllib_novelty.learners.pqn.mixer import Mixer
from rllib_novelty.learners.pqn.targets import Rewards
from rllib_novelty.learners.q_learning import MIXER, QNetwork, q_lambda
from rllib_novelty.learners.views import minibatches, views_of
from rllib_novelty.networks.masks import MASKED
from rllib_novelty.networks.statistics import add_to_statistics
from rllib_novelty.policies.views import GroupView, Minibatch, View
from rllib_novelty.seeding import Stream, generator


class Part(NamedTuple):
    """One minibatch, made ready for all epochs. Its n steps stand in one column."""

    views: dict[str, GroupView]  # by module
    starts: list[np.ndarray]  # for each agent, its memory as each chunk began
    chosen: torch.Tensor  # [agent, n]: where the value of its action stands in its module's flattened outputs
    present: torch.Tensor  # [n, agent]: 1 if it takes part
    targets: torch.Tensor  # [n, agent], or [n, 1] for the team
    shares: torch.Tensor  # like the targets: 1 / n, or 0 where nobody takes part
    mixer_view: View | None


class PqnLearner(Learner):
    """Q(lambda) on each fresh batch, with no replay buffer and no target network. It is `learner: pqn`."""

    def __init__(self, config: TrialConfig, env: Description) -> None:
        super().__init__(config, env, partial(QNetwork, config, env))
        self._rewards = Rewards(config, env.num_agents)
        if config.pqn.critic_sees == "state":
            self.add_module(MIXER, Mixer(config, env, generator(config.seed, Stream.MIXER)))

    def update(self, batch: Batch) -> list[Losses]:
        pqn, steps = self.config.pqn, batch["env_steps"]
        layout, is_recurrent = self.module_of(0).policy.layout, self.config.common.recurrent
        views = self.grouped(views_of(batch, layout, self.env.mask_columns, is_recurrent))
        mixer_view = self.modules[MIXER].view(batch) if MIXER in self.modules else None
        rewards, bonus_weight = self._rewards(batch)
        targets = self.targets(batch, rewards, self._next_values(batch, views), mixer_view)

        logs: dict[str, list] = defaultdict(list)
        lr, dealt = value_at(pqn.lr, steps), minibatches(self.config, steps, in_order=self.has_extra_loss)
        parts = [self._part(batch, minibatch, views, mixer_view, targets) for minibatch in dealt]
        own_loss = OwnLoss(self, batch, views, dealt, targets=targets) if self.has_extra_loss else None
        for _ in range(pqn.epochs):
            for number, part in enumerate(parts):
                losses, values = self._backward(part)
                if own_loss:
                    own_loss.add_gradients(number, list(self.agents_of))
                self.step_own_networks(lr)
                norms = {name: optimizer.step(lr) for name, optimizer in self.optimizers.items()}
                logs["q_loss"].append(losses.expand(self.env.num_agents).tolist())
                logs["q_mean"].append(values.tolist())
                logs["grad_norm"].append([float(norms[f"{name}_actor"]) for name in self.module_ids])
        for name, view in views.items():
            add_to_statistics(self.modules[name].actor, view.inputs)
        means = {name: np.mean(by_step, axis=0).tolist() for name, by_step in logs.items()}
        shared = {"epsilon": value_at(pqn.epsilon, steps), "bonus_weight": bonus_weight}
        return [{name: means[name][agent] for name in means} | shared for agent in range(self.env.num_agents)]

    def _next_values(self, batch: Batch, views: dict[str, GroupView]) -> np.ndarray:
        """[agent, time, env]: of the best allowed action after each step, or 0 after the agent's termination."""
        best = np.empty(batch["alive"].shape, np.float32)
        for name, agents in self.agents_of.items():
            ended = batch["endings"][agents] != RUNNING
            predictions = views[name].predict(self.modules[name].actor, batch["actor_state"][agents], ended)
            for agent, view, (_, values, _) in zip(agents, views[name].views, predictions, strict=True):
                allowed = np.where(view.masks[view.after], values, MASKED) if self.env.masked else values
                best[agent] = np.where(batch["steps"][agent].valid, allowed.max(axis=-1), values[..., 0])
        return np.where(terminates(batch["endings"]), np.float32(0), best)

    def targets(
        self, batch: Batch, rewards: np.ndarray, next_values: np.ndarray, mixer_view: View | None
    ) -> np.ndarray:
        """[agent, time, env] without a mixer, and else [1, time, env] for the mean of the agents' rewards."""
        trace, gamma = self.config.pqn.trace, self.config.common.gamma
        if self.config.pqn.mixer == "none":  # the dead choose nothing, so all that they are still paid counts
            traces = [np.where(steps.valid, trace, 1.0) for steps in batch["steps"]]
            by_agent = zip(rewards, next_values, batch["endings"] != RUNNING, traces, strict=True)
            return np.stack([q_lambda(*columns, gamma) for columns in by_agent])
        ended, values = batch["outcomes"] != RUNNING, self.tensor(next_values.reshape(len(next_values), -1).T)
        with torch.no_grad():
            values = self._mixed(values, mixer_view, "after")
        has_terminated = ended & terminates(batch["endings"]).all(axis=0)
        team_values = values.cpu().numpy().reshape(ended.shape) * ~has_terminated
        return q_lambda(rewards.mean(axis=0), team_values, ended, np.full(ended.shape, trace), gamma)[None]

    def _mixed(self, values: torch.Tensor, view: View | None, moment: str) -> torch.Tensor:
        """From [n, agent] to what is fitted: the same, or [n, 1] for the team, "before" or "after" the steps."""
        if view:
            return self.modules[MIXER](values, view.inputs, getattr(view, moment).ravel())[:, None]
        return values if self.config.pqn.mixer == "none" else values.sum(dim=1, keepdim=True)

    def _part(
        self,
        batch: Batch,
        minibatch: Minibatch,
        views: dict[str, GroupView],
        mixer_view: View | None,
        targets: np.ndarray,
    ) -> Part:
        def in_columns(arrays: Any) -> np.ndarray:
            return np.stack([minibatch.of(array).ravel() for array in arrays], axis=1)

        views = {name: view.part(minibatch) for name, view in views.items()}
        rows = self.by_agent(
            {
                name: [places[own.output_rows.ravel()] for places, own in zip(view.places, view.views, strict=True)]
                for name, view in views.items()
            }
        )
        actions = in_columns(
            steps.actions * acted for steps, acted in zip(batch["steps"], batch["alive"], strict=True)
        )
        present = in_columns(takes_part(batch)).astype(np.float32)
        counted = present if self.config.pqn.mixer == "none" else present.max(axis=1, keepdims=True)
        return Part(
            views=views,
            starts=[minibatch.start_of(states) for states in batch["chunk_states"]],
            chosen=self.tensor(np.array(rows, np.int64) * self.env.num_actions + actions.T),
            present=self.tensor(present),
            targets=self.tensor(in_columns(targets)),
            shares=self.tensor(counted / len(counted)),
            mixer_view=mixer_view and minibatch.of_view(mixer_view),
        )

    def _backward(self, part: Part) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns the mean squared error for each of the targets' columns, and each agent's mean value."""
        passes = {
            name: view.run_whole(self.modules[name].actor, [part.starts[agent] for agent in self.agents_of[name]])
            for name, view in part.views.items()
        }
        outputs: dict[str, Any] = {name: found.detach().requires_grad_() for name, (found, _) in passes.items()}
        by_agent = zip(self.module_ids, part.chosen, strict=True)
        taken = [outputs[name].flatten().index_select(0, chosen) for name, chosen in by_agent]
        values = torch.stack(taken, dim=1) * part.present
        errors = self._mixed(values, part.mixer_view, "before") - part.targets
        slopes = errors.detach() * part.shares  # of half the mean squared error
        errors.backward(slopes)
        for name, (_, backward) in passes.items():
            backward(outputs[name].grad)
        return (slopes * errors.detach()).sum(dim=0), values.detach().mean(dim=0)

    def get_state(self) -> State:
        return super().get_state() | {"rewards": self._rewards.get_state()}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._rewards.set_state(state["rewards"])
