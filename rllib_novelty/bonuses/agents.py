"""The agents' own bonuses, step by step: each one's estimators, the scheme that combines them, and the sharing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from novelty_envs import user_code
from novelty_envs.batched import Description, terminates
from novelty_envs.documents import InputError
from rllib_novelty.bonuses.building import build_estimators
from rllib_novelty.config.schema import Bonus
from rllib_novelty.data.batch import state_rows
from rllib_novelty.data.steps import Losses, State, Steps, joint_rows
from rllib_novelty.names import SCHEMES, SHARINGS


def _own_rule(reference: str, sources: user_code.Sources) -> Callable[..., np.ndarray]:
    """A user's function of arrays [agent, time, env], which is given copies and must return one more such."""
    function = user_code.load(reference, sources)

    def rule(*arrays: np.ndarray) -> np.ndarray:
        with user_code.blamed(reference):
            result = np.asarray(function(*map(np.copy, arrays)), np.float32)
            if result.shape != arrays[0].shape:
                raise InputError(
                    f"should return [agent, time, env], {arrays[0].shape}, and returned {result.shape}"
                )
        return result

    return rule


def _finite(values: np.ndarray, reference: str) -> np.ndarray:
    if not np.isfinite(values).all():
        raise user_code.UserCodeError(f"{reference} returned a number that is not finite")
    return values


def seen_by_novelty(batch: Mapping[str, Any], env: Description, bonus: Bonus) -> list[Steps]:
    """The steps of each agent, or of the team, with what their estimators observe."""
    team = [replace(steps, observations=steps.observations[:, env.novelty_columns]) for steps in batch["steps"]]
    if bonus.novelty.observation == "own":
        return team
    parts, before, after = state_rows(batch) if bonus.novelty.observation == "state" else joint_rows(team)
    if bonus.is_one_for_the_team:  # an absent agent opens an episode at every step
        first, valid = np.all([steps.first for steps in team], 0), np.any([steps.valid for steps in team], 0)
        team = [replace(team[0], first=first, valid=valid)]
    rows = np.hstack(parts) if len(parts) > 1 else parts[0]
    return [replace(steps, observations=rows, before=before, after=after) for steps in team]


def _earns(team: Sequence[Steps], endings: np.ndarray) -> np.ndarray:
    """A step has no novelty if it terminates the agent's episode, or leaves the agent dead."""
    return np.stack([steps.valid for steps in team]) & ~terminates(endings)


class AgentBonuses:
    def __init__(self, bonus: Bonus, env: Description) -> None:
        self._bonus, self._env = bonus, env
        self._estimators = [
            build_estimators(bonus, env, agent)
            for agent in range(1 if bonus.is_one_for_the_team else env.num_agents)
        ]
        self._scheme = (
            SCHEMES[bonus.scheme].formula if bonus.scheme in SCHEMES else _own_rule(bonus.scheme, bonus.sources)
        )
        self._sharing = SHARINGS.get(bonus.sharing) or _own_rule(bonus.sharing, bonus.sources)

    def estimate(self, batch: Mapping[str, Any]) -> tuple[dict[str, np.ndarray], list[Losses]]:
        """Each kind of novelty that the scheme uses, [agent, time, env], and each agent's estimators' losses."""
        scores: dict[str, list[np.ndarray]] = {kind: [] for kind in self._bonus.estimators}
        losses: list[Losses] = [{} for _ in batch["steps"]]
        if not batch.get("wants_bonus", True):
            return {kind: np.zeros(batch["endings"].shape, np.float32) for kind in scores}, losses
        for agent, steps in enumerate(seen_by_novelty(batch, self._env, self._bonus) if scores else ()):
            for kind, estimator in self._estimators[agent].items():
                scores[kind].append(estimator.score(steps))
                losses[agent].update(estimator.learn(steps))
        earns = _earns(batch["steps"], batch["endings"])
        return {kind: np.stack(by_agent, dtype=np.float32) * earns for kind, by_agent in scores.items()}, losses

    def combine(self, kinds: Mapping[str, Any], team: Sequence[Steps], endings: np.ndarray) -> np.ndarray:
        novelty = self._scheme(*(kinds[kind] for kind in self._bonus.estimators))
        if self._bonus.scheme in SCHEMES:
            return np.broadcast_to(np.asarray(novelty, np.float32), endings.shape)
        return _finite(np.where(_earns(team, endings), novelty, np.float32(0)), self._bonus.scheme)

    def share(self, novelty: np.ndarray) -> np.ndarray:
        shared = self._sharing(novelty)
        return shared if self._bonus.sharing in SHARINGS else _finite(shared, self._bonus.sharing)

    def get_state(self) -> State:
        return {
            kind: {
                f"agent_{agent}": estimators[kind].get_state() for agent, estimators in enumerate(self._estimators)
            }
            for kind in self._bonus.estimators
        }

    def set_state(self, state: State) -> None:
        for agent, estimators in enumerate(self._estimators):
            for kind, estimator in estimators.items():
                estimator.set_state(state[kind][f"agent_{agent}"])
