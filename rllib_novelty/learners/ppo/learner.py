"""PPO's update: targets from the critics as they are, then epochs of minibatches."""

import math
from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from novelty_envs.batched import RUNNING, Description
from rllib_novelty.bonuses.steps import Losses, State
from rllib_novelty.config.schedules import value_at
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.columns import Batch, without_scouts
from rllib_novelty.learners.learner import Learner
from rllib_novelty.learners.own_loss import OwnLoss
from rllib_novelty.learners.ppo.advantages import Advantages, Targets, Values
from rllib_novelty.learners.ppo.entropy_floor import added_entropy_weight
from rllib_novelty.learners.ppo.extra_loss import ExtraLoss
from rllib_novelty.learners.ppo.fast_gradients import gradients_for
from rllib_novelty.learners.ppo.gradients import Part
from rllib_novelty.learners.ppo.imitation import Imitation, as_batch
from rllib_novelty.learners.ppo.kept_wins import KeptWins, Wins
from rllib_novelty.learners.ppo.loss import Samples, value_metric
from rllib_novelty.learners.ppo.networks import PpoNetworks
from rllib_novelty.learners.views import minibatches, state_views, views_of
from rllib_novelty.networks.statistics import add_to_statistics
from rllib_novelty.policies.views import GroupView, Minibatch, TeamView
from rllib_novelty.seeding import Stream, generator

Views = dict[str, dict[str, GroupView]]  # by module, then by network: "actor", "critic" or "bonus_critic"


class Lesson(NamedTuple):
    """All that one batch is to teach. Every list has an entry for each agent."""

    batch: Batch
    views: Views
    starts: State  # by network: its memory as the chunks began
    team: list[Targets]
    epochs: list[dict[str, int]]  # by network
    imitations: dict[str, Imitation]  # by module
    logs: list[dict[str, list]]  # each metric's values, as they come


