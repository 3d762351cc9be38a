"""How the sampler numbers the observations that it meets, and gets the team's actions for them."""

import numpy as np

from novelty_envs.batched import Description
from novelty_envs.compiling import compiled
from rllib_novelty.data.numbering import empty_slots, slot_of
from rllib_novelty.models.actors import Actors, Carried


class Acting:
    """It stores each agent's distinct observations of a batch once. What is `carried` moves in place."""

    def __init__(self, actors: Actors, env: Description, capacity: int, carried: Carried) -> None:
        self.actors, self.carried = actors, carried
        self.observations = np.empty((env.num_agents, capacity, env.row_size), np.float32)
        self.sizes, self.team = np.zeros(env.num_agents, np.int64), np.arange(env.num_agents)[:, None]
        self._bits, self._slots = (
            self.observations.view(np.uint32),
            np.tile(empty_slots(capacity), (env.num_agents, 1)),
        )

    def begin_batch(self) -> None:
        self.sizes.fill(0)
        self._slots.fill(-1)

    def look_up(self, bits: np.ndarray, which: np.ndarray, rows: np.ndarray) -> bool:
        """Writes to `rows` [agent, env] the numbers of observations [agent, env, size], where `which` is not 0.

        The observations' float32s come viewed as uint32. Returns whether any of them is new.
        """
        return _number(bits, which, self._bits, self._slots, self.sizes, rows)

    def act(
        self,
        rows: np.ndarray,
        opening: np.ndarray,
        uniforms: np.ndarray,
        actions: np.ndarray,
        log_probs: np.ndarray,
    ) -> None:
        """All are [agent, env], and the last two are written. `opening` is not 0 where an episode starts."""
        seen = self.observations[self.team, rows]
        actions[:], log_probs[:] = self.actors.act(seen, opening != 0, self.carried, uniforms)

    def end_batch(self, log_probs: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Each agent's distinct observations, and the log-probabilities that `act` has written."""
        return [own[:size] for own, size in zip(self.observations, self.sizes, strict=True)], log_probs


@compiled(allocates=False)
def _number(
    bits: np.ndarray, which: np.ndarray, known: np.ndarray, slots: np.ndarray, sizes: np.ndarray, rows: np.ndarray
) -> bool:
    """Finds or appends each of `bits` in its agent's `known`. Compiled: it runs at every step."""
    has_grown = False
    for agent in range(len(bits)):
        for env in range(bits.shape[1]):
            if not which[agent, env]:
                continue
            slot = slot_of(bits[agent, env], known[agent], slots[agent])
            if slots[agent, slot] < 0:
                row = np.uint32(sizes[agent])
                for index in range(bits.shape[2]):
                    known[agent, row, index] = bits[agent, env, index]
                slots[agent, slot], sizes[agent], has_grown = row, row + 1, True
            rows[agent, env] = slots[agent, slot]
    return has_grown
