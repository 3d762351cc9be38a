"""The three scenarios: units, ground and starting places. The game takes only the numbers of units from here."""

from typing import NamedTuple

import numpy as np

SIDE = 32  # of every map
SIGHT, ORDER_RANGE = 9.0, 6.0
NO_OP, STOP, FIRST_MOVE, FIRST_ATTACK = 0, 1, 2, 6
WIN_REWARD = 200.0


class Kind(NamedTuple):
    full_health: float
    full_shield: float
    armour: float
    damage: float
    strikes: float  # in one attack
    reach: float  # from edge to edge
    radius: float
    cooldown: float  # frames, of which a game second has 16


MARINE = Kind(full_health=45, full_shield=0, armour=0, damage=6, strikes=1, reach=5, radius=0.375, cooldown=14)
ZEALOT = Kind(full_health=100, full_shield=50, armour=1, damage=8, strikes=2, reach=0.1, radius=0.5, cooldown=19)


class Battle(NamedTuple):
    """The allies are marines."""

    allies: list[tuple[float, float]]  # where each starts
    enemies: list[tuple[float, float]]
    enemy: Kind
    ground: np.ndarray  # [x, y]: where a unit's centre may be
    max_steps: int

    @property
    def num_actions(self) -> int:
        return FIRST_ATTACK + len(self.enemies)

    @property
    def observation_size(self) -> int:
        return 4 + (5 + bool(self.enemy.full_shield)) * len(self.enemies) + 5 * (len(self.allies) - 1) + 1

    @property
    def kinds(self) -> list[Kind]:
        return [MARINE] * len(self.allies) + [self.enemy] * len(self.enemies)


def _formation(x: float, files: int, ranks: int) -> list[tuple[float, float]]:
    """Around (x, 16), a marine's width and a little apart, in smacv2's order: by x, then y."""
    return [
        (x + 0.875 * (file - (files - 1) / 2), 16 + 0.875 * (rank - (ranks - 1) / 2))
        for file in range(files)
        for rank in range(ranks)
    ]


_X, _Y = np.indices((SIDE, SIDE))
_FROM_CENTRE = np.abs([_X - 15.5, _Y - 15.5])
_OCTAGON = (_FROM_CENTRE.max(axis=0) < 11) & (_FROM_CENTRE.sum(axis=0) <= 15)
_STRIP = (_Y >= 7) & (_Y <= 24)

BATTLES = {
    "2m_vs_1z": Battle([(13, 12), (19, 12)], [(16, 19)], ZEALOT, _OCTAGON, 150),
    "3m": Battle(_formation(9, 1, 3), _formation(23, 1, 3), MARINE, _STRIP, 60),
    "8m": Battle(_formation(9, 2, 4), _formation(23, 2, 4), MARINE, _STRIP, 120),
}
