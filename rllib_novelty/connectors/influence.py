"""The connector for `sharing: mace`."""

from typing import Any

import numpy as np
from ray.rllib.connectors.connector_v2 import ConnectorV2

from novelty_envs.batched import RUNNING
from rllib_novelty.bonuses.influence import NoveltyLevels, influence, novelty_returns
from rllib_novelty.bonuses.posteriors import Posterior
from rllib_novelty.bonuses.steps import State
from rllib_novelty.connectors import columns
from rllib_novelty.connectors.columns import Batch


class AddInfluence(ConnectorV2):
    """Pays each agent `coef * sum_j v_ij` on top of the shared novelty."""

    def __init__(
        self, posteriors: list[Posterior], levels: NoveltyLevels | None, coef: float, module_ids: list[str]
    ) -> None:
        """With `levels`, the posteriors are indexed by the return of those and not of the novelty itself."""
        super().__init__()
        self._posteriors, self._levels, self._coef, self._module_ids = posteriors, levels, coef, module_ids

    def __call__(self, *, rl_module: Any, batch: Batch, **kwargs: Any) -> Batch:
        novelty, ended = batch[columns.NOVELTY], batch[columns.OUTCOMES] != RUNNING
        returns = novelty_returns(novelty, ended)
        index = novelty_returns(self._levels(novelty), ended) if self._levels else returns
        batch[columns.INFLUENCE] = paid = np.empty_like(returns)
        for agent, (posterior, steps) in enumerate(zip(self._posteriors, batch[columns.STEPS], strict=True)):
            teammates = np.arange(len(returns)) != agent
            log_posterior = posterior.log_probabilities(steps, index[teammates])
            log_policy = rl_module[self._module_ids[agent]].log_probabilities(batch, agent)
            acted = batch[columns.ACTED][agent]
            paid[agent] = self._coef * influence(returns[teammates], log_posterior, log_policy).sum(axis=0) * acted
            batch[columns.LOSSES][agent]["posterior_loss"] = (
                -float(log_posterior.mean(where=acted)) if acted.any() else None
            )
        stream = columns.BONUS_REWARDS if columns.BONUS_REWARDS in batch else columns.REWARDS
        batch[stream] = batch[stream] + paid
        return batch

    def get_state(self, *args: Any, **kwargs: Any) -> State:
        state = {f"agent_{agent}": posterior.get_state() for agent, posterior in enumerate(self._posteriors)}
        return state | ({"levels": self._levels.get_state()} if self._levels else {})

    def set_state(self, state: State) -> None:
        for agent, posterior in enumerate(self._posteriors):
            posterior.set_state(state[f"agent_{agent}"])
        if self._levels:
            self._levels.set_state(state["levels"])
