"""Overcooked: the paper's layouts, those that overcooked-ai ships, and any layout file."""

from pathlib import Path

from novelty_envs.documents import InputError
from novelty_envs.family import LEARNED_NOVELTY, NO_SINES, NO_SYMLOG, Family, Request
from novelty_envs.overcooked.layout import Layout, read_layout, read_shipped, shipped_layouts
from novelty_envs.overcooked.package import missing_extra

PAPERS = {f"overcooked/{path.stem}": path for path in Path(__file__).with_name("layouts").glob("*.layout")}


def _load(request: Request) -> Layout | None:
    name = request.name.lower()
    path = PAPERS.get(name, Path(request.name))
    if name in shipped_layouts():
        layout = request.task(Layout, read_shipped(name))
    elif path.suffix.lower() == ".layout":
        layout = request.task(Layout, read_layout(path))
    elif OVERCOOKED.has_name(name) and not shipped_layouts():
        raise missing_extra("overcooked_ai_py")
    else:
        return None
    if layout.reward != "shaped" and request.env_config.get("rew_shaping_params"):
        raise InputError("env_config.rew_shaping_params: acts only with `reward: shaped` beside it")
    return layout


OVERCOOKED: Family = Family(
    "overcooked",
    Layout,
    _load,
    names=lambda: [*PAPERS, *shipped_layouts()],
    defaults=LEARNED_NOVELTY,
    state_is_ours=True,
    is_papers=PAPERS.__contains__,
    idle_keys=NO_SINES
    | NO_SYMLOG
    | {"env_config.num_items_for_soup": "overcooked-ai ignores it. Set max_num_ingredients"},
)
