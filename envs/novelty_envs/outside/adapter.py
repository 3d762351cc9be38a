"""The `adapter` section of a config: what a user says about their environment."""

import re
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from novelty_envs import user_code
from novelty_envs.batched import MAX_STEPS
from novelty_envs.documents import Document, Whole

_CONDITION = re.compile(
    r"terminated|info\.(?P<key>.+)|return *(?P<test>>=?) *(?P<least>[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)"
)


class Step(NamedTuple):
    """What a user's condition is given: what `env.step` returned, and the episode's return so far."""

    observations: dict
    rewards: dict
    terminated: dict
    truncated: dict
    infos: dict
    team_return: float  # the mean over all possible agents
    env: Any


def _checked(text: str) -> str:
    if not (_CONDITION.fullmatch(text := text.strip()) or user_code.is_reference(text)):
        raise ValueError(f"expected terminated, info.KEY, return >= NUMBER or file.py:function, got '{text}'")
    return text


def condition(text: str, sources: user_code.Sources) -> Callable[[Step], Any]:
    if not (match := _CONDITION.fullmatch(text)):
        return user_code.load(text, sources)
    if key := match["key"]:
        return lambda step: any(info.get(key) for info in step.infos.values() if isinstance(info, dict))
    if match["least"]:
        least, may_equal = float(match["least"]), match["test"] == ">="
        return lambda step: step.team_return > least or (may_equal and step.team_return == least)
    return lambda step: step.terminated.get("__all__", step.terminated and all(step.terminated.values()))


Condition = Annotated[str, AfterValidator(_checked)]
_Listed = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value or [])


class Adapter(Document):
    success: Condition | None = None  # asked at an episode's last step
    checkpoints: Annotated[list[Condition], _Listed] = Field([], max_length=100)  # each is asked once it is due
    novelty_view: Annotated[list[Whole] | list[str], _Listed] = []
    countable: bool = False  # what novelty sees takes few values, though it is held in floats
    max_steps: Whole = Field(10_000, ge=1, le=MAX_STEPS)

    @property
    def view_function(self) -> str | None:
        return next(filter(user_code.is_reference, map(str, self.novelty_view)), None)

    @property
    def references(self) -> list[str]:
        return [
            text
            for text in (self.success, *self.checkpoints, self.view_function)
            if text and user_code.is_reference(text)
        ]
