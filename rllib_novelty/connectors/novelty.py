"""The connectors that put bonuses on a batch: novelty, then scheme, then sharing."""

from dataclasses import replace
from typing import Any

import numpy as np
from ray.rllib.connectors.connector_v2 import ConnectorV2

from novelty_envs.batched import terminates
from rllib_novelty.bonuses.schemes import SCHEMES, shared
from rllib_novelty.bonuses.steps import Estimator, State
from rllib_novelty.connectors import columns
from rllib_novelty.connectors.columns import Batch


class EstimateNovelty(ConnectorV2):
    """Scores each agent's steps with its own estimators, then trains them.

    A step scores 0 if it terminates the agent's episode, or leaves the agent dead.
    """

    def __init__(self, estimators: dict[str, list[Estimator]], seen: slice) -> None:
        """`estimators` has one for each agent, under `lifelong`, `episodic`, both or neither."""
        super().__init__()
        self._estimators, self._seen = estimators, seen

    def __call__(self, *, batch: Batch, **kwargs: Any) -> Batch:
        team = [replace(steps, observations=steps.observations[:, self._seen]) for steps in batch[columns.STEPS]]
        earns = np.stack([steps.valid for steps in team]) & ~terminates(batch[columns.ENDINGS])
        for kind, estimators in self._estimators.items():
            scores = []
            for estimator, steps, losses in zip(estimators, team, batch[columns.LOSSES], strict=True):
                scores.append(estimator.score(steps))
                losses.update(estimator.learn(steps))
            batch[kind] = np.stack(scores, dtype=np.float32) * earns
        return batch

    def get_state(self, *args: Any, **kwargs: Any) -> State:
        return {
            kind: {f"agent_{agent}": estimator.get_state() for agent, estimator in enumerate(estimators)}
            for kind, estimators in self._estimators.items()
        }

    def set_state(self, state: State) -> None:
        for kind, estimators in self._estimators.items():
            for agent, estimator in enumerate(estimators):
                estimator.set_state(state[kind][f"agent_{agent}"])


class ApplyScheme(ConnectorV2):
    def __init__(self, scheme: str) -> None:
        super().__init__()
        self._scheme = SCHEMES[scheme]

    def __call__(self, *, batch: Batch, **kwargs: Any) -> Batch:
        novelty = self._scheme.formula(*(batch[factor] for factor in self._scheme.factors))
        batch[columns.NOVELTY] = np.broadcast_to(np.asarray(novelty, np.float32), batch[columns.EXTRINSIC].shape)
        return batch


class ShareNovelty(ConnectorV2):
    """Writes the rewards to learn from. The extrinsic column, which is the one reported, stays as it was."""

    def __init__(self, sharing: str, coef: float) -> None:
        super().__init__()
        self._sharing, self._coef = sharing, coef

    def __call__(self, *, batch: Batch, **kwargs: Any) -> Batch:
        goes_on = ~terminates(batch[columns.ENDINGS])  # an agent that has left shares in nothing; a dead one does
        batch[columns.BONUS] = self._coef * shared(batch[columns.NOVELTY], self._sharing) * goes_on
        batch[columns.REWARDS] = batch[columns.EXTRINSIC] + batch[columns.BONUS]
        return batch
