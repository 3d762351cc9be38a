"""From the standard units in which a policy acts to the units of a `Box`."""

import numpy as np

LARGEST_EXPONENT = 30.0


def from_standard_units(actions: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
    """`actions` are [..., number], and a bound that is missing is infinite. For an action a, that gives:

    both bounds   the straight line on which -1 is `low` and 1 is `high`, clipped to them
    only low      low + unit * exp(a), where the unit is |low|, or 1 if that is 0
    only high     high - unit * exp(-a), likewise
    neither       sinh(a)

    The exponentials reach a value of any size in a few standard units, and are as precise, relative to it, at each.
    """
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    low, high = np.where(has_low, low, 0.0), np.where(has_high, high, 0.0)
    values = np.clip((low + high) / 2 + (high - low) / 2 * actions, low, high)
    if np.all(has_low & has_high):
        return values
    growth = np.exp(actions.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT), dtype=float)
    unit = np.where(low + high, np.abs(low + high), 1.0)
    return np.select(
        [has_low & has_high, has_low, has_high],
        [values, low + unit * growth, high - unit / growth],
        (growth - 1 / growth) / 2,
    )
