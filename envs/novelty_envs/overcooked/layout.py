"""Layout files: overcooked-ai's own format, with some keys of ours."""

import ast
import importlib.util
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from novelty_envs.batched import MAX_STEPS, BatchedEnv, Description, Floor
from novelty_envs.documents import Document, InputError, Real, Whole, read_bytes
from novelty_envs.drawing import check_starts, marks_of, place, tidy
from novelty_envs.overcooked.env import Kitchen, PackageKitchen
from novelty_envs.overcooked.observations import CHANNELS, lossless_bounds
from novelty_envs.overcooked.package import Package
from novelty_envs.overcooked.rules import NUM_ACTIONS, SHAPED_EVENTS

MAX_SIDE = 40
FIXTURES, STARTS = "XOTDPS", "123456789"
OURS = {"family", "grid", "max_steps", "handovers", "backend", "reward", "observation"}
OURS |= {"auto_cook", "one_kind_soups", "order_list"}
PUBLISHED_STEPS = 400  # the time limit in the work that made overcooked-ai's layouts standard
STEPS_PER_SOUP = 32  # for a score of 1: 250 in a standard kitchen, where good teams get from 160 to 450

Time = Annotated[Whole, Field(ge=1, le=MAX_STEPS)]  # the package would silently turn 0 into 20
Value = Annotated[Real, Field(gt=0)]  # likewise


@cache
def shipped_layouts() -> dict[str, Path]:
    """overcooked-ai's own layouts by their names here, if it is installed. This does not import it."""
    spec = importlib.util.find_spec("overcooked_ai_py")
    files = Path(spec.origin).parent.glob("data/layouts/*.layout") if spec and spec.origin else ()
    return {f"overcooked/{path.stem}": path for path in files}


def read_shipped(name: str) -> dict[str, Any]:
    """In `tutorial_3` one soup's reward is infinite.

    It gets the package's usual bonus, which doubles its reward.
    """
    path = shipped_layouts()[name]
    return _parse(read_bytes(path).replace(b"float('inf')", b"2"), path) | {"max_steps": PUBLISHED_STEPS}


def read_layout(path: Path) -> dict[str, Any]:
    return _parse(read_bytes(path), path)


def _parse(content: bytes, path: Path) -> dict[str, Any]:
    """A Python dict, read as a literal: the package's own reader would run the file as code."""
    try:
        tree = ast.parse(content.decode("utf-8-sig").strip(), mode="eval").body
        if not isinstance(tree, ast.Dict):
            raise ValueError("expected a dict in braces")
        for node in ast.walk(tree):
            if isinstance(
                node, ast.Call | ast.Name | ast.BinOp | ast.Attribute | ast.Subscript | ast.comprehension
            ):
                raise ValueError(f"`{ast.unparse(node):.60}` would have to be run")
        data = ast.literal_eval(tree)
    except RecursionError, MemoryError:
        raise InputError(f"{path}: its values are nested too deeply") from None
    except (SyntaxError, ValueError, TypeError) as error:
        raise InputError(f"{path}: not a layout of plain Python values: {error}") from None
    if len(data) < len(tree.keys):
        keys = [ast.literal_eval(key) for key in tree.keys if key]
        raise InputError(f"{path}: {max(keys, key=keys.count)}: given twice")
    return (_from_older_format(data, path) if "start_order_list" in data else data) | {"family": "overcooked"}


def _from_older_format(data: dict[str, Any], path: Path) -> dict[str, Any]:
    """Before overcooked-ai 1.1.0, a soup had one kind of ingredient, and a full pot started by itself."""
    given, size = data.pop("start_order_list"), data.pop("num_items_for_soup", 3)
    listed = given or ["any"]
    if not (
        isinstance(listed, list)
        and all(order in ("any", "onion", "tomato") for order in listed)
        and size in range(1, 10)
    ):
        raise InputError(
            f"{path}: expected a start_order_list of any, onion and tomato, and 1 to 9 items for a soup"
        )
    orders = [{"ingredients": [kind] * size} for kind in ("onion", "tomato") if {kind, "any"} & set(listed)]
    can_mix = {"O", "T"} <= set(str(data.get("grid")))
    rules = {"auto_cook": True, "one_kind_soups": can_mix, "order_list": given or None}
    return {"start_all_orders": orders, "max_num_ingredients": size} | rules | data


def _cells_of(observations: np.ndarray, observation: str, shape: tuple[int, ...]) -> np.ndarray:
    if observation == "lossless":
        x, y = divmod(observations[:, ::CHANNELS].argmax(axis=1), shape[0])
    else:
        x, y = (observations[:, :2] if observation == "own" else observations[:, -2:]).T
    return (y * shape[1] + x).astype(np.int32)[:, None]


class Order(Document):
    ingredients: list[Literal["onion", "tomato"]]


