"""A user's estimator or team bonus, held to the interface at every call."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from novelty_envs import user_code
from novelty_envs.documents import InputError
from rllib_novelty import user_state
from rllib_novelty.bonuses.team import TeamLosses, TeamSteps
from rllib_novelty.data.steps import Losses, State, Steps


class _UsersBonus:
    def __init__(self, kind: str, reference: str, sources: user_code.Sources, setup: Any) -> None:
        self._kind, self._reference = kind, reference
        self._loss_names: list[str] | None = None
        with user_code.blamed(reference):
            self._inner = user_code.load(reference, sources)(setup)

    def _scores(self, given: Any, counted: np.ndarray, axes: str) -> np.ndarray:
        """Only the steps that are `counted` need a number."""
        with user_code.blamed(self._reference):
            scores = np.asarray(self._inner.score(given), np.float32)
            if scores.shape != counted.shape:
                raise InputError(f"score should return {axes}, {counted.shape}, and returned {scores.shape}")
            if not np.isfinite(scores := np.where(counted, scores, np.float32(0))).all():
                raise InputError("score returned a number that is not finite")
        return scores

    def _losses(self, given: Any, checked: Callable[[str, Any], Any]) -> dict[str, Any]:
        """The names become columns of metrics.csv, each after its kind."""
        with user_code.blamed(self._reference):
            losses = self._inner.learn(given) or {}
            if not isinstance(losses, dict) or not all(re.fullmatch(r"\w+", name, re.ASCII) for name in losses):
                raise InputError("learn should return a dict of losses, named with letters, digits and _")
            self._loss_names = sorted(losses) if self._loss_names is None else self._loss_names
            if sorted(losses) != self._loss_names:
                raise InputError(f"learn returned {sorted(losses)} after {self._loss_names}. Give None for a gap")
            return {f"{self._kind}_{name}": checked(name, losses[name]) for name in sorted(losses)}

    def get_state(self) -> State:
        with user_code.blamed(self._reference):
            if not isinstance(state := self._inner.get_state(), dict):
                raise InputError(f"get_state should return a dict, and returned {type(state).__name__}")
            return user_state.stored(state)

    def set_state(self, state: State) -> None:
        with user_code.blamed(self._reference):
            self._inner.set_state(user_state.restored(state))


def _number(name: str, loss: Any) -> float | None:
    number = None if loss is None else float(loss.detach() if isinstance(loss, torch.Tensor) else loss)
    if number is not None and not math.isfinite(number):
        raise InputError(f"its loss {name} is not finite")
    return number


class UserEstimator(_UsersBonus):
    def score(self, steps: Steps) -> np.ndarray:
        return self._scores(steps.read_only(), steps.valid, "[time, env]")

    def learn(self, steps: Steps) -> Losses:
        return self._losses(steps.read_only(), _number)


class UserTeamBonus(_UsersBonus):
    def score(self, team: TeamSteps) -> np.ndarray:
        """A dead agent may get a bonus too, as under sharing. An absent one opens an episode at every step."""
        takes_part = team.acted | ~np.stack([steps.first for steps in team.steps])
        return self._scores(team, takes_part, "[agent, time, env]")

    def learn(self, team: TeamSteps) -> TeamLosses:
        def checked(name: str, loss: Any) -> Any:
            if name == "bonus":
                raise InputError("`bonus` is the name of its scores. Call that loss something else")
            if not np.ndim(loss.detach() if isinstance(loss, torch.Tensor) else loss):
                return _number(name, loss)
            if len(loss) != len(team.steps):
                raise InputError(f"its loss {name} should be one number, or one for each agent")
            return [_number(name, of_agent) for of_agent in loss]

        return self._losses(team, checked)
