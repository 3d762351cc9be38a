"""The one form in which a loss gets experience, be it a built-in learner's loss or a user's."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
import torch

from novelty_envs.batched import Description
from rllib_novelty.data.batch import Batch, masks_of, state_rows, takes_part
from rllib_novelty.data.numbering import distinct_rows
from rllib_novelty.data.steps import joint_rows
from rllib_novelty.models.inputs import Encoding, InputLayout, Inputs

Columns = dict[str, np.ndarray | Callable[[], np.ndarray]]  # a function's array is made when it is first read
OF_THE_TEAM = "valid", "first", "state", "next_state", "latents"  # these have no axis for the agents
OF_SOME_LEARNERS = "log_probs", "entropies", "advantages", "targets"  # under the others, these are None
# What the built-in learners keep in a minibatch beside its documented fields.
INTERNAL_FIELDS = (
    *("columns", "inputs", "starts", "device", "learns", "steps", "present", "next_masks"),
    *("old_log_probs", "entropy_coefs", "is_last_epoch", "critic_values", "critic_targets", "critic_fitted"),
    *("actor_inputs", "bonuses", "opens", "episodes", "weights", "share", "bonus_factor"),
)


class Minibatch:
    """The whole team's steps. Tensors are [agent, time, column, ...] unless they say otherwise.

    Under `ReplayLearner` a column is one whole episode, followed by padding. Under the other learners it is a
    stretch of one environment's rollout, in which episodes may begin and end.
    """

    valid: torch.Tensor  #: [time, column]: false for padding, and for the steps of an exploration worker.
    first: torch.Tensor  #: [time, column]: the step opens the team's episode.
    acted: torch.Tensor  #: The step is valid, and the agent was alive as it began.
    observations: torch.Tensor  #: Scaled as the networks take them.
    next_observations: torch.Tensor  #: Those that the step led to, even where the episode ended.
    state: torch.Tensor  #: [time, column, size]: the global state, scaled, or else all the observations.
    next_state: torch.Tensor  #: Likewise, after the step.
    latents: torch.Tensor  #: [time, column, size]: the episode's.
    masks: torch.Tensor  #: True where an action is allowed.
    actions: torch.Tensor  #: Whole numbers, or vectors unless they are `Discrete`.
    rewards: torch.Tensor  #: What the agents learn from, without a bonus that the learner weighs itself.
    outputs: torch.Tensor  #: The actors' logits, means or action values as they are now, unmasked, with gradients.
    memory: torch.Tensor  #: The actors' hidden states after each observation, with gradients.
    log_probs: Any  #: Under PPO and HAPPO: of the actions, under the policies as they are now, with gradients.
    entropies: Any  #: Likewise, of those policies.
    advantages: Any  #: Under PPO and HAPPO: those that the policies follow.
    targets: Any  #: Under Q-learning: the lambda-returns. With a mixer the first axis has one, the team's.

    def __init__(
        self,
        columns: Columns,
        inputs: dict[str, dict[str, Inputs]],
        starts: dict[str, np.ndarray],
        device: torch.device,
    ) -> None:
        """The middle two are by network, such as "actor" or "critic". `inputs` are then by module.

        `starts` are the hidden states as each chunk of time begins, [agent, chunk, column, hidden].
        """
        self.columns, self.inputs, self.starts, self.device = columns, inputs, starts, device
        self.learns: dict[str, np.ndarray] = {}  # by network, [agent]: whose steps train it. By default all do
        self.steps: Any = None  # of a `part`: where they stand in the whole
        self._tensors: dict[str, torch.Tensor] = {}

    def __getattr__(self, name: str) -> Any:
        """Each column is an attribute, and becomes a tensor when it is first read."""
        if name.startswith("_") or name not in self.columns:
            if name in OF_SOME_LEARNERS:
                return None
            raise AttributeError(f"a minibatch has no '{name}'")
        if name not in self._tensors:
            self._tensors[name] = torch.from_numpy(np.array(self.array(name), order="C")).to(self.device)
        return self._tensors[name]

    def array(self, name: str) -> np.ndarray:
        if callable(column := self.columns[name]):
            column = self.columns[name] = column()
        return column

    def mean(self, values: torch.Tensor) -> torch.Tensor:
        """Of `values` [time, column] over the valid steps, or of [agent, time, column] over those that `acted`."""
        counted = self.valid if values.dim() == 2 else self.acted
        return torch.where(counted, values, torch.zeros_like(values)).sum() / counted.sum().clamp(min=1)

    def trains(self, network: str, agents: Any) -> bool:
        return network not in self.learns or bool(self.learns[network][agents].any())

    def replace(self, **fields: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(fields)
        return changed

    def with_columns(self, **columns: Any) -> Self:
        return self.replace(columns=self.columns | columns, _tensors={})

    def part(self, steps: np.ndarray) -> Self:
        """Of those steps [time, column], which index this minibatch's flattened [time, column]."""
        length, width = self.array("valid").shape

        def take(array: np.ndarray, axis: int = 1) -> np.ndarray:
            return array.reshape(*array.shape[:axis], length * width, *array.shape[axis + 2 :]).take(steps, axis)

        def column(name: str) -> np.ndarray:
            return take(self.array(name), 0 if name in OF_THE_TEAM else 1)

        @cache  # networks that take the same inputs still share them
        def part_of(inputs: Inputs) -> Inputs:
            return Inputs(inputs.rows, take(inputs.steps), take(inputs.first))

        def start_of(states: np.ndarray) -> np.ndarray:
            if not states.size:
                return np.zeros((len(states), 1, steps.shape[1], 0), np.float32)
            times, columns = np.divmod(steps[0], width)
            return states[:, times * states.shape[1] // length, columns][:, None]

        return self.replace(
            columns={name: partial(column, name) for name in self.columns},
            inputs={network: {name: part_of(own[name]) for name in own} for network, own in self.inputs.items()},
            starts={network: start_of(states) for network, states in self.starts.items()},
            steps=steps,
            _tensors={},
        )


TeamMinibatch = Minibatch  #: The same class, as opposed to the `ActorMinibatch` of `ppo.extra_loss`.


def agent_means(values: torch.Tensor, counted: torch.Tensor) -> torch.Tensor:
    """[agent]: of `values` [agent, time, column] over the steps that are `counted`, or 0 where none is."""
    return values.masked_fill(~counted, 0).sum(dim=(1, 2)) / counted.sum(dim=(1, 2)).clamp(min=1)


def columns_of(batch: Batch, env: Description, encoding: Encoding, state_encoding: Encoding) -> Columns:
    """Those of a fresh batch, in which a column is an environment."""
    team, shape = batch["steps"], batch["outcomes"].shape

    def observations(moment: str) -> np.ndarray:
        return np.stack([encoding(steps.observations)[getattr(steps, moment)] for steps in team])

    def states(moment: str) -> np.ndarray:
        if not env.state_size:
            return np.concatenate(observations(moment), axis=-1)
        raw = batch["state"] if moment == "before" else batch["next_state"]
        return state_encoding(raw.reshape(-1, env.state_size)).reshape(raw.shape)

    columns: Columns = {
        "valid": np.broadcast_to(~batch["scouting"], shape),
        "first": lambda: batch["episode_length"] == 1,
        "acted": batch["alive"] & ~batch["scouting"],
        "present": partial(takes_part, batch),
        "latents": batch.get("latents", np.zeros((*shape, 0), np.float32)),
        "actions": lambda: np.stack([steps.actions for steps in team], dtype=None if env.continuous else np.int64),
        "rewards": lambda: batch["rewards"],
    }
    for name, make in (("observations", observations), ("masks", partial(masks_of, batch, env)), ("state", states)):
        columns |= {name: partial(make, "before"), f"next_{name}": partial(make, "after")}
    return columns


def inputs_of(batch: Batch, layout: InputLayout, modules: Mapping[str, list[int]]) -> dict[str, Inputs]:
    """What networks of that `layout` take of a fresh batch, by module. `modules` has each one's agents."""
    joint = state_rows(batch) if layout.sees_state else joint_rows(batch["steps"]) if layout.sees_team else None

    def of_agent(agent: int) -> Inputs:
        steps = batch["steps"][agent]
        observations, before, after = joint or ([steps.observations], steps.before, steps.after)
        rows, latents, before, after = _under_latents(batch, before, after)
        inputs = layout([own[rows] for own in observations], agent, latents)
        return Inputs(inputs, before[None], steps.first[None], after[None])

    if not joint or layout.indices:
        return {name: Inputs.joined(list(map(of_agent, agents))) for name, agents in modules.items()}
    # Every agent has the same inputs, so they have one member. An absent agent opens an episode at every step.
    same, found = of_agent(0), {}
    for name, agents in modules.items():
        first = np.all([batch["steps"][agent].first for agent in agents], axis=0)[None]
        found[name] = same if np.array_equal(first, same.first) else replace(same, first=first)
    return found


def _under_latents(batch: Batch, before: np.ndarray, after: np.ndarray) -> tuple[Any, Any, np.ndarray, np.ndarray]:
    """Under two latents an observation is two inputs. Gives each input's row and latent, and each step's."""
    if "latents" not in batch:
        return slice(None), 0, before, after
    latents = batch["latents"].reshape(before.size, -1)
    kept, numbers = distinct_rows(latents)
    pairs = np.column_stack([np.stack([before, after]).ravel(), np.tile(numbers, 2)]).astype(np.int32)
    distinct, inputs = distinct_rows(pairs)
    before, after = inputs.reshape(2, *before.shape)
    return pairs[distinct, 0], latents[kept[pairs[distinct, 1]]], before, after