class Layout(Document):
    family: Literal["overcooked"] = "overcooked"
    grid: Annotated[str, BeforeValidator(lambda drawing: tidy(drawing, FIXTURES + STARTS + " ", MAX_SIDE))]
    max_steps: Whole = Field(300, ge=1, le=MAX_STEPS)
    handovers: list[Literal["onion", "soup", "dish", "tomato"]] = Field([], max_length=4)
    backend: Literal["compiled", "package"] = "compiled"
    reward: Literal["first", "deliveries", "shaped"] = "first"
    observation: Literal["own", "lossless", "featurized"] = "own"
    auto_cook: bool = False
    one_kind_soups: bool = False  # a pot takes no ingredient but the one that it has
    order_list: list[Literal["any", "onion", "tomato"]] | None = Field(
        None, min_length=1
    )  # the episode ends with it

    # Passed to the package, whose defaults hold where these are None.
    start_all_orders: list[Order] | None = None
    start_bonus_orders: list[Order] | None = None
    start_state: dict[str, Any] | None = None
    order_bonus: Value | None = None
    max_num_ingredients: Annotated[Whole, Field(ge=1, le=9)] | None = None
    num_items_for_soup: Whole | None = None
    cook_time: Time | None = None
    onion_time: Time | None = None
    tomato_time: Time | None = None
    recipe_times: list[Time] | None = None
    delivery_reward: Value | None = None
    onion_value: Value | None = None
    tomato_value: Value | None = None
    recipe_values: list[Real] | None = None
    rew_shaping_params: dict[str, Real] | None = None  # for `reward: shaped`

    @model_validator(mode="after")
    def _is_a_kitchen(self) -> Self:
        check_starts(self.grid, STARTS)
        gaps = ~np.isin(marks_of(self.grid), list(FIXTURES))
        gaps[1:-1, 1:-1] = False
        if gaps.any():
            raise ValueError(f"grid: the edge is open at {place(*np.argwhere(gaps)[0])}")
        for key, value in (self.rew_shaping_params or {}).items() if self.reward == "shaped" else ():
            if value and key not in SHAPED_EVENTS:
                raise ValueError(f"rew_shaping_params: {key} would give no reward. Use {', '.join(SHAPED_EVENTS)}")
        if self.observation != "own" and sum(start in self.grid for start in STARTS) != 2:
            raise ValueError(f"observation: overcooked-ai has `{self.observation}` only for two cooks")
        try:
            self.package()
        except InputError:
            raise
        except (AssertionError, ValueError, KeyError, TypeError) as error:
            raise ValueError(f"overcooked-ai refuses this layout: {error}") from None
        return self

    def package(self) -> Package:
        return Package(self.grid.splitlines(), self.model_dump(exclude=OURS, exclude_none=True), self.auto_cook)

    def _bounds(self, package: Package) -> tuple[np.ndarray, np.ndarray]:
        longest, place, soup = int(package.times.max()), list(package.mdp.shape), [package.capacity] * 2
        if self.observation == "lossless":
            return lossless_bounds(marks_of(self.grid), package.capacity, longest)
        # In the order of `rules.observe`, or of the package's `featurize_state`.
        nearest, pot, walls = [1] * 8 + place * 4 + soup + place * 2, [1] * 5 + soup + [longest] + place, [1] * 4
        sizes = (
            place + nearest + pot + walls
            if self.observation == "own"
            else (nearest + pot * 2 + walls) * 2 + place * 2
        )
        return -np.array(sizes, np.float32), np.array(sizes, np.float32)

    def describe(self) -> Description:
        package, marks = self.package(), marks_of(self.grid)
        (low, high), cooks, best_soup = self._bounds(package), package.mdp.num_players, float(package.values.max())
        holders = cooks + np.count_nonzero(np.isin(marks, ["X", "P"]))
        state_size = int(6 * cooks + 6 * holders + np.count_nonzero(marks == "P"))
        cells_of = partial(_cells_of, observation=self.observation, shape=marks.shape)
        return Description(
            num_agents=cooks,
            num_actions=NUM_ACTIONS,
            max_steps=self.max_steps,
            low=low.ravel(),
            high=high.ravel(),
            scale=1 / high.ravel().clip(min=1),
            shift=0 * high.ravel(),
            milestones=tuple(f"{item} handed over" for item in self.handovers),
            shape=high.shape if high.ndim > 1 else (),
            channels="last",
            goal_reward=best_soup if self.reward == "first" else None,
            score_range=None if self.reward == "first" else (0, best_soup * self.max_steps / STEPS_PER_SOUP),
            state_size=state_size,
            external_state=range(6 * cooks, state_size),
            floor=Floor(np.isin(marks, list(FIXTURES)), cells_of, np.arange(0)),
        )

    def batched(self, seeds: Sequence[int]) -> BatchedEnv:
        kind = Kitchen if self.backend == "compiled" else PackageKitchen
        return kind(self, self.package(), self.describe(), len(seeds))
