"""The `adapter` section of a config: what a user says about their environment."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from novelty_envs import user_code
from novelty_envs.batched import MAX_STEPS
from novelty_envs.documents import Document, Whole

CONDITION = re.compile(
    r"terminated|info\.(?P<key>.+)|return *(?P<test>>=?) *(?P<least>[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)"
)


class Step(NamedTuple):
    """What a user's condition is given: what `env.step` returned, and the episode's return so far."""

    observations: Mapping
    rewards: Mapping
    terminated: Mapping
    truncated: Mapping
    infos: Mapping
    team_return: float  # the mean over the agents that have taken part
    env: Any
    is_over: bool = False
    has_terminated: bool = False  # it is over, and not by a time limit
    rounding: float = 0.0  # how far rounding may have moved `team_return`


def _checked(text: str) -> str:
    if not (CONDITION.fullmatch(text := text.strip()) or user_code.is_reference(text)):
        raise ValueError(f"expected terminated, info.KEY, return >= NUMBER or file.py:function, got '{text}'")
    return text


def _info_key(text: str) -> str:
    if not re.fullmatch(r"[\w./-]+( [\w./-]+)*", text):
        raise ValueError(f"expected a key of letters, digits, spaces and _ . / -, got '{text}'")
    return text


InfoKey = Annotated[str, AfterValidator(_info_key)]
Condition = Annotated[str, AfterValidator(_checked)]
_Listed = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value or [])


class Adapter(Document):
    #: [A condition](../guides/own-environment.md#say-what-success-is). Without it, `success` in the infos decides.
    success: Condition | None = None
    #: Conditions, in the order in which a team must meet them.
    checkpoints: Annotated[list[Condition], _Listed] = Field([], max_length=100)
    #: The keys of numbers in the infos that are to be logged and plotted.
    infos: Annotated[list[InfoKey], _Listed] = Field([], max_length=100)
    #: What the bonuses see: indices, `Dict` keys, or `file.py:function` of `(agent, observation)`.
    novelty_view: Annotated[list[Whole] | list[str], _Listed] = []
    #: What the bonuses see takes few values, though it is held in floats. So the counts may be used.
    countable: bool = False
    #: An agent is still rewarded after it has left. It stays as a dead one, and its last step gets the credit.
    pays_departed: bool = False
    #: Read an LBF, RWARE or MPE id as any environment of yours, with no score and no state.
    generic: bool = False
    #: A `Box` with a missing bound, or bounds 10,000 or more apart, gets the policy's numbers unscaled, and
    #: clipped.
    raw_actions: bool = False
    max_steps: Whole = Field(10_000, ge=1, le=MAX_STEPS)  #: Where an episode is cut if it has not ended.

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
