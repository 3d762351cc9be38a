"""A scenario of SMAX as a task, under JaxMARL's own keywords and with its baselines' values."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from novelty_envs.batched import MAX_STEPS, BatchedEnv, Description
from novelty_envs.documents import Document, Whole, hint
from novelty_envs.smac.rewards import Reward, goal_reward, score_range
from novelty_envs.smax.env import WIN_BONUS, Battles
from novelty_envs.smax.observations import OWN, observation_size, state_scale
from novelty_envs.smax.package import PackageBattles
from novelty_envs.smax.rules import FIRST_ATTACK
from novelty_envs.smax.scenarios import KINDS, SCENARIOS, Armies

CUSTOM, MOST_UNITS = "custom", 64  # on a side


def _kind(typed: object) -> str:
    if (name := str(typed).strip().lower()) not in KINDS:
        raise ValueError(f"SMAX has no unit called '{typed}'.{hint(typed, KINDS)}")
    return name


Kind = Annotated[str, BeforeValidator(_kind)]


class Smax(Document):
    family: Literal["smax"] = "smax"
    name: str
    max_steps: Whole = Field(100, ge=1, lt=MAX_STEPS)  # as in the package, an episode may have one step more
    reward: Reward = "shaped"
    see_enemy_actions: bool = True
    walls_cause_death: bool = True
    attack_mode: Literal["closest", "random"] = "closest"
    backend: Literal["compiled", "package"] = "compiled"
    allies: list[Kind] = Field([], max_length=MOST_UNITS)  # of `smax/custom`
    enemies: list[Kind] = Field([], max_length=MOST_UNITS)

    @model_validator(mode="after")
    def _has_armies(self) -> Self:
        if self.name == CUSTOM and not (self.allies and self.enemies):
            raise ValueError("give env_config.allies and env_config.enemies, as in [marine, marine, stalker]")
        if self.name != CUSTOM and (self.allies or self.enemies or self.name not in SCENARIOS):
            raise ValueError(f"a battle of your own is `env: smax/{CUSTOM}`")
        return self

    @property
    def armies(self) -> Armies:
        own = (list(map(KINDS.index, side)) for side in (self.allies, self.enemies))
        return Armies(*own) if self.name == CUSTOM else SCENARIOS[self.name]  # type: ignore[arg-type]

    def describe(self) -> Description:
        allies, enemies, is_drawn = self.armies
        ones = np.ones(observation_size(len(allies + enemies)), np.float32)
        high, scale = ones.copy(), state_scale(len(allies + enemies))
        high[-len(OWN) :][[OWN.index("x"), OWN.index("y")]] = 2  # a unit may start, or be pushed, off the map
        return Description(
            num_agents=len(allies),
            num_actions=FIRST_ATTACK + len(enemies),
            max_steps=self.max_steps + 1,
            low=-ones,
            high=high,
            scale=ones,
            shift=0 * ones,
            milestones=(),
            goal_reward=goal_reward(self.reward),
            score_range=score_range(self.reward, len(enemies), shaped_total=1 + WIN_BONUS),
            state_size=len(scale),
            state_scale=scale,
            external_state=range(len(OWN) * len(allies), len(OWN) * len(allies + enemies)),
            agent_kinds=() if is_drawn else tuple(KINDS[kind] for kind in allies),
            masked=True,
        )

    def batched(self, seeds: Sequence[int]) -> BatchedEnv:
        return (PackageBattles if self.backend == "package" else Battles)(self, seeds)
