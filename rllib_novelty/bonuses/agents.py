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


def seen_by_novelty(team: Sequence[Steps], env: Description, bonus: Bonus) -> list[Steps]:
    """Each agent's steps, with what its estimators observe: its own view, or every agent's side by side."""
    own_views = [replace(steps, observations=steps.observations[:, env.novelty_columns]) for steps in team]
    if bonus.novelty.observation == "own":
        return own_views
    observations, before, after = joint_rows(own_views)
    joint = np.hstack(observations)
    return [replace(steps, observations=joint, before=before, after=after) for steps in own_views]


def _earns(team: Sequence[Steps], endings: np.ndarray) -> np.ndarray:
    """A step has no novelty if it terminates the agent's episode, or leaves the agent dead."""
    return np.stack([steps.valid for steps in team]) & ~terminates(endings)


class AgentBonuses:
    def __init__(self, bonus: Bonus, env: Description) -> None:
        self._bonus, self._env = bonus, env
        self._estimators = [build_estimators(bonus, env, agent) for agent in range(env.num_agents)]
        self._scheme = (
            SCHEMES[bonus.scheme].formula if bonus.scheme in SCHEMES else _own_rule(bonus.scheme, bonus.sources)
        )
        self._sharing = SHARINGS.get(bonus.sharing) or _own_rule(bonus.sharing, bonus.sources)

    def estimate(self, team: Sequence[Steps], endings: np.ndarray) -> tuple[dict[str, np.ndarray], list[Losses]]:
        """Each kind of novelty that the scheme uses, [agent, time, env], and each agent's estimators' losses."""
        scores: dict[str, list[np.ndarray]] = {kind: [] for kind in self._bonus.estimators}
        losses: list[Losses] = [{} for _ in team]
        for agent, steps in enumerate(seen_by_novelty(team, self._env, self._bonus)):
            for kind, estimator in self._estimators[agent].items():
                scores[kind].append(estimator.score(steps))
                losses[agent].update(estimator.learn(steps))
        earns = _earns(team, endings)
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
