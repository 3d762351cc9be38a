"""What all learners share: the agents' networks, the hooks that a subclass overrides, the metrics and the state."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from novelty_envs import user_code
from novelty_envs.batched import Description
from novelty_envs.documents import InputError
from rllib_novelty import user_state
from rllib_novelty.config.schedules import value_at
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.data.batch import Batch
from rllib_novelty.data.minibatch import INTERNAL_FIELDS, Minibatch, columns_of, inputs_of
from rllib_novelty.data.steps import Losses, State
from rllib_novelty.models.adam import Adam
from rllib_novelty.models.behaviour import (
    BEHAVIOUR,
    Behaviour,
    LearnerSetup,
    adjusted,
    build_behaviour,
    learner_name,
    learner_setup,
)
from rllib_novelty.models.device import learning_device
from rllib_novelty.models.inputs import InputLayout
from rllib_novelty.models.mlp import InputStatistics
from rllib_novelty.seeding import Stream, generator, trial_globals

ADAM_EPSILON = 1e-5


class Learner(ABC):
    """`modules` holds each set of weights by its name. An agent's has a `policy`, which the sampler runs.

    Methods that are not for a subclass start with `_`, so that they leave its own names free.
    """

    behaviour_class: ClassVar[type[Behaviour] | None] = None  #: Changes how the team acts, if you name one.

    def __init__(
        self, config: TrialConfig, env: Description, build: Callable[[np.random.Generator, list[int]], nn.Module]
    ) -> None:
        """`build` makes the module of some agents, the actor's weights first. Each network gets an optimiser."""
        self.config, self.env, self.agents_of = config, env, config.modules(env)
        self.module_ids = config.module_ids(env)
        self.device = learning_device(config.num_gpus)  #: Where the networks and the minibatches are.
        self.setup = learner_setup(config, env)  #: The sizes, and `estimator_config`.
        self.saved: dict[str, Any] = {}  #: Whatever you put here is kept in checkpoints.
        self._keys: Any = config.updates
        self.modules: Any = nn.ModuleDict()
        self.optimizers: dict[str, Adam] = {}
        for name, agents in self.agents_of.items():
            self.modules[name] = build(generator(config.seed, Stream.POLICY, agents[0]), agents).to(self.device)
            for part, network in self.modules[name].named_children():
                if list(network.parameters()):
                    self.optimizers[f"{name}_{part}"] = self._optimizer_for(part, network)

        self._coef = config.novelty.coef if config.has_bonus else 0.0
        self._env_steps, self._chunk_steps = 0, config.common.chunk_steps
        self._state_encoding = InputLayout.of_state(config, env).encoding
        group_sizes = np.array([len(self.agents_of[name]) for name in self.module_ids], np.float32)
        self._shares = np.ones_like(group_sizes) if config.common.sum_gradients else 1 / group_sizes  # of the loss
        self._members = {name: _as_index(agents) for name, agents in self.agents_of.items()}
        self._own_optimizers: dict[str, tuple[Adam, float | None]] = {}  # each with its own learning rate, if any
        self._stored_columns: dict[str, tuple[int, ...]] = {}
        self._logged: dict[str, list[tuple[Any, Any]]] = defaultdict(list)

        self.behaviour: Any = build_behaviour(config, env)  #: The instance of `behaviour_class` that is trained.
        if self.behaviour is not None:
            if not self._keys.replays and type(self.behaviour).values is not Behaviour.values:
                raise InputError("a behaviour's `values` needs a subclass of ReplayLearner")
            self.add_network(BEHAVIOUR, self.behaviour.train())

    # What a subclass of a built-in learner overrides.

    def build(self, setup: LearnerSetup) -> None:  # noqa: B027
        """Override it to make your own networks, with `add_network`. Their first weights follow the seed."""

    def extra_loss(self, minibatch: Minibatch) -> torch.Tensor:
        """Override it to add one number to the loss of each minibatch. Make it a mean over the valid steps."""
        raise NotImplementedError

    def extra_rewards(self, minibatch: Minibatch) -> torch.Tensor:
        """Override it to add to the rewards: [time, column], or [agent, time, column].

        It runs without gradients.
        """
        raise NotImplementedError

    @abstractmethod
    def loss(self, minibatch: Minibatch) -> torch.Tensor:
        """The number that a step of the optimisers lowers, with `extra_loss` in it."""

    @abstractmethod
    def update(self, batch: Batch) -> list[Losses]:
        """Trains on one iteration's batch, and returns what to log for each agent."""

    # What it calls.

    def add_network[Network: nn.Module](self, name: str, network: Network, lr: float | None = None) -> Network:
        """Returns the network, which is now saved, and trained by Adam on whatever gradient the loss gives it.

        Without `lr` it has the learner's own learning rate.
        """
        if not name.isidentifier() or hasattr(self.modules, name):
            raise InputError(f"add_network: '{name}' is taken, or is no plain name")
        self.modules[name] = network.to(self.device)
        if any(weights.requires_grad for weights in network.parameters()):
            self._own_optimizers[name] = Adam(network.parameters(), 0.0, max_norm=self._keys.grad_clip), lr
        return network

    def store_column(self, name: str, *shape: int) -> None:
        """Call it in `build`.

        Minibatches then have the batch's column of that name, with a `shape` for each step.
        """
        if not name.isidentifier() or name in (*Minibatch.__annotations__, *dir(Minibatch), *INTERNAL_FIELDS):
            raise InputError(f"store_column: '{name}' is taken, or is no plain name")
        self._stored_columns[name] = shape

    def log(self, name: str, value: Any) -> None:
        """Logs the mean of the values that this iteration gives, as `agent_0/learner_NAME`."""
        if not (name.isidentifier() and name.isascii()):
            raise InputError(f"log: expected a name of letters, digits and _, got '{name}'")
        self._log({f"learner_{name}": float(value.detach() if isinstance(value, torch.Tensor) else value)})

    # What the algorithm calls.

    def learn_from(self, batch: Batch) -> list[Losses]:
        """`update`, with what a subclass has logged."""
        self._env_steps = batch["env_steps"]
        self._logged.clear()
        with _blaming(self.config):
            losses = self.update(batch)
        logged = self._means([name for name in self._logged if name.startswith("learner_")])
        return [own | more for own, more in zip(losses, logged, strict=True)]

    @property
    def exploration(self) -> float:
        """From 0 to 1: how far the next batch is to be sampled as `sampling/exploring.py` says."""
        return 0.0

    @property
    def wants_bonus(self) -> bool:
        """If not, the next batch's novelty is 0, which saves the time to compute it."""
        return True

    def module_of(self, agent: int) -> Any:
        return self.modules[self.module_ids[agent]]

    def get_weights(self) -> State:
        return weights_of(self.modules)

    def set_weights(self, weights: State) -> None:
        """Of some or all modules."""
        load_weights(self.modules, weights)

    def get_state(self) -> State:
        """All but the weights. A learner adds whatever else it carries from one batch to the next."""
        state = {"optimizers": {name: optimizer.get_state() for name, optimizer in self.optimizers.items()}}
        if self._own_optimizers or self.saved:
            state["own_optimizers"] = {name: own.get_state() for name, (own, _) in self._own_optimizers.items()}
            with _blaming(self.config):
                state["saved"] = user_state.stored(self.saved, "saved")
        return state

    def set_state(self, state: State) -> None:
        for name, optimizer in self.optimizers.items():
            optimizer.set_state(state["optimizers"][name])
        for name, (optimizer, _) in self._own_optimizers.items():
            optimizer.set_state(state["own_optimizers"][name])
        self.saved = user_state.restored(state.get("saved", {}), self.device)

    # From a batch to minibatches.

    def _whole(self, batch: Batch) -> Minibatch:
        """All of a fresh batch as one minibatch, without the networks' inputs."""
        columns = columns_of(batch, self.env, self.module_of(0).policy.layout.encoding, self._state_encoding)
        for name, shape in self._stored_columns.items() if "env_steps" in batch else ():  # not for self-imitation
            wanted, found = (*batch["alive"].shape, *shape), np.asarray(dict(batch).get(name), np.float32)
            if found.shape != wanted:
                raise InputError(
                    f"store_column: batch['{name}'] should have the shape {wanted}, and has {found.shape}"
                )
            columns[name] = found
        return Minibatch(columns, {}, {"actor": batch["chunk_states"].transpose(0, 2, 3, 1)}, self.device)

    def _on_policy(self, batch: Batch) -> Minibatch:
        """Likewise, with the actors' inputs."""
        inputs = inputs_of(batch, self.module_of(0).policy.layout, self.agents_of)
        return self._whole(batch).replace(inputs={"actor": inputs})

    def _split(self, whole: Minibatch) -> list[Minibatch]:
        """At random, once for all epochs.

        A memory or a subclass's loss gets chunks of time, and else single steps.
        """
        (length, num_envs), count = whole.array("valid").shape, self._keys.minibatches
        if count == 1 and self._chunk_steps == length:
            return [whole]
        rng = generator(self.config.seed, Stream.MINIBATCHES, self._env_steps)
        if not (self.setup.memory_size or self._overrides("extra_loss")):
            return [whole.part(steps[None]) for steps in np.array_split(rng.permutation(length * num_envs), count)]
        chunks = np.hstack(list(np.arange(length * num_envs).reshape(-1, self._chunk_steps, num_envs)))
        parts = np.array_split(rng.permutation(chunks.shape[1]), min(count, chunks.shape[1]))
        return [whole.part(chunks.take(columns, axis=1)) for columns in parts]

    # Through the networks.

    def _run(self, network: str, minibatch: Minibatch, modules: Any) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """For each module, that network's outputs and hidden states. Only one that learns gets gradients."""
        found = []
        for name, agents in self._members.items():
            inputs = minibatch.inputs[network][name]
            memory = minibatch.starts[network][agents, 0][: len(inputs.steps)]
            with torch.set_grad_enabled(torch.is_grad_enabled() and minibatch.trains(network, agents)):
                found.append(inputs.run(getattr(modules[name], network), memory))
        return found

    def _in_agent_order(self, by_module: Any) -> torch.Tensor:
        """From a tensor [member, ...] for each module to one [agent, ...]."""
        joined = torch.cat(by_module) if len(by_module) > 1 else by_module[0]
        order = [agent for agents in self.agents_of.values() for agent in agents]
        return joined if order == sorted(order) else joined[np.argsort(order)]

    def _evaluate(self, minibatch: Minibatch, modules: Any = None) -> Minibatch:
        """With the `outputs` and the `memory` of the actors among those `modules`, or else of the learner's own."""
        modules = self.modules if modules is None else modules
        outputs, memory = map(self._in_agent_order, zip(*self._run("actor", minibatch, modules), strict=True))
        if BEHAVIOUR in modules:
            outputs = adjusted(modules[BEHAVIOUR], outputs, memory, minibatch.latents)
        return minibatch.replace(outputs=outputs, memory=memory)

    def _optimizer_for(self, part: str, network: nn.Module) -> Adam:
        return Adam(network.parameters(), 0.0, ADAM_EPSILON, self._keys.grad_clip)

    def _step(self) -> dict[str, Any]:
        """A step of every optimiser whose weights have a gradient. Returns the norms of the built-in ones'."""
        lr = value_at(self._keys.lr, self._env_steps)
        for optimizer, own_lr in self._own_optimizers.values():
            optimizer.step(own_lr or lr)
        return {name: optimizer.step(lr) for name, optimizer in self.optimizers.items()}

    def _update_statistics(self, module_id: str, network: str, rows: np.ndarray) -> None:
        """With `model.standardise`, that network takes in a batch's inputs [n, size]."""
        for layer in getattr(self.modules[module_id], network).modules() if self.config.model.standardise else ():
            if isinstance(layer, InputStatistics):
                layer.add(rows)

    def _tensor(self, array: Any) -> torch.Tensor:
        return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(self.device)

    # A subclass's terms.

    def _overrides(self, hook: str) -> bool:
        return getattr(type(self), hook) is not getattr(Learner, hook)

    def _extra_loss(self, minibatch: Minibatch) -> Any:
        if not self._overrides("extra_loss"):
            return 0
        loss = one_number(self.extra_loss(minibatch), "extra_loss")
        self.log("extra_loss", loss)
        return loss

    @torch.no_grad()
    def _extra_rewards(self, minibatch: Minibatch) -> np.ndarray:
        """[agent, time, column]."""
        rewards, shape = self.extra_rewards(minibatch), minibatch.acted.shape
        if not isinstance(rewards, torch.Tensor) or rewards.shape not in (shape, shape[1:]):
            got = tuple(rewards.shape) if isinstance(rewards, torch.Tensor) else f"a {type(rewards).__name__}"
            raise InputError(
                f"extra_rewards should return [agent, time, column], {tuple(shape)}, and returned {got}"
            )
        rewards = rewards.float().masked_fill(~minibatch.valid, 0).expand(shape)
        if not rewards.isfinite().all():
            raise InputError("extra_rewards returned a number that is not finite")
        self.log("extra_rewards", minibatch.mean(rewards.mean(dim=0)))
        return rewards.cpu().numpy()

    @torch.no_grad()
    def _with_extra_rewards(self, batch: Batch, whole: Minibatch) -> Batch:
        """They count as shaping, so that they are not taken for a sign that the task has been solved."""
        if not self._overrides("extra_rewards"):
            return batch
        extra = self._extra_rewards(self._evaluate(whole))
        return batch | {"rewards": batch["rewards"] + extra, "shaping": batch.get("shaping", 0) + extra}

    # Metrics.

    def _log(self, metrics: dict[str, Any], weights: Any = 1.0) -> None:
        """Each metric, like its weight in this iteration's mean, is one number or has one for each agent."""
        for name, values in metrics.items():
            self._logged[name].append((values.detach() if isinstance(values, torch.Tensor) else values, weights))

    def _means(self, names: Sequence[str] | None = None) -> list[Losses]:
        """For each agent, of those metrics that have had any weight for it."""
        team: list[Losses] = [{} for _ in self.module_ids]
        for name in self._logged if names is None else names:
            values, weights = np.empty((2, len(self._logged[name]), len(team)))
            for row, (value, weight) in enumerate(self._logged[name]):
                values[row], weights[row] = value.tolist() if isinstance(value, torch.Tensor) else value, weight
            sums, totals = (values * weights).sum(axis=0).tolist(), weights.sum(axis=0).tolist()
            for means, total, weight in zip(team, sums, totals, strict=True):
                means |= {name: total / weight} if weight else {}
        return team


