"""GridWorld as an image."""

import numpy as np

FLOOR, WALL, GOAL = (250, 250, 250), (55, 58, 64), (205, 236, 205)
SWITCH, SHUT_DOOR, OPEN_DOOR = (250, 215, 90), (150, 95, 45), (238, 218, 195)
AGENTS = (
    *((0, 114, 178), (213, 50, 40), (0, 140, 100), (150, 70, 190), (230, 130, 0)),
    *((70, 180, 230), (230, 100, 170), (110, 120, 0), (0, 0, 0), (130, 130, 130)),
)
LONGEST_SIDE = 480  # pixels, unless that would leave a cell under 4


def draw(marks: np.ndarray, goal: np.ndarray, is_open: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The map [row, column] with agents as discs. Of agents in one cell, the later are drawn smaller."""
    colours = np.full((*marks.shape, 3), FLOOR, np.uint8)
    colours[goal] = GOAL
    colours[marks == "#"] = WALL
    colours[np.char.islower(marks)] = SWITCH
    colours[np.char.isupper(marks)] = SHUT_DOOR
    colours[is_open] = OPEN_DOOR
    side = max(4, LONGEST_SIDE // max(marks.shape))
    image = colours.repeat(side, 0).repeat(side, 1)
    from_centre = np.hypot(*(np.indices((side, side)) - (side - 1) / 2))
    for agent, cell in enumerate(cells):
        row, column = divmod(cell, marks.shape[1])
        radius = 0.48 * side * (cells[agent:] == cell).sum() / (cells == cell).sum()
        tile = image[row * side : (row + 1) * side, column * side : (column + 1) * side]
        tile[from_centre <= radius] = AGENTS[agent]
    return image
