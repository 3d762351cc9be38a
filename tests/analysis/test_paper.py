"""What goes into a paper: the overview, the curves of evaluations and infos, and the diagnosis of a plain task."""

import shutil
import subprocess

import numpy as np
import pytest
from matplotlib.image import imread

from cases import SMALL
from made_up import fill, study, table
from rllib_novelty import InputError, dry_run, report
from rllib_novelty.analysis.diagnosis import diagnose
from rllib_novelty.analysis.reading.grouping import find_runs, group_runs
from rllib_novelty.analysis.tables.overview import is_level

# With three seeds of deviation 1, Welch's t is the difference over 0.8165. With 4 degrees, 5% lies at 2.776.
LEVELS = {"Best & <b>bold</b> 100%": 10.0, "Close [a_b]": 10 - 2.26, "Behind": 10 - 2.27, "Last": 1.0}


def test_the_best_is_bold_with_those_that_cannot_be_told_from_it(tmp_path):
    variants = {name: {"novelty.coef": level} for name, level in LEVELS.items()}
    config = SMALL | {"steps": 2000, "variants": variants, "grid_search": {"seed": [0, 1, 2]}}
    study(tmp_path, lambda trial: [(trial.novelty.coef + trial.seed - 1) / 100] * 10, **config)
    page = report(tmp_path)
    cells = table(page, "overview").set_index("method")["small.yaml"].to_dict()
    assert list(cells.values()) == ["10.0 ± 0.6", "7.7 ± 0.6", "7.7 ± 0.6", "1.0 ± 0.6", "3", "2k", "20"]
    lines = (page.parent / "tables/overview.md").read_text().splitlines()[2:5]
    assert [line.split(" | ")[1].startswith("**") for line in lines] == [True, True, False]
    assert page.read_text().count("<b>10.0 ± 0.6</b>") == 1 and "<b>bold" not in page.read_text()
    assert table(page, "overview-by-task").columns.tolist() == [
        "task",
        *LEVELS,
        "compared at step",
        "seeds",
        "episodes a seed",
    ]
    if not shutil.which("pdflatex"):
        pytest.skip("LaTeX is absent")
    tables = "".join(rf"\input{{{path}}}\par " for path in page.parent.glob("tables/*.tex"))
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{tables}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("returns", "best", "expected"),
    [([1.0], [2.0], False), ([2.0], [2.0], True), ([0, 0], [1, 1], False), ([0, 0, 0], [0, 0, 9], True)],
)
def test_without_a_spread_only_equals_are_level(returns, best, expected):
    assert is_level(np.array(returns, float), np.array(best, float)) == expected


def test_greedy_curves_and_infos_are_drawn_as_wide_as_asked(tmp_path):
    (trial,) = dry_run(SMALL | {"steps": 2000}, out=tmp_path)
    names = "evaluation/return_mean", "evaluation/greedy_return_mean", "info/coins/last", "info/coins/sum"
    fill(tmp_path, trial, [0] * 10, columns=dict.fromkeys(names, np.arange(10.0)))
    figures = report(tmp_path, width=5).parent / "figures"
    for name in ("evaluation-return", "greedy-return", "infos", "infos-2"):
        assert imread(figures / f"{name}.png").shape[1] == 5 * 300
    with pytest.raises(InputError, match="--width"):
        report(tmp_path, width=0)


@pytest.mark.parametrize(
    ("returns", "said"),
    [
        (np.zeros(40), ["The return has never moved from 0 in 1 of 1 seed."]),
        (np.arange(40.0), ["The return is still rising in 1 of 1 seed, so more steps should help."]),
        (
            np.repeat([1.0, 9, 9, 2], 10),
            ["The return has fallen in 1 of 1 seed, from 9 to 2. A lower learning rate may hold it."],
        ),
        (np.repeat([1.0, 9, 9, 9], 10), []),
        (np.random.default_rng(0).normal(size=40), []),
    ],
)
def test_a_task_without_checkpoints_is_diagnosed_by_its_return_or_not_at_all(tmp_path, returns, said):
    (trial,) = dry_run(SMALL | {"env": "mpe/simple_spread", "steps": 8000}, out=tmp_path)
    fill(tmp_path, trial, [np.nan] * 40, columns={"return_mean": returns, "agent_0/frontier": np.nan})
    assert diagnose(*group_runs(find_runs([tmp_path]))) == said
