"""PPO (Schulman et al., 2017) for a team: IPPO, or MAPPO with a central critic. Its keys are in `ppo_config.py`.

Any edit to this file's loss takes effect. docs/development.md says what then happens to the speed.
"""

from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import nn

from novelty_envs.batched import Description
from rllib_novelty.algorithms.actor_loss import ActorLoss
from rllib_novelty.algorithms.advantages import Advantages, Targets, Values, counted
from rllib_novelty.algorithms.learner import ADAM_EPSILON, Learner
from rllib_novelty.algorithms.self_imitation import SelfImitationBuffer
from rllib_novelty.config.schedules import value_at
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.data.batch import Batch
from rllib_novelty.data.minibatch import Minibatch, agent_means, inputs_of
from rllib_novelty.data.steps import Losses, State
from rllib_novelty.models.actor_critic import ActorCriticNetworks
from rllib_novelty.models.adam import Adam
from rllib_novelty.models.soap import Soap
from rllib_novelty.seeding import Stream, generator

HUBER_DELTA = 10.0
LARGEST_ADDED_ENTROPY_COEF = 0.3  # under `ppo.entropy_floor`, for a policy with no entropy at all
SOAP_FACTORS = {"actor": 2.5, "critic": 1.5}  # of the learning rate. The bonus's critic keeps Adam
SMALL_DEVIATION = 0.3  # of a Gaussian policy, in standard units
SMALL_ENTROPY = 1 / 6  # as a share of a uniform policy's
ByName = dict[str, torch.Tensor]


def ppo_loss(minibatch: Minibatch, values: ByName, clip: float) -> tuple[ByName, ByName]:
    """Each network's loss, and the policies' metrics, all [agent]. `values` are those of the critics that learn."""
    acted, advantages = minibatch.acted, minibatch.advantages
    log_ratio = (minibatch.log_probs - minibatch.old_log_probs).masked_fill(~acted, 0)
    ratio = log_ratio.exp()
    clipped_ratio = ratio.clamp(1 - clip, 1 + clip)
    policy_loss = -agent_means(torch.min(ratio * advantages, clipped_ratio * advantages), acted)
    entropy = agent_means(minibatch.entropies, acted)
    losses = {"actor": policy_loss - minibatch.entropy_coefs * entropy}

    for critic, value in values.items():
        old, target, fitted = (getattr(minibatch, f"{critic}_{name}") for name in ("values", "targets", "fitted"))
        clipped_value = value.clamp(old - clip, old + clip)
        losses[critic] = agent_means(torch.max(huber(value, target), huber(clipped_value, target)), fitted)

    change = log_ratio.detach().expm1()
    kl, is_clipped = change - log_ratio.detach(), (change.abs() > clip).float()
    drift = {"kl": agent_means(kl, acted), "clip_fraction": agent_means(is_clipped, acted)}
    return losses, {"policy_loss": policy_loss, "entropy": entropy} | drift


def self_imitation_loss(minibatch: Minibatch, values: torch.Tensor) -> torch.Tensor:
    """[agent]. The first term keeps the actions that won in use. The second makes states near a win look good."""
    by_step = -minibatch.weights * minibatch.log_probs + huber(values, minibatch.returns)
    return agent_means(by_step, minibatch.acted)


