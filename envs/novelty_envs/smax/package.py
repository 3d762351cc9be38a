"""SMAX's battles, played by JaxMARL itself. Its state is kept in the copy's arrays, to be saved and drawn."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from novelty_envs import randomness
from novelty_envs.batched import RUNNING, SUCCESS, TERMINATED, TIME_LIMIT
from novelty_envs.extras.package import imported
from novelty_envs.smax.env import Battles
from novelty_envs.smax.rules import FIRST_ATTACK, MOVES, NOBODY, STOP
from novelty_envs.smax.scenarios import SCENARIOS, SIDE

if TYPE_CHECKING:
    from novelty_envs.smax.task import Smax


class _Batched(NamedTuple):
    """The package's functions, compiled for many battles at once."""

    reset: Callable  # keys -> states
    step: Callable  # keys, states, actions [env, agent] -> states, rewards, whether each is over
    look: Callable  # states -> observations, masks, global states


@functools.cache
def _batched(name: str, allies: tuple[int, ...], enemies: tuple[int, ...], **options: Any) -> _Batched:
    jax, smax = imported("jax", extra="jaxmarl"), imported("jaxmarl.environments.smax", extra="jaxmarl")
    own = smax.Scenario(jax.numpy.array(allies + enemies, np.uint8), len(allies), len(enemies), False, False)
    env = smax.HeuristicEnemySMAX(scenario=smax.map_name_to_scenario(name) if name in SCENARIOS else own, **options)

    def step(key: Any, state: Any, actions: Any) -> tuple:
        _, state, rewards, dones, _ = env.step_env(key, state, dict(zip(env.agents, actions, strict=True)))
        return state, rewards[env.agents[0]], dones["__all__"]

    def look(state: Any) -> tuple:
        by_agent = env.get_obs(state), env.get_avail_actions(state)
        return *(jax.numpy.stack([own[agent] for agent in env.agents]) for own in by_agent), env.get_world_state(
            state
        )

    return _Batched(*(jax.jit(jax.vmap(function)) for function in (lambda key: env.reset(key)[1], step, look)))


class PackageBattles(Battles):
    def __init__(self, task: Smax, seeds: Sequence[int]) -> None:
        options = task.model_dump(include={"max_steps", "see_enemy_actions", "walls_cause_death", "attack_mode"})
        self._package = _batched(task.name, *map(tuple, task.armies[:2]), **options)
        self._jax = imported("jax", extra="jaxmarl")
        super().__init__(task, seeds)

    def _keys(self, which: np.ndarray) -> np.ndarray:
        """Only the environments in `which` use up random numbers."""
        words = self.state.random.copy()
        randomness.fill(words, draws := np.empty((len(words), 2)))
        self.state.random[which] = words[which]
        return (draws * 2**32).astype(np.uint32)

    def _take(self, theirs: Any, which: np.ndarray) -> None:
        self._last = theirs = self._jax.device_get(theirs)
        units, script = theirs.state, theirs.enemy_policy_state
        moves = np.abs(units.prev_movement_actions[:, :, None] - MOVES).sum(axis=-1).argmin(axis=-1)
        has_set_out = units.step[:, None, None] > 0
        taken = {
            "kinds": units.unit_types,
            "places": units.unit_positions,
            "health": units.unit_health,
            "cooldowns": units.unit_weapon_cooldowns,
            "orders": np.where(units.prev_attack_actions, units.prev_attack_actions, moves),
            "destinations": np.where(
                has_set_out, script.default_target, SIDE - units.unit_positions[:, self.allies :]
            ),
            "quarries": self._counted_backwards(script.last_attacked_enemy),
            "time": units.step,
        }
        for name, array in taken.items():
            getattr(self.state, name)[which] = array[which]

    def _counted_backwards(self, allies: np.ndarray) -> np.ndarray:
        return np.where(allies == NOBODY, NOBODY, self.allies - 1 - allies)

    def _in_its_terms(self) -> Any:
        """Its last state lends the types, and what never changes."""
        ours, last = self.state, self._last
        units = last.state.replace(
            unit_types=ours.kinds.astype(np.uint8),
            unit_positions=ours.places,
            unit_health=ours.health,
            unit_alive=ours.health > 0,
            unit_weapon_cooldowns=ours.cooldowns,
            prev_movement_actions=MOVES[np.minimum(ours.orders, STOP)],
            prev_attack_actions=ours.orders * (ours.orders >= FIRST_ATTACK),
            step=ours.time,
        )
        script = last.enemy_policy_state.replace(
            default_target=ours.destinations * (ours.time[:, None, None] > 0),
            last_attacked_enemy=self._counted_backwards(ours.quarries),
        )
        return last.replace(state=units, enemy_policy_state=script)

    def reset(self, which: np.ndarray) -> None:
        self._take(self._package.reset(self._keys(which != 0)), which != 0)
        self.outcomes[which != 0] = RUNNING
        self.observe()

    def step(self, actions: np.ndarray) -> int:
        were_alive, everywhere = self.state.health > 0, np.ones(len(self.outcomes), bool)
        theirs, *results = self._package.step(self._keys(everywhere), self._in_its_terms(), actions.T)
        rewards, is_over = map(np.asarray, results)
        self._take(theirs, everywhere)
        ours, enemies = (side.any(axis=1) for side in np.hsplit(self._last.state.unit_alive, [self.allies]))
        self.outcomes[:] = is_over * np.where(ours, np.where(enemies, TIME_LIMIT, SUCCESS), TERMINATED)
        self.write_rewards(rewards, were_alive)
        self.observe()
        return int(np.count_nonzero(self.outcomes))

    def observe(self) -> None:
        """The package lets a dead agent stop, and here its mask allows nothing."""
        seen, masks, self._global_state = self._jax.device_get(self._package.look(self._in_its_terms()))
        is_alive = self.state.health[:, : self.allies, None] > 0
        self.observations[:] = np.concatenate([seen, masks * is_alive], axis=-1).swapaxes(0, 1)

    def global_state(self) -> np.ndarray:
        return np.array(self._global_state, np.float32)
