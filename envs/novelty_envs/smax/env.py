"""The batched battles of SMAX."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from novelty_envs import randomness
from novelty_envs.array_env import ArrayEnv
from novelty_envs.batched import RUNNING, SUCCESS, TERMINATED, TIME_LIMIT
from novelty_envs.smac import picture
from novelty_envs.smac.rewards import DEATH_REWARDS, casualty_reward, sparse_reward
from novelty_envs.smax import enemy, observations, rules, starts
from novelty_envs.smax.rules import FIRST_ATTACK, NOBODY, State, target_of
from novelty_envs.smax.scenarios import FULL_HEALTH, RADIUS, SIDE

if TYPE_CHECKING:
    from novelty_envs.smax.task import Smax

WIN_BONUS = 1.0  # in SMAX's own reward, beside the 1 that all the enemies' health is worth


def _new_state(task: Smax, seeds: Sequence[int]) -> State:
    kinds = np.tile(np.array(task.armies.allies + task.armies.enemies, np.int32), (len(seeds), 1))
    enemies = len(seeds), len(task.armies.enemies)
    return State(
        kinds=kinds,
        places=np.zeros((*kinds.shape, 2), np.float32),
        health=np.zeros(kinds.shape, np.float32),
        cooldowns=np.zeros(kinds.shape, np.float32),
        orders=np.zeros_like(kinds),
        destinations=np.zeros((*enemies, 2), np.float32),
        quarries=np.zeros(enemies, np.int32),
        time=np.zeros(len(seeds), np.int32),
        random=randomness.seeded(seeds),
    )


class Battles(ArrayEnv):
    def __init__(self, task: Smax, seeds: Sequence[int]) -> None:
        self.task, self.allies = task, len(task.armies.allies)
        super().__init__(_new_state(task, seeds), self.allies, task.describe().row_size)
        self._plain, self._everywhere = tuple(self.state), np.ones(len(seeds), np.int8)
        self.reset(self._everywhere)

    def reset(self, which: np.ndarray) -> None:
        starts.reset(self._plain, self.allies, self.task.armies.is_drawn, which)
        observations.observe(self._plain, self.task.see_enemy_actions, which, self.observations)
        self.outcomes[which != 0] = RUNNING

    def step(self, actions: np.ndarray) -> int:
        were_alive = self.state.health > 0
        self.command_enemies(self.draws())
        self.state.orders[:, : self.allies] = actions.T
        dealt = self.fight(self.draws())
        self.observe()
        self.judge(dealt, were_alive)
        return int(np.count_nonzero(self.outcomes))

    def draws(self) -> np.ndarray:
        """[env, unit], in [0, 1)."""
        randomness.fill(self.state.random, draws := np.empty(self.state.kinds.shape))
        return draws

    def command_enemies(self, draws: np.ndarray) -> None:
        enemy.command(self._plain, self.allies, self.task.attack_mode == "random", draws)

    def fight(self, delays: np.ndarray) -> np.ndarray:
        dealt = np.empty(len(delays), np.float32)
        rules.fight(self._plain, self.allies, self.task.walls_cause_death, delays, dealt)
        return dealt

    def sides_alive(self) -> list[np.ndarray]:
        """[env] for the allies, and then for the enemies: whether any unit of that side lives."""
        return [side.max(axis=1) > 0 for side in np.hsplit(self.state.health, [self.allies])]

    def judge(self, dealt: np.ndarray, were_alive: np.ndarray) -> None:
        """Writes the outcomes and the rewards. If both sides fall at once, neither has won."""
        ours, theirs = self.sides_alive()
        goes_on = np.where(self.state.time > self.task.max_steps, TIME_LIMIT, RUNNING)
        self.outcomes[:] = np.where(ours, np.where(theirs, goes_on, SUCCESS), TERMINATED)
        self.write_rewards(dealt + WIN_BONUS * (self.outcomes == SUCCESS), were_alive)

    def write_rewards(self, shaped: np.ndarray, were_alive: np.ndarray) -> None:
        if (kind := self.task.reward) == "shaped":
            self.rewards[:] = shaped
            return
        (ours, theirs), alive = self.sides_alive(), self.state.health > 0
        verdicts = ours.astype(int) - theirs
        self.rewards[:] = sparse_reward(kind, verdicts)
        if kind in DEATH_REWARDS:
            self.rewards += casualty_reward(kind, self.allies, were_alive & ~alive)

    def observe(self) -> None:
        observations.observe(self._plain, self.task.see_enemy_actions, self._everywhere, self.observations)

    def global_state(self) -> np.ndarray:
        return observations.global_state(self.state, self.allies)

    def render(self, env: int) -> np.ndarray:
        kinds, places, health, _, orders = (array[env] for array in self.state[:5])
        no_shield = np.zeros(len(kinds))
        shown = np.column_stack([places, health, no_shield, FULL_HEALTH[kinds], no_shield, RADIUS[kinds]])
        targets = [
            target_of(unit, order, self.allies) if order >= FIRST_ATTACK else NOBODY
            for unit, order in enumerate(orders.tolist())
        ]
        return picture.draw(self.allies, np.ones((int(SIDE), int(SIDE)), bool), shown, targets, "SMAX")
