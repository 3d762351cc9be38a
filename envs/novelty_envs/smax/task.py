"""A scenario of SMAX as a task, under JaxMARL's own keywords and with its baselines' values."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from novelty_envs.batched import MAX_STEPS, BatchedEnv, Description
from novelty_envs.documents import Document, Whole
from novelty_envs.smac.rewards import Reward, goal_reward, score_range
from novelty_envs.smax.env import WIN_BONUS, Battles
from novelty_envs.smax.observations import OWN, observation_size, state_scale
from novelty_envs.smax.package import PackageBattles
from novelty_envs.smax.rules import FIRST_ATTACK
from novelty_envs.smax.scenarios import KINDS, SCENARIOS, Armies


class Smax(Document):
    family: Literal["smax"] = "smax"
    name: str
    max_steps: Whole = Field(100, ge=1, lt=MAX_STEPS)  # as in the package, an episode may have one step more
    reward: Reward = "shaped"
    see_enemy_actions: bool = True
    walls_cause_death: bool = True
    attack_mode: Literal["closest", "random"] = "closest"
    backend: Literal["compiled", "package"] = "compiled"

    @field_validator("name")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in SCENARIOS:
            raise ValueError(f"there is no smax/{name}")
        return name

    @property
    def armies(self) -> Armies:
        return SCENARIOS[self.name]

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
