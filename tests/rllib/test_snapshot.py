"""Both recipes, both learners, MAPPO, the GRU and `mace` still give the figures that were recorded."""

import pytest

from snapshot import CASES, assert_as_recorded


@pytest.mark.parametrize("case", CASES)
def test_a_short_run_gives_the_recorded_figures(case):
    assert_as_recorded(case)
