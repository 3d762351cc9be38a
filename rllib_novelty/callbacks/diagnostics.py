"""The metrics that say where a team is stuck."""

import math
from typing import Any

import numpy as np
from ray.rllib.callbacks.callbacks import RLlibCallback

from novelty_envs.batched import ABORTED, RUNNING, SUCCESS, Description
from rllib_novelty.callbacks.coverage import Revisits, Visits
from rllib_novelty.callbacks.metrics import ROW, ended_episodes, mean
from rllib_novelty.data.batch import Batch, takes_part
from rllib_novelty.data.steps import State


class Diagnostics(RLlibCallback):
    """Adds to `TeamMetrics`' row. What it has counted is in the trial's checkpoint."""

    def __init__(self, env: Description) -> None:
        super().__init__()
        self._env, self._episodes = env, 0
        self._first_hits = np.full(len(env.milestones) + 1, math.nan)  # the last is the first success
        self._visits = [Visits(env.floor) for _ in env.agents] if env.floor else []
        self._revisits = [Revisits(env) for _ in env.agents]

    def on_train_result(self, *, algorithm: Any, result: dict[str, Any], **kwargs: Any) -> None:
        result[ROW] |= self.measure(algorithm.last_batch)

    def measure(self, batch: Batch) -> dict[str, float]:
        metrics, took_part = self._funnel(batch), takes_part(batch)
        for index, (agent, steps) in enumerate(zip(self._env.agents, batch["steps"], strict=True)):
            endings = batch["endings"][index]
            closed = self._revisits[index].add(
                steps, (endings != RUNNING) & (endings != ABORTED) & took_part[index]
            )
            counts = {"distinct_states": mean(closed[:, 0]), "most_visits": mean(closed[:, 1])}
            counts |= self._visits[index].add(steps) if self._visits else {}
            metrics |= {f"{agent}/{name}": value for name, value in counts.items()}
        return metrics

    def _funnel(self, batch: Batch) -> dict[str, float]:
        """Episodes are numbered from 1 in the order in which they end."""
        ended = ended_episodes(batch)
        reached = batch["milestones_reached"].take(ended)
        hits = [reached > number for number in range(len(self._env.milestones))]
        for stage, hit in enumerate([*hits, batch["outcomes"].take(ended) == SUCCESS]):
            if math.isnan(self._first_hits[stage]) and hit.any():
                self._first_hits[stage] = self._episodes + hit.argmax() + 1
        self._episodes += len(ended)
        *first_hits, first_success = (math.nan if math.isnan(first) else int(first) for first in self._first_hits)
        metrics = {"first_success": first_success}
        for number, (hit, first) in enumerate(zip(hits, first_hits, strict=True), 1):
            metrics |= {f"milestone_{number}/hit_rate": mean(hit), f"milestone_{number}/first_hit": first}
        return metrics

    def visit_maps(self) -> np.ndarray | None:
        """[agent, row, column], where the task has a floor."""
        return np.stack([visits.on_map() for visits in self._visits]) if self._visits else None

    def _parts(self) -> dict[str, Visits | Revisits]:
        parts: list[Visits | Revisits] = [*self._visits, *self._revisits]
        return {f"{type(part).__name__}_{index % self._env.num_agents}": part for index, part in enumerate(parts)}

    def get_state(self) -> State:
        episodes = {"episodes": self._episodes, "first_hits": self._first_hits.copy()}
        return episodes | {name: part.get_state() for name, part in self._parts().items()}

    def set_state(self, state: State) -> None:
        self._episodes, self._first_hits = int(state["episodes"]), state["first_hits"].copy()
        for name, part in self._parts().items():
            part.set_state(state[name])
