"""What a learner must do: hold each agent's networks, and turn a batch into new weights."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from torch import nn

from novelty_envs import user_code
from novelty_envs.batched import Description
from novelty_envs.documents import InputError
from rllib_novelty import user_state
from rllib_novelty.bonuses.steps import Losses, State
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.columns import Batch
from rllib_novelty.learners.device import learning_device
from rllib_novelty.learners.team_minibatch import TeamMinibatch
from rllib_novelty.networks.adam import Adam
from rllib_novelty.policies.behaviour import (
    BEHAVIOUR,
    Behaviour,
    LearnerSetup,
    build_behaviour,
    learner_name,
    learner_setup,
)
from rllib_novelty.policies.views import GroupView, View
from rllib_novelty.seeding import Stream, generator, trial_globals

ADAM_EPSILON = 1e-5
Network = TypeVar("Network", bound=nn.Module)


class Learner(ABC):
    """`modules` holds each set of weights by its name. An agent's has a `policy`, which the sampler runs."""

    behaviour_class: ClassVar[type[Behaviour] | None] = None  #: Changes how the team acts, if you name one.

    def __init__(
        self, config: TrialConfig, env: Description, build: Callable[[np.random.Generator, list[int]], nn.Module]
    ) -> None:
        """`build` makes the module of some agents, the actor's weights first. Each network gets an optimiser."""
        self.config, self.env, self.agents_of = config, env, config.modules(env)
        self.module_ids = config.module_ids(env)
        self.device = learning_device(config.num_gpus)  #: Where the networks and the minibatches are.
        self.modules: Any = nn.ModuleDict()
        self.optimizers: dict[str, Adam] = {}
        for name, agents in self.agents_of.items():
            self.add_module(name, build(generator(config.seed, Stream.POLICY, agents[0]), agents))
        self.setup = learner_setup(config, env)  #: The sizes, and `estimator_config`.
        self.saved: dict[
            str, Any
        ] = {}  #: Whatever you put here is kept in checkpoints, as an estimator's state is.
        self._own_optimizers: dict[str, tuple[Adam, float | None]] = {}  # each with its own step size, if any
        self._logged: dict[str, list[float]] = defaultdict(list)
        self.behaviour: Any = build_behaviour(config, env)  #: The instance of `behaviour_class` that is trained.
        if self.behaviour is not None:
            if config.section != "replay" and type(self.behaviour).values is not Behaviour.values:
                raise InputError("a behaviour's `values` needs a subclass of ReplayLearner")
            self.add_network(BEHAVIOUR, self.behaviour)

    # What a subclass of a built-in learner overrides and calls.

    def build(self, setup: LearnerSetup) -> None:  # noqa: B027
        """Override it to make your own networks, with `add_network`. Their first weights follow the seed."""

    def extra_loss(self, minibatch: TeamMinibatch) -> torch.Tensor:
        """Override it to add one number to the loss of each minibatch. Make it a mean over the valid steps."""
        raise NotImplementedError

    def add_network(self, name: str, network: Network, lr: float | None = None) -> Network:
        """Returns the network, which is now saved, and trained by Adam on whatever gradient the loss gives it.

        Without `lr` it has the learner's own step size.
        """
        if not name.isidentifier() or hasattr(self.modules, name):
            raise InputError(f"add_network: '{name}' is taken, or is no plain name")
        self.modules[name] = network.to(self.device)
        if any(weights.requires_grad for weights in network.parameters()):
            self._own_optimizers[name] = Adam(network.parameters(), 0.0, max_norm=self.config.updates.grad_clip), lr
        return network

    def log(self, name: str, value: Any) -> None:
        """Logs the mean of the values that this iteration gives, as `agent_0/learner_NAME`."""
        if not (name.isidentifier() and name.isascii()):
            raise InputError(f"log: expected a name of letters, digits and _, got '{name}'")
        self._logged[name].append(float(value.detach() if isinstance(value, torch.Tensor) else value))

    @abstractmethod
    def update(self, batch: Batch) -> list[Losses]:
        """Trains on one iteration's batch, and returns what to log for each agent."""

    # What the built-in learners share.

    def learn_from(self, batch: Batch) -> list[Losses]:
        """`update`, with what a subclass has logged."""
        with _blaming(self.config):
            losses = self.update(batch)
        logged = {f"learner_{name}": float(np.mean(values)) for name, values in self._logged.items()}
        self._logged.clear()
        return [own | logged for own in losses]

    @property
    def has_extra_loss(self) -> bool:
        return type(self).extra_loss is not Learner.extra_loss

    def checked_extra_loss(self, minibatch: TeamMinibatch) -> torch.Tensor:
        loss = self.extra_loss(minibatch)
        if not isinstance(loss, torch.Tensor) or loss.numel() != 1:
            got = f"shape {tuple(loss.shape)}" if isinstance(loss, torch.Tensor) else type(loss).__name__
            raise InputError(f"extra_loss should return a tensor that holds one number, and returned {got}")
        if not loss.isfinite():
            raise InputError("extra_loss returned a number that is not finite")
        self.log("extra_loss", loss)
        return loss.sum()

    def step_own_networks(self, lr: float) -> None:
        for optimizer, own_lr in self._own_optimizers.values():
            optimizer.step(own_lr or lr)

    def add_module(self, name: str, module: nn.Module) -> None:
        self.modules[name] = module.to(self.device)
        for part, network in module.named_children():
            if weights := list(network.parameters()):
                self.optimizers[f"{name}_{part}"] = Adam(weights, 0.0, ADAM_EPSILON, self.config.updates.grad_clip)

    def module_of(self, agent: int) -> Any:
        return self.modules[self.module_ids[agent]]

    def grouped(self, views: list[View], kind: type[GroupView] = GroupView) -> dict[str, GroupView]:
        """From each agent's view to each module's."""
        return {name: kind([views[agent] for agent in agents]) for name, agents in self.agents_of.items()}

    def by_agent(self, by_module: dict[str, Any]) -> list:
        """From a list for each module's agents to one for the team."""
        return [by_module[name][self.agents_of[name].index(agent)] for agent, name in enumerate(self.module_ids)]

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(self.device)

    @property
    def lacking_wins(self) -> float:
        """From 0 to 1: how far the next batch is to be sampled as `sampling/exploring.py` says."""
        return 0.0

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
        self.saved = user_state.restored(state.get("saved", {}))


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
    with _blaming(config), trial_globals(config, Stream.OWN_NETWORKS):
        learner: Learner = kind(config, env)
        learner.build(learner.setup)
    return learner