class PpoLearner(Learner):
    """PPO, with an actor and a critic for each agent or each group that shares weights. It is `learner: ppo`."""

    def __init__(self, config: TrialConfig, env: Description) -> None:
        super().__init__(config, env, partial(PpoNetworks, config, env))
        self.advantages = Advantages(config, env.num_agents)
        self.kept_wins = KeptWins(config.ppo)
        policies = [self.module_of(agent).policy for agent in range(env.num_agents)]
        self._extra_loss = ExtraLoss(config, policies, self.device) if config.ppo.extra_loss else None
        self._gradients_of = gradients_for(self.module_of(0), config.ppo.clip)
        self._critic_states: State = {}  # by critic, [agent, hidden, env]: a memory's, at the last batch's end

    @property
    def lacking_wins(self) -> float:
        return self.kept_wins.lacking

    def update(self, batch: Batch) -> list[Losses]:
        lesson = self._lesson(batch)
        self._train(lesson, list(self.agents_of))
        for (
            module_id,
            by_network,
        ) in lesson.views.items():  # last, so that a batch is learned from as it was sampled
            for name, view in by_network.items():
                add_to_statistics(getattr(self.modules[module_id], name), view.inputs)
        return [self._metrics(*of_agent) for of_agent in zip(lesson.logs, lesson.team, strict=True)]

    def _lesson(self, batch: Batch) -> Lesson:
        """The targets, from the critics as they are."""
        views = self._views(batch)
        values, starts = self._values(batch, views)
        team = self.advantages(batch, values)
        wins, batch = self._wins_to_repeat(batch), without_scouts(batch)
        team = [self._normalised(targets, alive) for targets, alive in zip(team, batch["alive"], strict=True)]
        epochs = self._epochs_of_each_network(batch, team)
        imitations = self._imitations(wins, team) if wins else {}
        return Lesson(batch, views, starts, team, epochs, imitations, [defaultdict(list) for _ in team])

    def _train(self, lesson: Lesson, module_ids: list[str]) -> None:
        """The epochs, for those modules."""
        batch, ppo = lesson.batch, self.config.ppo
        lr = value_at(ppo.lr, batch["env_steps"])

        # The minibatches, made ready once.
        dealt = minibatches(self.config, batch["env_steps"], in_order=self.has_extra_loss)
        coefs = {agent: self._entropy_coef(batch, agent) for name in module_ids for agent in self.agents_of[name]}
        parts = [{name: self._part(lesson, minibatch, name, coefs) for name in module_ids} for minibatch in dealt]
        gradients = [{name: self._gradients_of(part) for name, part in own.items()} for own in parts]
        own_loss = self._own_loss(lesson, dealt) if self.has_extra_loss else None

        for epoch in range(ppo.epochs):
            for number, of_minibatch in enumerate(parts):
                if own_loss:
                    own_loss.add_gradients(number, module_ids)
                for module_id, part in of_minibatch.items():
                    agents = self.agents_of[module_id]
                    due = [
                        [name for name, count in lesson.epochs[agent].items() if epoch < count and len(own.actions)]
                        for agent, own in zip(agents, part.samples, strict=True)
                    ]
                    if any(due):
                        metrics = gradients[number][module_id].add(due, with_drift=epoch == ppo.epochs - 1)
                        norm = self._step(module_id, set().union(*due), lr)
                        for agent, own in zip(agents, metrics, strict=True):
                            for name, value in (own and own | {"grad_norm": norm}).items():
                                lesson.logs[agent][name].append(value)
                self.step_own_networks(lr)
            for module_id in filter(lesson.imitations.__contains__, module_ids):
                lesson.imitations[module_id].loss().backward()
                self._step(module_id, {"actor", "critic"}, lr)

    def _own_loss(self, lesson: Lesson, dealt: list[Minibatch]) -> OwnLoss:
        views = {module_id: by_network["actor"] for module_id, by_network in lesson.views.items()}
        advantages = np.stack([targets.advantages for targets in lesson.team])
        return OwnLoss(self, lesson.batch, views, dealt, advantages=advantages)

    def _views(self, batch: Batch) -> Views:
        module, critic, recurrent = self.module_of(0), self.config.ppo.critic, self.config.common.recurrent
        of_actors = self.grouped(views_of(batch, module.policy.layout, self.env.mask_columns, recurrent))
        kind = TeamView if self.config.has_team_critic else GroupView
        if critic == "state":
            of_critics = self.grouped(state_views(batch, module.critic_layout, recurrent), kind)
        elif critic == "central":
            of_critics = self.grouped(views_of(batch, module.critic_layout, self.env.mask_columns, recurrent), kind)
        else:
            of_critics = of_actors
        return {
            name: {"actor": of_actors[name]} | dict.fromkeys(module.critics, of_critics[name]) for name in of_actors
        }

    def _values(self, batch: Batch, views: Views) -> tuple[list[dict[str, Values]], State]:
        """Each agent's, by critic. Then each network's memory as the chunks began, [agent, hidden, chunk, env]."""
        team: list[dict[str, Values]] = [{} for _ in batch["steps"]]
        starts, chunk = {"actor": batch["chunk_states"]}, self.config.common.chunk_steps
        for name in self.module_of(0).critics:
            carried = self._critic_states.get(name, np.zeros_like(batch["actor_state"]))
            edges = np.repeat(carried[:, :, None], starts["actor"].shape[2] + 1, axis=2)  # the last is the end's
            for module_id, agents in self.agents_of.items():
                module, ended = self.modules[module_id], batch["endings"][agents] != RUNNING
                predictions = views[module_id][name].predict(module.critics[name], carried[agents], ended)
                for agent, (before, after, states) in zip(agents, predictions, strict=True):
                    team[agent][name] = Values(*(module.values_of(name, own[..., 0]) for own in (before, after)))
                    edges[agent, :, 1:] = states[chunk - 1 :: chunk].transpose(2, 0, 1)
            starts[name], self._critic_states[name] = edges[:, :, :-1], edges[:, :, -1].copy()
        return team, starts

    def _normalised(self, targets: Targets, alive: np.ndarray) -> Targets:
        """The policy's advantages get a mean of 0 and a deviation of `size` over the agent's whole batch."""
        advantages = np.maximum(targets.advantages, 0) if self.config.ppo.optimistic else targets.advantages
        (counted,) = _kept(alive, advantages)
        if not len(counted):
            return targets
        return targets._replace(advantages=(advantages - counted.mean()) * (targets.size / (counted.std() + 1e-5)))

    def _epochs_of_each_network(self, batch: Batch, team: list[Targets]) -> list[dict[str, int]]:
        """For each agent, the networks that have anything to learn. Each value scale is moved to the new targets.

        A critic whose values and targets are all 0 has not, as with `ppo.normalise_values` before any pay.
        """
        epochs = [{"actor": self.config.ppo.epochs} for _ in team]
        for module_id, agents in self.agents_of.items():
            module, acting = self.modules[module_id], [agent for agent in agents if batch["alive"][agent].any()]
            for name, critic in module.critics.items() if acting else ():
                estimates = [team[agent].estimates[name] for agent in acting]
                if module.value_scales:
                    targets = [estimate.targets[estimate.fitted] for estimate in estimates]
                    module.value_scales[name].update(np.concatenate(targets), critic)
                if any(estimate.targets.any() or estimate.values.any() for estimate in estimates):
                    for agent in acting:
                        epochs[agent][name] = self._critics_epochs(name, agent)
        return epochs

    def _critics_epochs(self, critic: str, agent: int) -> int:
        """The bonus's may take only that share of the epochs which the bonus keeps of its weight."""
        ppo = self.config.ppo
        recedes = critic == "bonus_critic" and ppo.bonus_critic_recedes and ppo.bonus_weight is not None
        return math.ceil(ppo.epochs * self.advantages.history.bonus_shares[agent]) if recedes else ppo.epochs

    def _entropy_coef(self, batch: Batch, agent: int) -> float:
        ppo, steps = self.config.ppo, batch["steps"][agent]
        coef = value_at(ppo.entropy_coef, batch["env_steps"])
        if not (ppo.entropy_floor and self.advantages.history.is_silent[agent]):
            return coef
        rows, log_probs = _kept(batch["alive"][agent], steps.before, batch["log_probs"][agent])
        uniform = self.module_of(agent).policy.distribution.uniform_entropies(
            steps.observations[:, self.env.mask_columns]
        )
        return coef + added_entropy_weight(ppo.entropy_floor, log_probs, uniform[rows])

    def _part(self, lesson: Lesson, minibatch: Minibatch, module_id: str, entropy_coefs: dict[int, float]) -> Part:
        """One group's part of a minibatch, made ready for all epochs."""
        batch, whole, starts, team = lesson.batch, lesson.views[module_id], lesson.starts, lesson.team
        module, agents = self.modules[module_id], self.agents_of[module_id]
        distinct = {view: view.part(minibatch) for view in set(whole.values())}
        views = {name: distinct[view] for name, view in whole.items()}
        own_starts = {name: [minibatch.start_of(starts[name][agent]) for agent in agents] for name in views}
        part = Part(module, views, own_starts, [], [], [])
        for member, agent in enumerate(agents):
            view, alive = views["actor"].views[member], minibatch.of(batch["alive"][agent])
            columns = batch["steps"][agent].actions, batch["log_probs"][agent], team[agent].advantages
            rows, old_values, targets = {}, {}, {}
            rows["actor"], actions, log_probs, advantages = _kept(
                alive, view.output_rows, *map(minibatch.of, columns)
            )
            for name, estimate in team[agent].estimates.items():
                fitted, *in_rewards = map(minibatch.of, (estimate.fitted, estimate.values, estimate.targets))
                rows[name], *in_rewards = _kept(fitted, views[name].views[member].output_rows, *in_rewards)
                old_values[name], targets[name] = (module.outputs_of(name, array) for array in in_rewards)
            part.samples.append(Samples(actions, log_probs, advantages, old_values, targets, entropy_coefs[agent]))
            part.rows.append(rows)
            if self._extra_loss:
                part.extras.append(self._extra_loss.objective(batch, agent, minibatch, view))
        return part

    def _wins_to_repeat(self, batch: Batch) -> Wins | None:
        """This batch's are kept first."""
        if not self.config.ppo.kept_wins:
            return None
        self.kept_wins.add(batch, self.advantages.history.bars)
        return self.kept_wins.draw(generator(self.config.seed, Stream.KEPT_WINS, batch["env_steps"]))

    def _imitations(self, wins: Wins, team: list[Targets]) -> dict[str, Imitation]:
        """By module. What follows a win is taken to be worth as much as this batch's steps are on average."""
        views, imitations = self._views(as_batch(wins)), {}
        for module_id, agents in self.agents_of.items():
            later = {agent: float(team[agent].estimates["critic"].values.mean()) for agent in agents}
            imitations[module_id] = Imitation(wins, self.modules[module_id], views[module_id], later)
        return {module_id: imitation for module_id, imitation in imitations.items() if imitation.has_steps}

    def _step(self, module_id: str, networks: set[str], lr: float) -> float:
        """Returns the norm of the actor's gradient."""
        norms = {name: self.optimizers[f"{module_id}_{name}"].step(lr) for name in networks}
        return norms["actor"]

    def _metrics(self, log: dict[str, list], targets: Targets) -> Losses:
        """Means over the optimiser's steps. An agent that never acted has blanks."""
        extra = ["extra_loss"] if self._extra_loss else []
        names = "policy_loss", *map(value_metric, targets.estimates), *extra, "entropy", "kl", "clip_fraction"
        metrics: Losses = dict.fromkeys([*names, "grad_norm"], 0.0 if log else None)
        metrics |= {name: float(sum(values)) / len(values) for name, values in log.items()}
        task = targets.estimates["critic"]
        wanted, errors = _kept(task.fitted, task.targets, task.advantages)
        variance = float(wanted.var()) if len(wanted) else 0.0
        metrics["explained_variance"] = 1 - float(errors.var()) / variance if variance else None
        return metrics | {"bonus_weight": targets.bonus_weight}

    def get_state(self) -> State:
        critic_states = {f"{name}s": states for name, states in self._critic_states.items()}
        state = super().get_state() | {"advantages": self.advantages.get_state() | critic_states}
        return state | ({"kept_wins": self.kept_wins.get_state()} if self.config.ppo.kept_wins else {})

    def set_state(self, state: State) -> None:
        super().set_state(state)
        if self.config.ppo.kept_wins:
            self.kept_wins.set_state(state["kept_wins"])
        carried = state["advantages"]
        self.advantages.set_state(carried)
        self._critic_states = {
            name: carried[f"{name}s"] for name in self.module_of(0).critics if f"{name}s" in carried
        }


def _kept(is_kept: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
    """Each column [time, env, ...] as [sample, ...]."""
    if is_kept.all():
        return [column.reshape(is_kept.size, *column.shape[2:]) for column in columns]
    return [column[is_kept] for column in columns]
