"""StarCraft II through smacv2, one game process for each environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from novelty_envs.batched import ABORTED, RUNNING, SUCCESS, TERMINATED, TIME_LIMIT, BatchedEnv
from novelty_envs.smac import installation
from novelty_envs.smac.battles import BATTLES, NO_OP
from novelty_envs.smac.picture import draw
from novelty_envs.smac.simulator import casualty_reward, sparse_reward

MAX_CRASHES = 5  # of one game, with no episode finished between them


def _open(name: str, reward: str, max_steps: int, seed: int) -> Any:
    shaped = reward == "shaped"
    game = installation.environment_class()(
        map_name=name,
        seed=seed,
        reward_sparse=not shaped,
        reward_scale=shaped,
        continuing_episode=True,  # or a time-out could not be told from a defeat
    )
    game.episode_limit = max_steps

    def kill_all_units() -> None:
        """smacv2's own waits for an empty field, but these maps put new units on it as soon as it is empty."""
        game._kill_units([unit.tag for unit in game._obs.observation.raw_data.units])
        game._controller.step(2)

    game._kill_all_units = kill_all_units
    return game


def _are_alive(game: Any) -> np.ndarray:
    return np.array([unit.health > 0 for side in (game.agents, game.enemies) for unit in side.values()])


class Games(BatchedEnv):
    def __init__(self, name: str, reward: str, max_steps: int, seeds: Sequence[int]) -> None:
        installation.check_installed(name)
        self._battle, self._reward = BATTLES[name], reward
        self._games = [_open(name, reward, max_steps, seed) for seed in seeds]
        self._crashes = [0] * len(seeds)
        shape = len(self._battle.allies), len(seeds)
        self.observations = np.zeros((*shape, self._battle.observation_size + self._battle.num_actions), np.float32)
        self.rewards = np.zeros(shape, np.float32)
        self.outcomes = np.zeros(len(seeds), np.int8)
        self.endings = np.broadcast_to(self.outcomes, shape)
        self.milestones_reached = np.zeros(len(seeds), np.int32)
        try:
            self.reset(np.ones(len(seeds), np.int8))
        except BaseException:
            self.close()
            raise

    def reset(self, which: np.ndarray) -> None:
        for env in np.flatnonzero(which).tolist():
            game = self._games[env]
            while True:  # after a crash in `reset`, smacv2 restarts the game but keeps the old one's units
                restarts = game.force_restarts
                game.reset()
                game._episode_count = max(game._episode_count, 1)  # at 0, every reset launches another process
                if game.force_restarts == restarts:
                    break
                self._note_crash(env)
            self.outcomes[env] = RUNNING
            self._observe(env)

    def step(self, actions: np.ndarray) -> int:
        for env, game in enumerate(self._games):
            alive = self.observations[:, env].any(axis=1)
            were_alive = _are_alive(game) if self._reward == "kills" else None
            reward, ended, info = game.step(np.where(alive, actions[:, env], NO_OP).tolist())
            self.rewards[:, env] = (
                reward if self._reward == "shaped" else sparse_reward(self._reward, np.array(reward))
            )
            if ended and not info:  # a protocol error: smacv2 has restarted the game, and there is nothing to see
                self.outcomes[env] = ABORTED
                self._note_crash(env)
                continue
            if were_alive is not None:
                self.rewards[:, env] += casualty_reward(self._battle, were_alive & ~_are_alive(game))
            if ended:
                self._crashes[env] = 0
                self.outcomes[env] = (
                    SUCCESS if info["battle_won"] else TIME_LIMIT if info.get("episode_limit") else TERMINATED
                )
            self._observe(env)
        return int(np.count_nonzero(self.outcomes))

    def _note_crash(self, env: int) -> None:
        self._crashes[env] += 1
        if self._crashes[env] >= MAX_CRASHES:
            raise RuntimeError(f"StarCraft II crashed {MAX_CRASHES} times in a row without finishing an episode")

    def _observe(self, env: int) -> None:
        game, size = self._games[env], self._battle.observation_size
        game.obs_enemies[:] = 1  # smacv2 hides enemies whenever the ally that first saw them has died
        self.observations[:, env, :size] = game.get_obs()
        self.observations[:, env, size:] = game.get_avail_actions()
        self.observations[:, env, size + NO_OP] = 0  # only the dead have it

    def get_state(self) -> dict[str, np.ndarray]:
        """A running game cannot be saved."""
        return {}

    def set_state(self, state: dict[str, np.ndarray]) -> None:
        self.reset(np.ones_like(self.outcomes))

    def render(self, env: int) -> np.ndarray:
        game = self._games[env]
        units = [
            (unit.pos.x, unit.pos.y, unit.health, unit.shield)
            for side in (game.agents, game.enemies)
            for unit in side.values()
        ]
        return draw(self._battle, game.pathing_grid, np.array(units), (), "StarCraft II")

    def close(self) -> None:
        for game in self._games:
            game.close()
