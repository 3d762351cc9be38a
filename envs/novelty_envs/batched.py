"""What the trainer and the PettingZoo view ask of an environment."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from novelty_envs.boxes import from_standard_units

# How a step left an episode. TERMINATED is an end without success. ABORTED is no fault of the team's, such as a
# crashed game: it is bootstrapped like a time limit, and counts as no episode.
RUNNING, SUCCESS, TIME_LIMIT, TERMINATED, ABORTED = range(5)

MAX_STEPS = 100_000  # in an episode


def terminates(outcomes: np.ndarray) -> np.ndarray:
    return (outcomes == SUCCESS) | (outcomes == TERMINATED)


@dataclass(frozen=True, eq=False)
class Floor:
    """The map of a task whose agents stand in cells. A cell is `row * columns + column`."""

    walls: np.ndarray  # [row, column] bool: nobody can stand here
    cells_of: Callable[[np.ndarray], np.ndarray]  # observations [n, size] -> [n, 1] int32
    bottleneck: np.ndarray  # the cells over which revisit pressure is fitted, if any


@dataclass(frozen=True, eq=False)
class Description:
    """The facts about a task that models and bonuses are built from.

    What an agent is handed at a step is a row: its observation, then its action mask if the task has masks, then
    what novelty sees if that is not the observation. An agent whose mask allows nothing is dead or absent.
    """

    num_agents: int
    num_actions: int
    max_steps: int
    low: np.ndarray  # [observation] bounds
    high: np.ndarray
    scale: np.ndarray  # [observation]: `scale * observation + shift` lies roughly in [-1, 1]
    shift: np.ndarray
    milestones: tuple[str, ...]  # the coordination checkpoints, in order
    shape: tuple[int, ...] = ()  # of the observation, where it is one array of the same shape for every agent
    unbounded: tuple[int, ...] = ()  # the dimensions of an observation that `scale` does not bring into [-1, 1]
    has_tight_bounds: bool = True  # the values fill them. A user's bounds may claim anything
    sharpness: np.ndarray | float = 1.0  # a network takes the scaled observation times this
    channels: str | None = None  # "first" or "last", for a built-in image
    positions: tuple[int, ...] = ()  # the dimensions of an observation that are coordinates in [0, 1)
    goal_reward: float | None = None  # the reward for finishing, where it is known
    score_range: tuple[float, float] | None = None  # the returns that a report scores as 0 and 1, if not 0 and that
    only_costs: bool = False  # its best return is 0. A report then scores that of random play as 0
    metrics: tuple[str, ...] = ()  # the names of `BatchedEnv.metrics`
    state_size: int = 0  # of the global state, where the task has one
    state_scale: np.ndarray | float = 1.0  # a network takes the global state times this
    external_state: Sequence[
        int
    ] = ()  # the dimensions of the state that are not the team's own, such as the enemies'
    agent_sizes: tuple[tuple[int, int], ...] = ()  # each one's observation and actions, if not all are of one type
    agent_kinds: tuple[str, ...] = ()  # what else tells the agents' types apart, such as a unit's kind
    floor: Floor | None = None
    tabular: bool = False  # there are so few observations that MACE's posterior is counted
    keys_of: Callable[[np.ndarray], np.ndarray] | None = None  # what novelty sees -> [n, k] int32, to count by
    masked: bool = False
    view_size: int = 0  # of what novelty sees, where the row holds that apart
    judged: bool = True  # it is known to say whether an episode succeeded. If not, see `BatchedEnv.judged`
    resumable: bool = True  # if not, `set_state` starts new episodes
    is_vector: bool = False  # a user's VectorEnv, whose step costs much the same for few environments as for many
    row_scaling: tuple[Any, Any] = (1.0, 0.0)  # [agent, observation]: the scale and shift that rows already have
    continuous: bool = False  # an action is a vector of `num_actions` numbers: one-hots for choices, then reals
    choices: tuple[int, ...] = ()  # the sizes of those one-hots
    action_bounds: tuple[float, float] = (-1.0, 1.0)  # of the reals, in a built-in task's PettingZoo view
    own_actions: Callable[[int, np.ndarray], Any] | None = None  # takes the place of `in_its_space`
    own_rows: Callable[[Any, Any, Any], tuple[int, np.ndarray]] | None = None  # takes the place of `row_of`

    @property
    def agents(self) -> list[str]:
        return [f"agent_{index}" for index in range(self.num_agents)]

    @property
    def types(self) -> list[int]:
        """Each agent's, counted from 0 in the order of their first agents."""
        marks: list[Any] = list(self.agent_kinds or self.agent_sizes or [0] * self.num_agents)
        return [list(dict.fromkeys(marks)).index(mark) for mark in marks]

    @property
    def num_reals(self) -> int:
        """How many numbers of an action are real. The environment clips each to its bounds, at -1 and 1."""
        return self.continuous * (self.num_actions - sum(self.choices))

    @property
    def action_type(self) -> type:
        return np.float32 if self.continuous else np.int32

    @property
    def row_size(self) -> int:
        return len(self.scale) + self.masked * self.num_actions + self.view_size

    @property
    def mask_columns(self) -> slice:
        return slice(len(self.scale), self.row_size - self.view_size)

    @property
    def novelty_columns(self) -> slice:
        return slice(-self.view_size, None) if self.view_size else slice(len(self.scale))

    def as_its_state(self) -> Description:
        """As if the global state were the observation. A user's may be of any size."""
        ones = np.ones(self.state_size, np.float32)
        unbounded = () if self.has_tight_bounds else tuple(range(self.state_size))
        bounds: dict[str, Any] = {"low": -np.inf * ones, "high": np.inf * ones, "unbounded": unbounded}
        scaling: dict[str, Any] = {"scale": ones * self.state_scale, "shift": 0 * ones, "sharpness": 1.0}
        return replace(self, **bounds, **scaling, shape=(), positions=(), keys_of=None, view_size=0)

    def scaled(self, rows: np.ndarray) -> np.ndarray:
        scaled = self.scale * rows[:, : len(self.scale)]
        return np.add(scaled, self.shift, out=scaled)

    def present(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(rows[:, self.mask_columns].any(axis=1)) if self.masked else np.ones(len(rows), bool)

    def row_of(self, name: Any, observation: Any, info: dict) -> tuple[int, np.ndarray]:
        """From what PettingZoo or RLlib hands an agent: its number and its row."""
        if self.own_rows:
            return self.own_rows(name, observation, info)
        observation = np.ravel(observation)
        has_mask = "action_mask" in info or len(observation) == self.row_size
        if name not in self.agents or (self.masked and not has_mask):
            raise ValueError(f"expected one of {self.agents}, its observation, and its info if the task has masks")
        return self.agents.index(name), self.padded(observation, info) * info.get("alive", True)

    def in_its_space(self, agent: int, action: np.ndarray) -> Any:
        """One agent's action as PettingZoo or RLlib takes it."""
        if self.own_actions:
            return self.own_actions(agent, action)
        if not self.continuous:
            return int(action)
        own = action[: self.agent_sizes[agent][1]] if self.agent_sizes else action
        return from_standard_units(own, *self.action_bounds).astype(np.float32)

    def padded(self, observation: np.ndarray, info: dict) -> np.ndarray:
        """A whole row, from a built-in task's PettingZoo view."""
        row, mask = np.zeros(self.row_size, np.float32), info.get("action_mask", ())
        row[: len(observation)], row[self.mask_columns][: len(mask)] = observation, mask
        return row


class BatchedEnv(Protocol):
    """Many copies of one task. The arrays are the same objects for life, rewritten by `reset` and `step`."""

    observations: np.ndarray  # [agent, env, row] float32
    rewards: np.ndarray  # [agent, env] float32 or float64
    outcomes: np.ndarray  # [env] int8
    endings: np.ndarray  # [agent, env] int8: as `outcomes`, unless agents come and go. The absent are TERMINATED
    milestones_reached: np.ndarray  # [env] int32: how many, in order, so far in this episode
    shaping: np.ndarray | None = None  # like `rewards`: it is learned from, and is no part of the return
    team_sizes: np.ndarray | None = None  # [env]: the agents that have taken part in the episode, if not all
    metrics: np.ndarray | None = None  # [metric, env]: more numbers to log of each episode, so far. NaN is none
    judged: bool = True  # it says whether an episode succeeded. A user's may show that only as episodes end
    warnings: Collection[str] = ()  # what the environment has done that is no fault, and that its user should know

    def reset(self, which: np.ndarray) -> None:
        """Start a new episode wherever `which` [env] int8 is not 0."""

    def step(self, actions: np.ndarray) -> int:
        """Move by `actions` [agent, env, ...]. Not 0 if an episode ended or an agent left: then reset next."""

    def global_state(self) -> np.ndarray:
        """[env, state_size] float32: what is true of the whole task now."""
        return np.zeros((len(self.outcomes), 0), np.float32)

    def get_state(self) -> dict[str, np.ndarray]:
        """Copies of all that `set_state` needs, each with the environment as its first axis."""

    def set_state(self, state: dict[str, np.ndarray]) -> None: ...

    def render(self, env: int) -> np.ndarray:
        """An image [height, width, 3] uint8."""

    def close(self) -> None:
        """End whatever processes it started."""
        return


class Task(Protocol):
    """A checked map, layout or scenario."""

    @property
    def family(self) -> str: ...

    def describe(self) -> Description: ...

    def batched(self, seeds: Sequence[int]) -> BatchedEnv:
        """One copy for each seed, each at the start of an episode."""

    def model_dump(self, *, mode: str) -> dict[str, Any]:
        """The task as plain data, from which `catalog.task_from` builds it again."""
