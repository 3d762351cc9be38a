"""Numbers with enough digits to be told apart."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

MOST_DECIMALS = 6


def decimals_for(values: Iterable[float], least: int) -> int:
    """The fewest decimals, from `least` on, with which different values look different and none looks like 0."""
    distinct = {0.0, *values}
    for decimals in range(least, MOST_DECIMALS):
        if len({round(value, decimals) for value in distinct}) == len(distinct):
            return decimals
    return MOST_DECIMALS


def millions_formatter(steps: Iterable[float]) -> Callable[[float], str]:
    """One decimal, or below a million as many as tell `steps` apart."""
    decimals = decimals_for((step / 1e6 for step in steps if step < 1e6), 1)
    return lambda step: f"{step / 1e6:.{decimals if step < 1e6 else 1}f}"


def steps_formatter(steps: Iterable[float] = ()) -> Callable[[float], str]:
    """In millions, or below 100,000 in thousands."""
    millions = millions_formatter(step for step in steps if step >= 1e5)
    return lambda step: f"{millions(step)}M" if step >= 1e5 else in_short(step)


def small_decimals(values: Iterable[float], least: int) -> int:
    """`least`, or more if even the largest of `values` would then keep under two digits."""
    largest = max((abs(value) for value in values if value == value), default=0)
    return next(
        (decimals for decimals in range(least, MOST_DECIMALS) if not largest or largest * 10**decimals >= 10),
        MOST_DECIMALS,
    )


def three_digit_decimals(largest: float, least: int) -> int:
    """The decimals that show three digits of the `largest` size among some scores, up to eight."""
    return int(np.clip(2 - np.floor(np.log10(largest or 1)), least, 8))


def in_short(steps: float) -> str:
    """As 20M, 1.5M or 25k. A number of over three digits is rounded to two, or to three from 100 on."""
    digits = 3 if float(f"{steps:.3g}") == steps or len(f"{abs(steps):.0f}") % 3 == 0 else 2
    steps = float(f"{steps:.{digits}g}") if abs(steps) >= 1e3 else steps
    return f"{steps / 1e6:g}M" if abs(steps) >= 1e6 else f"{steps / 1e3:g}k" if abs(steps) >= 1e3 else f"{steps:g}"


def span_of(texts: Sequence[str]) -> str:
    """From the first to the last."""
    return texts[0] if texts[0] == texts[-1] else f"{texts[0]} to {texts[-1]}"
