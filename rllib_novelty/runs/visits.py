"""Visit maps: how many of a run's steps so far ended in each cell, [agent, row, column]."""

import io
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from novelty_envs.documents import InputError

FILE = "visits-{}.npz"  # of the iteration
WALL = -1
WALL_COLOUR, COLOUR_MAP = (150, 150, 150), "inferno"
LONGEST_SIDE = 300  # pixels, unless the map has more cells


def is_kept(iteration: int) -> bool:
    """1, 2, 3, 4, 6, 8, 12, 16, ...: about twenty maps, however long the run."""
    return iteration // (iteration & -iteration) in (1, 3)


def files(folder: Path) -> dict[int, Path]:
    """By iteration, in order."""
    return {int(path.stem[-8:]): path for path in sorted(folder.glob(FILE.format("[0-9]" * 8)))}


def to_bytes(maps: np.ndarray) -> bytes:
    np.savez_compressed(buffer := io.BytesIO(), visits=maps)
    return buffer.getvalue()


def read(path: Path) -> np.ndarray:
    try:
        with np.load(path) as stored:
            return stored["visits"]
    except zipfile.BadZipFile, EOFError, ValueError, KeyError:
        raise InputError(f"{path} is damaged. Delete it to continue without that visit map") from None


def colours(counts: np.ndarray) -> np.ndarray:
    """One agent's map as RGB, on a log scale from no visit (black) to its most visited cell."""
    from matplotlib import colormaps  # slow to import, and most commands draw nothing

    levels = np.log1p(counts.clip(min=0))
    image = colormaps[COLOUR_MAP](levels / max(levels.max(), 1e-9), bytes=True)[..., :3]
    image[counts == WALL] = WALL_COLOUR
    return image


def png(counts: np.ndarray) -> bytes:
    side = max(LONGEST_SIDE // max(counts.shape), 1)
    Image.fromarray(colours(counts).repeat(side, 0).repeat(side, 1)).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()
