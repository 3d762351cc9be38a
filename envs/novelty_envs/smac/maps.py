"""The maps in smacv2's registry and SMACv2's generated scenarios, as far as they can be known without either."""

import re
from typing import Any, NamedTuple

NO_OP, STOP, FIRST_MOVE, FIRST_ATTACK = 0, 1, 2, 6
MOST_UNITS = 64  # on one side of a generated scenario


class Sides(NamedTuple):
    """All that decides the sizes of SMAC's observations, actions and state."""

    allies: int
    enemies: int
    max_steps: int
    shields: tuple[bool, bool] = False, False  # of the allies and of the enemies
    type_bits: int = 0  # the length of a unit's type, as a one-hot
    heals: bool = False  # a medivac aims at allies
    race: str | None = None  # of a generated scenario, whose units also observe their own position

    @property
    def num_actions(self) -> int:
        return FIRST_ATTACK + (max(self.allies, self.enemies) if self.heals else self.enemies)

    @property
    def observation_size(self) -> int:
        ally, enemy = (5 + has_shield + self.type_bits for has_shield in self.shields)
        own = ally - 4 + (2 if self.race else 0)
        return 4 + self.enemies * enemy + (self.allies - 1) * ally + own

    @property
    def enemies_entries(self) -> range:
        """Of the global state. They follow those of the allies, who also show their cooldown."""
        ally, enemy = (3 + has_shield + self.type_bits for has_shield in self.shields)
        return range(start := self.allies * (ally + 1), start + self.enemies * enemy)

    @property
    def state_size(self) -> int:
        """Without the last actions, which the game's state ends with."""
        return self.enemies_entries.stop


_BOTH, _OURS, _THEIRS = (True, True), (True, False), (False, True)
MAPS = {
    "3m": Sides(3, 3, 60),
    "8m": Sides(8, 8, 120),
    "25m": Sides(25, 25, 150),
    "5m_vs_6m": Sides(5, 6, 70),
    "8m_vs_9m": Sides(8, 9, 120),
    "10m_vs_11m": Sides(10, 11, 150),
    "27m_vs_30m": Sides(27, 30, 180),
    "MMM": Sides(10, 10, 150, type_bits=3, heals=True),
    "MMM2": Sides(10, 12, 180, type_bits=3, heals=True),
    "2s3z": Sides(5, 5, 120, _BOTH, 2),
    "3s5z": Sides(8, 8, 150, _BOTH, 2),
    "3s5z_vs_3s6z": Sides(8, 9, 170, _BOTH, 2),
    "3s_vs_3z": Sides(3, 3, 150, _BOTH),
    "3s_vs_4z": Sides(3, 4, 200, _BOTH),
    "3s_vs_5z": Sides(3, 5, 250, _BOTH),
    "1c3s5z": Sides(9, 9, 180, _BOTH, 3),
    "2m_vs_1z": Sides(2, 1, 150, _THEIRS),
    "corridor": Sides(6, 24, 400, _OURS),
    "6h_vs_8z": Sides(6, 8, 150, _THEIRS),
    "2s_vs_1sc": Sides(2, 1, 300, _OURS),
    "so_many_baneling": Sides(7, 32, 100, _OURS),
    "bane_vs_bane": Sides(24, 24, 200, type_bits=2),
    "2c_vs_64zg": Sides(2, 64, 400, _OURS),
}
# A letter for each ally's kind, where they are mixed. SMAC sorts them so. In a generated scenario they change.
ALLIED_KINDS = {
    "2s3z": "sszzz",
    "3s5z": "ssszzzzz",
    "3s5z_vs_3s6z": "ssszzzzz",
    "1c3s5z": "cssszzzzz",
    "MMM": "aammmmmmmd",
    "MMM2": "aammmmmmmd",
    "bane_vs_bane": 4 * "b" + 20 * "z",
}
# For each race: the chance of each kind of unit, and the kind that may not make up a whole team.
RACES = {
    "protoss": ({"stalker": 0.45, "zealot": 0.45, "colossus": 0.1}, []),
    "terran": ({"marine": 0.45, "marauder": 0.45, "medivac": 0.1}, ["medivac"]),
    "zerg": ({"zergling": 0.45, "baneling": 0.1, "hydralisk": 0.45}, ["baneling"]),
}
PUBLISHED_SIZES = "5_vs_5", "10_vs_10", "20_vs_20", "10_vs_11", "20_vs_23"
NAMES = [
    *MAPS,
    *(f"10gen_{race}" for race in RACES),
    *(f"{race}_{size}" for race in RACES for size in PUBLISHED_SIZES),
]


def sides_of(name: str) -> Sides | None:
    """A generated scenario may have any numbers. `10gen_RACE`, the map that they share, has ten a side."""
    name = re.sub(r"^10gen_(\w+)", r"\1_10_vs_10", name)
    if not (match := re.fullmatch(rf"({'|'.join(RACES)})_([1-9]\d?)_vs_([1-9]\d?)", name)):
        return MAPS.get(name)
    race, allies, enemies = match[1], int(match[2]), int(match[3])
    sides = Sides(allies, enemies, 200, (race == "protoss",) * 2, 3, race == "terran", race)
    return sides if max(allies, enemies) <= MOST_UNITS else None


def map_of(name: str) -> tuple[str, str]:
    """The name in smacv2's registry, and that of the map's file."""
    sides = sides_of(name)
    return (f"10gen_{sides.race}", "32x32_flat") if sides and sides.race else (name, name)


def published_settings(sides: Sides) -> dict[str, Any]:
    """The keywords of `StarCraft2Env` in which SMACv2's own configs differ from its defaults."""
    if not sides.race:
        return {}
    chances, never_alone = RACES[sides.race]
    counts = {"n_units": sides.allies, "n_enemies": sides.enemies}
    teams = {"unit_types": list(chances), "weights": list(chances.values()), "exception_unit_types": never_alone}
    starts = {"dist_type": "surrounded_and_reflect", "p": 0.5, "map_x": 32, "map_y": 32}
    drawn = {"team_gen": {"dist_type": "weighted_teams", "observe": True} | teams, "start_positions": starts}
    capabilities = {key: config | counts | {"env_key": key} for key, config in drawn.items()}
    return {"use_unit_ranges": True, "obs_own_pos": True, "capability_config": counts | capabilities}