def _as_index(agents: list[int]) -> Any:
    """A slice where they stand in a row, since indexing by that copies nothing."""
    return slice(agents[0], agents[-1] + 1) if agents[-1] - agents[0] < len(agents) else agents


def one_number(loss: Any, hook: str) -> torch.Tensor:
    """A user's term of the loss, checked."""
    if not isinstance(loss, torch.Tensor) or loss.numel() != 1:
        got = f"shape {tuple(loss.shape)}" if isinstance(loss, torch.Tensor) else type(loss).__name__
        raise InputError(f"{hook} should return a tensor that holds one number, and returned {got}")
    if not loss.isfinite():
        raise InputError(f"{hook} returned a number that is not finite")
    return loss.sum()


def weights_of(modules: nn.ModuleDict) -> State:
    return {
        name: {key: tensor.cpu().numpy().copy() for key, tensor in module.state_dict().items()}
        for name, module in modules.items()
    }


def load_weights(modules: nn.ModuleDict, weights: State) -> None:
    for name, arrays in weights.items():
        modules[name].load_state_dict({key: torch.tensor(np.array(arrays[key])) for key in arrays})


def _blaming(config: TrialConfig) -> AbstractContextManager:
    """An error in a user's learner is named by its file and line."""
    return user_code.blamed(config.learner) if config.learner_base else nullcontext()


def build_learner(config: TrialConfig, env: Description) -> Learner:
    kind = user_code.load(learner_name(config), config.sources)
    learning_device(config.num_gpus)  # first, so that its generator is seeded too
    with _blaming(config), trial_globals(config, Stream.OWN_NETWORKS):
        learner: Learner = kind(config, env)
        learner.build(learner.setup)
    return learner
