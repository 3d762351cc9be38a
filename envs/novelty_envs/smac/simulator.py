"""The batched simulator. It is not StarCraft II: docs/reference/environments.md lists how it differs."""

from collections.abc import Sequence

import numpy as np

from novelty_envs.batched import RUNNING, BatchedEnv
from novelty_envs.randomness import seeded
from novelty_envs.smac import rules as kernels
from novelty_envs.smac.battles import Battle, Kind
from novelty_envs.smac.picture import SHOWN, draw
from novelty_envs.smac.rewards import DEATH_REWARDS, KILL_REWARD, WIN_REWARD, casualty_reward, sparse_reward
from novelty_envs.smac.rules import NOBODY, ORDER, STATE, UNIT

SHAPED_TOTAL = 20.0  # what a won episode's shaped rewards add up to


def _deployed(battle: Battle) -> np.ndarray:
    units = np.zeros(len(battle.kinds), UNIT)
    for name, values in zip(Kind._fields, zip(*battle.kinds, strict=True), strict=True):
        units[name] = values
    places = np.array([(unit.x, unit.y) for unit in battle.allies + battle.enemies])
    units["x"], units["y"], units["type_number"] = *places.T, battle.type_numbers
    units["march_x"], units["march_y"] = places[: len(battle.allies)].mean(axis=0)  # the allies get other orders
    units["health"], units["shield"] = units["full_health"], units["full_shield"]
    units["target"] = units["attacker"] = NOBODY
    return units


class Simulator(BatchedEnv):
    def __init__(
        self, battle: Battle, reward: str, max_steps: int, random_starts: bool, seeds: Sequence[int]
    ) -> None:
        self._battle, self._reward, self._max_steps, self._start = battle, reward, max_steps, _deployed(battle)
        self._random, num_envs = seeded(seeds) if random_starts else None, len(seeds)
        self._stored = [name for name, _ in (STATE + ORDER if random_starts else STATE)]
        self._units, self._steps_left = np.tile(self._start, (num_envs, 1)), np.zeros(num_envs, np.int32)
        self._envs = np.arange(num_envs)
        self._most = WIN_REWARD + sum(
            kind.full_health + kind.full_shield + KILL_REWARD for kind, _, _ in battle.enemies
        )
        self._dealt, self._verdicts = np.zeros((2, num_envs), np.float32)
        shape = len(battle.allies), num_envs
        self.observations = np.zeros((*shape, battle.sides.observation_size + battle.sides.num_actions), np.float32)
        self.rewards = np.zeros(shape, np.float32)
        self.outcomes = np.zeros(num_envs, np.int8)
        self.endings = np.broadcast_to(self.outcomes, shape)
        self.milestones_reached = np.zeros(num_envs, np.int32)
        self.reset(np.ones(num_envs, np.int8))

    def reset(self, which: np.ndarray) -> None:
        envs = which.nonzero()[0]
        self._units.view(np.int32)[envs] = self._start.view(np.int32)  # NumPy copies records field by field
        self._steps_left[envs], self.outcomes[envs] = self._max_steps, RUNNING
        if self._random is not None:
            kernels.scatter(self._battle.ground, self._units, envs, len(self._battle.allies), self._random)
        self._observe(envs)

    def step(self, actions: np.ndarray) -> int:
        were_alive = self._units["health"] > 0 if self._reward in DEATH_REWARDS else None
        ended = kernels.step(
            self._battle.ground, self._units, self._steps_left, actions, self.outcomes, self._dealt, self._verdicts
        )
        self._observe(self._envs)
        self.rewards[:] = sparse_reward(self._reward, self._verdicts)
        if were_alive is not None:
            self.rewards += casualty_reward(
                self._reward, len(self._battle.allies), were_alive & (self._units["health"] == 0)
            )
        if self._reward == "shaped":
            self.rewards[:] = (self.rewards + self._dealt) * (SHAPED_TOTAL / self._most)
        return ended

    def _observe(self, envs: np.ndarray) -> None:
        kernels.observe(self._battle.ground, self._units, envs, self._battle.sides.type_bits, self.observations)

    def global_state(self) -> np.ndarray:
        sides = self._battle.sides
        states = np.zeros((len(self._units), sides.state_size), np.float32)
        kernels.show_state(self._units, sides.allies, sides.type_bits, states)
        return states

    def get_state(self) -> dict[str, np.ndarray]:
        state = {name: self._units[name].copy() for name in self._stored} | {"steps_left": self._steps_left.copy()}
        return state if self._random is None else state | {"random": self._random.copy()}

    def set_state(self, state: dict[str, np.ndarray]) -> None:
        for name in self._stored:
            self._units[name] = state[name]
        if self._random is not None:
            self._random[:] = state["random"]
        self._steps_left[:] = state["steps_left"]
        self._observe(self._envs)

    def render(self, env: int) -> np.ndarray:
        units = self._units[env]
        shown = np.stack([units[name] for name in SHOWN], axis=1)
        firing = np.where(units["reloading"] > 0, units["target"], NOBODY)
        return draw(len(self._battle.allies), self._battle.ground, shown, firing.tolist(), "simulator")
