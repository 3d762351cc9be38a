"""A battle as an image, north up."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from novelty_envs.smac.battles import Battle

PIXELS = 16  # to a unit of length
GROUND, EDGE = (236, 230, 214), (55, 58, 64)
ALLY, ENEMY, HEALTH, SHIELD = (0, 114, 178), (213, 50, 40), (0, 150, 70), (70, 180, 230)


def draw(battle: Battle, ground: np.ndarray, units: np.ndarray, targets: Sequence[int], caption: str) -> np.ndarray:
    """`units` [unit, 4] holds x, y, health and shield. A line runs to each of `targets` that is not negative."""
    cells = np.where(ground.T[::-1, :, None], GROUND, EDGE).astype(np.uint8)
    image = Image.fromarray(cells.repeat(PIXELS, 0).repeat(PIXELS, 1))
    pen = ImageDraw.Draw(image)
    places = [(PIXELS * x, image.height - PIXELS * y) for x, y in units[:, :2].tolist()]
    colours = [ALLY] * len(battle.allies) + [ENEMY] * len(battle.enemies)
    for unit, target in enumerate(targets):
        if target >= 0 and units[unit, 2] > 0:
            pen.line([places[unit], places[target]], colours[unit])
    for (x, y), colour, kind, (health, shield) in zip(places, colours, battle.kinds, units[:, 2:], strict=True):
        radius = PIXELS * kind.radius
        pen.circle((x, y), radius, colour if health > 0 else None, colour)
        for rise, left, whole, bar in (
            (3, health, kind.full_health, HEALTH),
            (6, shield, kind.full_shield, SHIELD),
        ):
            if health > 0 and left > 0:
                top = y - radius - rise
                pen.line([(x - radius, top), (x - radius + 2 * radius * left / whole, top)], bar, 2)
    pen.text((8, 6), caption, (255, 255, 255), font_size=16, stroke_width=2, stroke_fill=EDGE)
    return np.asarray(image)
