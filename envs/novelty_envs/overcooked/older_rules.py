"""Two rules that layout files from before overcooked-ai 1.1.0 were written for. They hold on either back end."""

import numpy as np

from novelty_envs.overcooked.rules import (
    INTERACT,
    NOTHING,
    ONE_ONION,
    ONE_TOMATO,
    ONION,
    POT,
    SOUP,
    STAY,
    TOMATO,
    WINDOW,
    Rules,
    State,
)

ONE_ORDER = 1 << 8  # `State.handed` counts the orders that are served in these, above its bits
ORDERS = {"any": NOTHING, "onion": ONION, "tomato": TOMATO}


def _faced(rules: Rules, state: State) -> np.ndarray:
    """[env, agent]: the cell in front of each cook."""
    return state.cells + rules.moves[state.facing]


def _ingredient(soups: np.ndarray) -> np.ndarray:
    return np.where(soups == NOTHING, NOTHING, np.where(soups >= ONE_ONION, ONION, TOMATO))


def without_mixing(rules: Rules, state: State, actions: np.ndarray) -> np.ndarray:
    """A cook who would add an ingredient to a pot that has the other one stays instead, and keeps it."""
    actions, envs, in_pots = actions.copy(), np.arange(len(state.held)), _ingredient(state.items)
    for own, held, cell in zip(actions, state.held.T, _faced(rules, state).T, strict=True):
        fills = (own == INTERACT) & (rules.terrain[cell] == POT) & np.isin(held, (ONION, TOMATO))
        is_first = fills & (in_pots[envs, cell] == NOTHING)
        in_pots[envs[is_first], cell[is_first]] = held[is_first]
        own[fills & (in_pots[envs, cell] != held)] = STAY
    return actions


def serve_orders(
    rules: Rules, state: State, held_before: np.ndarray, orders: list[str], earned: np.ndarray
) -> np.ndarray:
    """Only a soup that is next on the list counts. Rewrites `earned`, and returns where the list is done."""
    wanted = np.array([*map(ORDERS.__getitem__, orders), -1])
    earned[:] = 0
    for soup, held, cell in zip(held_before.T, state.held.T, _faced(rules, state).T, strict=True):
        order = wanted[state.handed // ONE_ORDER]
        delivers = (soup % ONE_TOMATO == SOUP) & (held == NOTHING) & (rules.terrain[cell] == WINDOW)
        is_served = delivers & ((order == NOTHING) | (order == _ingredient(soup)))
        earned += is_served * rules.values[soup]
        state.handed[:] += ONE_ORDER * is_served
    return state.handed // ONE_ORDER == len(orders)
