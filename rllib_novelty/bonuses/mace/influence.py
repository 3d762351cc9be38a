"""MACE's hindsight influence term (Jiang, Ding & Lu, 2024), as a team's bonus."""

import math
from collections.abc import Sequence

import numpy as np

from rllib_novelty.bonuses.mace.posteriors import Posterior
from rllib_novelty.bonuses.team import TeamBonus, TeamLosses, TeamSteps
from rllib_novelty.data.steps import State

DISCOUNT = 0.99
LEVELS, MOMENTUM = 5, 0.9
LEAST_LOG_PROBABILITY = math.log(1e-8)


def influence(returns: np.ndarray, log_posterior: np.ndarray, log_policy: np.ndarray) -> np.ndarray:
    """`v_ij = z_j log(p(a_i | o_i, z_j) / pi_i(a_i | o_i))`"""
    return returns * (
        np.maximum(log_posterior, LEAST_LOG_PROBABILITY) - np.maximum(log_policy, LEAST_LOG_PROBABILITY)
    )


def novelty_returns(novelty: np.ndarray, ended: np.ndarray) -> np.ndarray:
    """z [agent, time, env], to the end of the episode or of the batch."""
    returns = novelty.astype(np.float32)
    discounts = DISCOUNT * ~ended
    for time in range(len(ended) - 2, -1, -1):
        returns[:, time] += discounts[time] * returns[:, time + 1]
    return returns


class NoveltyLevels:
    """Replaces each agent's novelty by `(bin + 0.5) / 5` of its five running quantile bins."""

    def __init__(self) -> None:
        self._state: State = {}  # `edges` [agent, 4], from the first batch on

    def __call__(self, novelty: np.ndarray) -> np.ndarray:
        """Both are [agent, time, env]. An edge belongs to the bin below (our choice), so zeros take the lowest."""
        edges = np.quantile(novelty.reshape(len(novelty), -1), np.arange(1, LEVELS) / LEVELS, axis=1).T
        if self._state:
            edges = self._state["edges"] + (1 - MOMENTUM) * (edges - self._state["edges"])
        self._state = {"edges": edges}
        bins: np.ndarray = sum(
            ((novelty > edge[:, None, None]).view(np.int8) for edge in edges.T), np.zeros(1, np.int8)
        )
        return (bins + np.float32(0.5)) / LEVELS

    def get_state(self) -> State:
        return self._state

    def set_state(self, state: State) -> None:
        self._state = state


class Influence(TeamBonus):
    """Gives each agent `coef * sum_j v_ij`."""

    def __init__(self, posteriors: Sequence[Posterior], levels: NoveltyLevels | None, coef: float) -> None:
        """With `levels`, the posteriors are indexed by the return of those and not of the novelty itself."""
        self._posteriors, self._levels, self._coef = posteriors, levels, coef

    def score(self, team: TeamSteps) -> np.ndarray:
        """The posteriors are fitted to the batch that they judge, so they learn here."""
        returns = novelty_returns(team.novelty, team.ended)
        index = novelty_returns(self._levels(team.novelty), team.ended) if self._levels else returns
        scores, self._losses = np.empty_like(returns), []
        for agent, posterior in enumerate(self._posteriors):
            teammates, acted = np.arange(len(returns)) != agent, team.acted[agent]
            log_posterior = posterior.log_probabilities(team.rows[agent], index[teammates])
            on_each = influence(returns[teammates], log_posterior, team.log_probs[agent])
            scores[agent] = self._coef * on_each.sum(axis=0) * acted
            self._losses.append(-float(log_posterior.mean(where=acted)) if acted.any() else None)
        return scores

    def learn(self, team: TeamSteps) -> TeamLosses:
        return {"posterior_loss": self._losses}

    def get_state(self) -> State:
        state = {f"agent_{agent}": posterior.get_state() for agent, posterior in enumerate(self._posteriors)}
        return state | ({"levels": self._levels.get_state()} if self._levels else {})

    def set_state(self, state: State) -> None:
        for agent, posterior in enumerate(self._posteriors):
            posterior.set_state(state[f"agent_{agent}"])
        if self._levels:
            self._levels.set_state(state["levels"])
