"""All contact with overcooked-ai: its rules, recipes and pictures, and its states to and from our arrays."""

import contextlib
import functools
import importlib
import io
import itertools
import os
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from novelty_envs.documents import InputError
from novelty_envs.overcooked.rules import IDLE, ITEMS, NUM_CODES, ONE_ONION, ONE_TOMATO, SOUP, State

NAMES = {number: name for name, number in ITEMS.items()}
TILE_PIXELS = 45
PICTURED_INGREDIENTS = 3  # the package has no picture of a larger soup


def missing_extra(module: str | None) -> InputError:
    return InputError(
        f"Overcooked needs an extra ({module} is missing). In the clone, run `./run true`, or: "
        'pip install ".[overcooked]" && pip install --no-deps overcooked-ai==1.1.0'
    )


@functools.cache
def _module(name: str) -> ModuleType:
    try:
        # gym and pygame print notices on import.
        with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
            return importlib.import_module(f"overcooked_ai_py.{name}")
    except ModuleNotFoundError as error:
        raise missing_extra(error.name) from None


def _code(item: Any) -> int:
    if item is None or item.name != "soup":
        return ITEMS[item.name] if item else 0
    return _soup(item.ingredients)


def _soup(ingredients: Any) -> int:
    return SOUP + ONE_ONION * ingredients.count("onion") + ONE_TOMATO * ingredients.count("tomato")


class Package:
    """One layout's `OvercookedGridworld`."""

    def __init__(self, rows: list[str], parameters: dict[str, Any], auto_cook: bool = False) -> None:
        self._lib = lib = _module("mdp.overcooked_mdp")
        start = parameters.pop("start_state", None)
        lib.Recipe.ALL_RECIPES_CACHE.clear()  # or the recipes of a layout with larger pots would be ordered here
        parameters["rew_shaping_params"] = lib.BASE_REW_SHAPING_PARAMS | parameters.get("rew_shaping_params", {})
        self.mdp = lib.OvercookedGridworld.from_grid(rows, parameters)
        if auto_cook:
            self._start_pots_when_full()
        self.start = lib.OvercookedState.from_dict(start) if start else self.mdp.get_standard_start_state()
        if len(self.start.players) != self.mdp.num_players:
            raise ValueError("start_state and grid differ in their number of players")
        self.mdp._check_valid_state(self.start)
        self.capacity: int = lib.Recipe.MAX_NUM_INGREDIENTS
        self.times, self.values = np.zeros(NUM_CODES, np.int32), np.zeros(NUM_CODES, np.float32)
        for size in range(1, self.capacity + 1):
            for ingredients in itertools.combinations_with_replacement(lib.Recipe.ALL_INGREDIENTS, size):
                recipe = lib.Recipe(ingredients)
                self.times[_soup(ingredients)] = recipe.time
                self.values[_soup(ingredients)] = self.mdp.get_recipe_value(self.start, recipe)
        self._orders = {key: self.start.to_dict()[key] for key in ("all_orders", "bonus_orders")}
        self._visualizer: Any = None

    def _start_pots_when_full(self) -> None:
        """As every version of the package before 1.1.0 did."""
        cook = self.mdp.step_environment_effects

        def start_and_cook(state: Any) -> None:
            for item in state.objects.values():
                if item.name == "soup" and item.is_idle and item.is_full:
                    item.begin_cooking()
            cook(state)

        self.mdp.step_environment_effects = start_and_cook
        self.mdp.soup_to_be_cooked_at_location = lambda state, position: False

    @functools.cached_property
    def _planner(self) -> SimpleNamespace:
        """All that `featurize_state` needs of the package's action manager, which takes far longer to build."""
        vars(np).setdefault("Inf", np.inf)  # its planner uses this name, which NumPy 2 has dropped
        return SimpleNamespace(motion_planner=_module("planning.planners").MotionPlanner(self.mdp))

    def featurize(self, state: Any) -> np.ndarray:
        return np.array(self.mdp.featurize_state(state, self._planner), np.float32)

    def _claim_recipes(self) -> None:
        """The package keeps recipes once for the whole process, and another layout may have set them since."""
        if self._lib.Recipe.configuration is not self.mdp.recipe_config:
            self._lib.Recipe.configure(self.mdp.recipe_config)

    def step(self, state: Any, actions: np.ndarray) -> tuple[Any, float, list[float]]:
        """The next state, the deliveries' reward, and each agent's shaped reward."""
        self._claim_recipes()
        state, infos = self.mdp.get_state_transition(state, [self._lib.Action.ALL_ACTIONS[a] for a in actions])
        return state, sum(infos["sparse_reward_by_agent"]), infos["shaped_reward_by_agent"]

    def to_arrays(self, state: Any, arrays: State, env: int) -> None:
        width = self.mdp.width
        for agent, player in enumerate(state.players):
            arrays.cells[env, agent] = player.position[1] * width + player.position[0]
            arrays.facing[env, agent] = self._lib.Direction.DIRECTION_TO_INDEX[player.orientation]
            arrays.held[env, agent] = _code(player.held_object)
        arrays.items[env], arrays.ticks[env] = 0, IDLE
        for (x, y), item in state.objects.items():
            arrays.items[env, y * width + x] = _code(item)
            if self.mdp.terrain_mtx[y][x] == "P":
                arrays.ticks[env, y * width + x] = item._cooking_tick

    def from_arrays(self, arrays: State, env: int) -> Any:
        self._claim_recipes()
        lib = self._lib

        def position(cell: int) -> tuple[int, int]:
            return int(cell % self.mdp.width), int(cell // self.mdp.width)

        def item(code: int, cell: int) -> Any:
            x, y = position(cell)
            if code in NAMES or not code:
                return lib.ObjectState(NAMES[code], (x, y)) if code else None
            onions, tomatoes = divmod(int(code) // ONE_TOMATO, ONE_ONION // ONE_TOMATO)
            tick = arrays.ticks[env, cell] if self.mdp.terrain_mtx[y][x] == "P" else self.times[code]
            return lib.SoupState.get_soup((x, y), onions, tomatoes, int(tick))

        players = [
            lib.PlayerState(position(cell), lib.Direction.ALL_DIRECTIONS[facing], item(held, cell))
            for cell, facing, held in zip(arrays.cells[env], arrays.facing[env], arrays.held[env], strict=True)
        ]
        objects = {position(cell): item(code, cell) for cell, code in enumerate(arrays.items[env]) if code}
        return lib.OvercookedState(players, objects, **self._orders)

    def draw(self, state: Any) -> np.ndarray:
        module, state = _module("visualization.state_visualizer"), state.deepcopy()
        for item in state.objects.values():
            if item.name == "soup":
                item._cook_time = item.cook_time if not item.is_idle else None  # which follows from the ingredients
                del item._ingredients[PICTURED_INGREDIENTS:]
        if self._visualizer is None:
            colours = list(itertools.islice(itertools.cycle(["blue", "green", "red", "orange", "purple"]), 9))
            self._visualizer = module.StateVisualizer(tile_size=TILE_PIXELS, player_colors=colours)
        # It starts all of pygame, which would look for a screen and for sound, and complain where there is none.
        os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
        if not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
            os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
        surface = self._visualizer.render_state(state, self.mdp.terrain_mtx)
        return np.ascontiguousarray(module.pygame.surfarray.array3d(surface).swapaxes(0, 1))
