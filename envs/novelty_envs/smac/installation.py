"""Finding smacv2, StarCraft II and a map, and saying which is missing."""

import contextlib
import functools
import importlib
import io
import os
from pathlib import Path
from typing import Any

from novelty_envs.documents import InputError
from novelty_envs.smac.maps import map_of

SMACV2 = "git+https://github.com/oxwhirl/smacv2.git@577ab5a2cff2391f8df582da5731ea9cd6adf3c6"
PROTOBUF = "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"


@functools.cache
def environment_class() -> Any:
    """smacv2's `StarCraft2Env`."""
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # pygame prints a notice
            return importlib.import_module("smacv2.env").StarCraft2Env
    except ModuleNotFoundError as error:
        raise InputError(
            f"smac/ needs the smacv2 package ({error.name} is missing). Run: "
            "pip install portpicker pygame-ce s2clientprotocol websocket-client && "
            f"pip install --no-deps pysc2==4.0.0 {SMACV2}. The simulator, smac-sim/, needs no package and no game"
        ) from None
    except TypeError:  # protobuf's compiled back end refuses the game's old message definitions
        if os.environ.get(PROTOBUF) == "python":
            raise
        raise InputError(
            f"smacv2 loads only with protobuf's Python back end. Run: export {PROTOBUF}=python"
        ) from None


def check_installed(name: str) -> None:
    environment_class()
    try:
        folder = Path(importlib.import_module("pysc2.run_configs").get().data_dir)
    except (OSError, importlib.import_module("pysc2.lib.sc_process").SC2LaunchError) as error:
        raise InputError(
            f"StarCraft II is missing ({error}). Install it from https://github.com/Blizzard/s2client-proto "
            "and set SC2PATH to its folder, or use the simulator, smac-sim/"
        ) from None
    if not (path := folder / "Maps" / "SMAC_Maps" / f"{map_of(name)[1]}.SC2Map").is_file():
        raise InputError(
            f"the map {path} is missing. Copy it from smacv2/env/starcraft2/maps/SMAC_Maps in smacv2's repository"
        )