def huber(values: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return nn.functional.huber_loss(values, targets, reduction="none", delta=HUBER_DELTA)


def entropy_share(log_probs: np.ndarray, uniform: np.ndarray) -> float:
    """A policy's entropy as a share of a uniform policy's, or 1 if it had no choice.

    The arrays are [step]: the log-probability of the action that was taken, and a uniform policy's entropy there.
    """
    most = float(uniform.sum())
    return max(-float(log_probs.sum()), 0) / most if most > 0 else 1.0


def added_entropy_coef(floor: float, share: float) -> float:
    """On the bonus alone, an action that one tour does not need dies out. This keeps it until the first reward."""
    return LARGEST_ADDED_ENTROPY_COEF * max(1 - share / floor, 0)


def value_metric(critic: str) -> str:
    return critic.replace("critic", "value_loss")


class PpoLearner(Learner):
    """PPO, with an actor and a critic for each agent or each group that shares weights. It is `learner: ppo`."""

    def __init__(self, config: TrialConfig, env: Description) -> None:
        super().__init__(config, env, partial(ActorCriticNetworks, config, env))
        self._critics = list(self.module_of(0).critics)  # "critic", and "bonus_critic" if there is one
        self._critic_states: State = {}  # by critic, [agent, hidden, env]: its memory at the last batch's end
        self._advantages = Advantages(config.ppo, env.num_agents, config.novelty.least_weight)
        self._self_imitation = SelfImitationBuffer(config.ppo, config.learner_needs_state)
        self._actor_loss = ActorLoss(self) if config.ppo.extra_loss else None

    def _optimizer_for(self, part: str, network: nn.Module) -> Adam:
        if self._keys.optimiser == "soap" and part in SOAP_FACTORS:
            return Soap(network, ADAM_EPSILON, self._keys.grad_clip)
        return super()._optimizer_for(part, network)

    def update(self, batch: Batch) -> list[Losses]:
        whole = self._on_policy(batch)
        batch = self._with_extra_rewards(batch, whole)
        critics = self._critics if self.wants_bonus else ["critic"]
        values = {critic: self._predict(critic, whole) for critic in critics}
        targets = self._advantages(batch, values, value_at(self._coef, self._env_steps))
        epochs = self._epochs(whole, targets)
        if self._keys.optimiser == "soap" and self._advantages.history.wins_are_common:
            self._start_soap(batch, whole.array("acted"))  # before that, it would fit the noise of the few
        whole = self._with_targets(whole, batch, targets)
        self._train(whole, self._split(whole), epochs, self._trajectories(batch, targets))

        for network, by_module in whole.inputs.items():  # last, so that a batch is learned from as it was sampled
            for module_id, inputs in by_module.items():
                self._update_statistics(module_id, network, inputs.rows)
        return self._metrics(targets)

    def _start_soap(self, batch: Batch, acted: np.ndarray) -> None:
        """SOAP's steps keep their size however small the gradient is, so an actor's must shrink with its noise.

        Otherwise a policy that is almost deterministic drifts, until it fails and has no noise left to recover by.
        """
        for name, agents in self.agents_of.items():
            if deviations := self.modules[name].policy.distribution.log_std().exp().tolist():
                noise = min(deviations) / SMALL_DEVIATION
            else:
                noise = self._entropy_share(batch, agents, acted) / SMALL_ENTROPY
            for part, share in (("actor", min(noise, 1.0)), ("critic", 1.0)):
                cast(Soap, self.optimizers[f"{name}_{part}"]).start(SOAP_FACTORS[part] * share)

    def _train(
        self,
        whole: Minibatch,
        minibatches: list[Minibatch],
        epochs: dict[str, np.ndarray],
        trajectories: Minibatch | None,
    ) -> None:
        """`epochs` says, by network, for how many each agent's steps train it."""
        have_acted = [minibatch.array("acted").any(axis=(1, 2)) for minibatch in minibatches]
        for epoch in range(self._keys.epochs):
            for minibatch, has_acted in zip(minibatches, have_acted, strict=True):
                learns = {network: has_acted & (epoch < counts) for network, counts in epochs.items()}
                self._backward(minibatch, learns, is_last_epoch=epoch == self._keys.epochs - 1)
                norms = self._step()
                self._log(
                    {"grad_norm": [float(norms[f"{name}_actor"]) for name in self.module_ids]}, learns["actor"]
                )
            if trajectories is not None:
                self._imitate(trajectories, epochs["actor"] > 0)

    def _backward(self, minibatch: Minibatch, learns: dict[str, np.ndarray], is_last_epoch: bool) -> None:
        loss = self.loss(self._evaluate(minibatch.replace(learns=learns, is_last_epoch=is_last_epoch)))
        if loss.requires_grad:
            loss.backward()

    def loss(self, minibatch: Minibatch) -> torch.Tensor:
        learns = minibatch.learns
        values = {critic: self.critic_values(minibatch, critic) for critic in self._critics if learns[critic].any()}
        losses, metrics = ppo_loss(minibatch, values, self._keys.clip)
        self._log_losses(metrics, {critic: losses[critic] for critic in values}, learns, minibatch.is_last_epoch)
        total = sum((self._tensor(self._shares * learns[network]) * own).sum() for network, own in losses.items())
        return total + self._extra_loss(minibatch)

    def _extra_loss(self, minibatch: Minibatch) -> Any:
        return super()._extra_loss(minibatch) + (self._actor_loss(minibatch) if self._actor_loss else 0)

    def _imitate(self, trajectories: Minibatch, agents: np.ndarray) -> None:
        """One step on the self-imitation loss of those `agents`."""
        if (learns := agents & trajectories.array("acted").any(axis=(1, 2))).any():
            trajectories = self._evaluate(trajectories.replace(learns={"actor": learns, "critic": learns}))
            losses = self_imitation_loss(trajectories, self.critic_values(trajectories))
            (self._tensor(self.exploration * self._shares * learns) * losses).sum().backward()
            self._step()

    # The networks as they are now.

    def _evaluate(self, minibatch: Minibatch, modules: Any = None) -> Minibatch:
        minibatch, by_module = super()._evaluate(minibatch), []
        for name, agents in self._members.items():
            with torch.set_grad_enabled(torch.is_grad_enabled() and minibatch.trains("actor", agents)):
                own = minibatch.outputs[agents], minibatch.masks[agents], minibatch.actions[agents]
                by_module.append(self.modules[name].policy.evaluate(*own))
        log_probs, entropies = map(self._in_agent_order, zip(*by_module, strict=True))
        return minibatch.replace(log_probs=log_probs, entropies=entropies)

    def critic_values(self, minibatch: Minibatch, critic: str = "critic") -> torch.Tensor:
        """[agent, time, column], with gradients. With `ppo.normalise_values` they are standardised."""
        by_module = self._run(critic, minibatch, self.modules)  # a team's critic has an output for each member
        return self._in_agent_order([outputs.movedim(-1, 1).flatten(0, 1) for outputs, _ in by_module])

    # The targets, from the critics as they were when the batch was sampled.

    def _on_policy(self, batch: Batch) -> Minibatch:
        whole, layout = super()._on_policy(batch), self.module_of(0).critic_layout
        inputs = whole.inputs["actor"] if self._keys.critic == "own" else inputs_of(batch, layout, self.agents_of)
        for critic in self._critics:
            whole.inputs[critic], whole.starts[critic] = inputs, np.zeros_like(whole.starts["actor"])
        return whole

    def _predict(self, critic: str, whole: Minibatch) -> Values:
        """In the unit of the rewards. It also notes the critic's memory as each chunk began, and carries it on."""
        starts, chunk = whole.starts[critic], self._chunk_steps
        carried = self._critic_states.get(critic, starts[:, 0].swapaxes(1, 2)).swapaxes(1, 2).copy()
        values = Values(*np.empty((2, *whole.array("acted").shape), np.float32))
        for module_id, agents in self._members.items():
            module, inputs = self.modules[module_id], whole.inputs[critic][module_id]
            *outputs, states = inputs.predict(module.critics[critic], carried[agents][: len(inputs.steps)])
            for column, own in zip(values, outputs, strict=True):
                column[agents] = module.values_of(critic, np.moveaxis(own, -1, 1).reshape(-1, *column.shape[1:]))
            starts[agents, 0], starts[agents, 1:] = carried[agents], states[:, chunk - 1 : -1 : chunk]
            carried[agents] = states[:, -1]
        self._critic_states[critic] = carried.swapaxes(1, 2).copy()
        return values

    def _epochs(self, whole: Minibatch, targets: Targets) -> dict[str, np.ndarray]:
        """By network, [agent]. It also moves each critic's value scale to the new targets.

        A critic whose values and targets are all 0 has nothing to learn, as before the first reward.
        """
        ppo, has_acted = self._keys, [acted.any() for acted in whole.array("acted")]
        epochs = {network: np.zeros(len(has_acted)) for network in self._critics}
        for module_id, agents in self.agents_of.items():
            module, acting = self.modules[module_id], [agent for agent in agents if has_acted[agent]]
            for critic, (values, _, wanted, fitted) in targets.estimates.items() if acting else ():
                if module.value_scales:
                    own = np.concatenate([counted(fitted[agent], wanted[agent]) for agent in acting])
                    module.value_scales[critic].update(own, module.critics[critic])
                if any(wanted[agent].any() or values[agent].any() for agent in acting):
                    epochs[critic][acting] = ppo.epochs
        if "bonus_critic" in epochs and ppo.bonus_critic_recedes and ppo.bonus_weight is not None:
            epochs["bonus_critic"] = np.ceil(epochs["bonus_critic"] * self._advantages.history.bonus_shares)
        return {"actor": np.where(targets.is_noise, 0, ppo.epochs)} | epochs

    def _with_targets(self, whole: Minibatch, batch: Batch, targets: Targets) -> Minibatch:
        columns: dict[str, Any] = {"advantages": targets.advantages, "old_log_probs": batch["log_probs"]}
        for critic, estimate in targets.estimates.items():
            columns[f"{critic}_values"] = partial(self._as_outputs, critic, estimate.values)
            columns[f"{critic}_targets"] = partial(self._as_outputs, critic, estimate.targets)
            columns[f"{critic}_fitted"] = estimate.fitted
        coefs = [self._entropy_coef(batch, agent, whole.array("acted")) for agent in range(self.env.num_agents)]
        return whole.with_columns(**columns).replace(entropy_coefs=self._tensor(np.array(coefs, np.float32)))

    def _as_outputs(self, critic: str, values: np.ndarray) -> np.ndarray:
        """From the unit of the rewards to that of the critic's outputs."""
        return np.stack([self.module_of(agent).outputs_of(critic, own) for agent, own in enumerate(values)])

    def _entropy_coef(self, batch: Batch, agent: int, acted: np.ndarray) -> float:
        coef, floor = value_at(self._keys.entropy_coef, self._env_steps), self._keys.entropy_floor
        if floor and self._advantages.history.is_silent[agent]:
            coef += added_entropy_coef(floor, self._entropy_share(batch, [agent], acted))
        return coef

    def _entropy_share(self, batch: Batch, agents: list[int], acted: np.ndarray) -> float:
        """Of those agents together, over the steps at which they `acted`, [agent, time, env]."""
        uniform = []
        for agent in agents:
            steps, distribution = batch["steps"][agent], self.module_of(agent).policy.distribution
            by_row = distribution.uniform_entropies(steps.observations[:, self.env.mask_columns])
            uniform.append(by_row[counted(acted[agent], steps.before)])
        return entropy_share(counted(acted[agents], batch["log_probs"][agents]), np.concatenate(uniform))

    def _trajectories(self, batch: Batch, targets: Targets) -> Minibatch | None:
        """Those to imitate.

        What follows a win is taken to be worth as much as this batch's steps are on average.
        """
        if not self._keys.kept_wins:
            return None
        history, rng = self._advantages.history, generator(self.config.seed, Stream.SELF_IMITATION, self._env_steps)
        self._self_imitation.add(batch, history.wins)
        if not (self.exploration and history.is_safe_to_imitate and (drawn := self._self_imitation.draw(rng))):
            return None
        later = targets.estimates["critic"].values.mean(axis=(1, 2))[:, None]
        weights, returns = (
            np.moveaxis(own, 0, 2) for own in (drawn.weights, drawn.returns + later * drawn.discounts)
        )
        whole = self._on_policy(drawn.as_batch(self.setup.memory_size))
        return whole.with_columns(weights=weights, returns=self._as_outputs("critic", returns))

    @property
    def exploration(self) -> float:
        return self._advantages.history.team_exploration if self._keys.kept_wins else 0.0

    @property
    def wants_bonus(self) -> bool:
        return self._keys.bonus_weight is None or bool(self._advantages.history.bonus_shares.any())

    # Metrics and state.

    def _log_losses(self, of_actors: dict, of_critics: dict, learns: dict[str, np.ndarray], is_last: bool) -> None:
        """How far the policies have moved is logged for the last epoch only."""
        left_out = () if is_last else ("kl", "clip_fraction")
        self._log({name: own for name, own in of_actors.items() if name not in left_out}, learns["actor"])
        for critic, losses in of_critics.items():
            self._log({value_metric(critic): losses}, learns[critic])

    def _metrics(self, targets: Targets) -> list[Losses]:
        """Means over the optimiser's steps. An agent that never acted has blanks."""
        extra, task = ["extra_loss"] if self._actor_loss else [], targets.estimates["critic"]
        names = (
            "policy_loss",
            *map(value_metric, self._critics),
            *extra,
            "entropy",
            "kl",
            "clip_fraction",
            "grad_norm",
        )
        team = []
        for agent, means in enumerate(self._means()):
            metrics: Losses = dict.fromkeys(names, 0.0 if "grad_norm" in means else None)
            wanted, errors = (counted(task.fitted[agent], own[agent]) for own in (task.targets, task.advantages))
            variance = float(wanted.var()) if len(wanted) else 0.0
            metrics["explained_variance"] = 1 - float(errors.var()) / variance if variance else None
            team.append(metrics | {"bonus_weight": float(targets.bonus_weights[agent])} | means)
        return team

    def get_state(self) -> State:
        critic_states = {f"{name}s": states for name, states in self._critic_states.items()}
        state = super().get_state() | {"advantages": self._advantages.get_state() | critic_states}
        return state | ({"kept_wins": self._self_imitation.get_state()} if self._keys.kept_wins else {})

    def set_state(self, state: State) -> None:
        super().set_state(state)
        if self._keys.kept_wins:
            self._self_imitation.set_state(state["kept_wins"])
        self._advantages.set_state(carried := state["advantages"])
        self._critic_states = {name: carried[f"{name}s"] for name in self._critics if f"{name}s" in carried}
