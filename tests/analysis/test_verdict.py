"""The sentences that a report opens with, and steps in short."""

import re

import numpy as np
import pytest
import scipy

from cases import SMALL
from made_up import study
from rllib_novelty import report
from rllib_novelty.analysis.reading.group import methods_by_task
from rllib_novelty.analysis.reading.grouping import find_runs, group_runs
from rllib_novelty.analysis.tables.digits import in_short
from rllib_novelty.analysis.verdict import verdict

VARIANTS = {"A": {"ppo.gamma": 0.9}, "B": {"ppo.gamma": 0.8}, "<C>": {"ppo.gamma": 0.7}}


def said(folder, by_method, **more):
    """`by_method` has each seed's success rate, of which the return is 100 times."""
    variants = dict(list(VARIANTS.items())[: len(by_method)])
    rates = {keys["ppo.gamma"]: own for keys, own in zip(variants.values(), by_method, strict=True)}
    config = SMALL | {"steps": 1200, "variants": variants, "grid_search": {"seed": list(range(len(by_method[0])))}}
    study(folder, lambda trial: [rates[trial.ppo.gamma][trial.seed]] * 6, **config | more)
    return verdict(methods_by_task(group_runs(find_runs([folder]))))


def test_it_names_the_method_that_has_too_few_seeds(tmp_path):
    said(tmp_path, [[1, 1, 1], [0, 0, 0]])
    runs = [run for run in find_runs([tmp_path]) if run.variant == "A" or run.config.seed == 0]
    assert verdict(methods_by_task(group_runs(runs))) == (
        "A is ahead of B in these runs, but 1 seed cannot tell that from luck. The mean return is 100 against 0. "
        "B would need 3 seeds or more."
    )


def test_a_lead_has_welchs_interval(tmp_path):
    one, other = [0.1, 0.2, 0.15, 0.3], [0.8, 0.85, 0.7, 0.72]
    low, high = scipy.stats.ttest_ind(
        100 * np.array(other), 100 * np.array(one), equal_var=False
    ).confidence_interval()
    assert said(tmp_path, [one, other]) == (
        "B is ahead of A. The mean return is 76.8 against 18.8: a lead of 58.0, with a 95% interval of "
        f"{low:.1f} to {high:.1f}."
    )


@pytest.mark.parametrize(
    ("by_method", "pattern"),
    [
        (
            [[0.5, 0.7, 0.9], [0.6, 0.7, 0.75], [0, 0, 0]],
            r"The seeds cannot tell A from B\. .* A is ahead of <C>\.$",
        ),
        ([[0, 0, 0], [0, 0, 0]], r"The seeds cannot tell A from B\. .* of 0.00 to 0.00\.$"),
        ([[0, 0], [1, 1]], "B is ahead of A in these runs, but 2 seeds cannot tell that from luck"),
        ([[0.5]], "There is one method, A. Its mean return is 50.0."),
    ],
)
def test_it_claims_no_more_than_the_seeds_show(tmp_path, by_method, pattern):
    assert re.match(pattern, said(tmp_path, by_method))


def test_across_tasks_it_goes_by_the_iqm_and_the_page_leads_with_it(tmp_path):
    tasks = {"Short": {"env_config.max_steps": 20}, "Long": {"env_config.max_steps": 30}}
    text = said(tmp_path, [[0.2, 0.3, 0.4], [0, 0, 0], [0.7, 0.8, 0.9]], tasks=tasks)
    assert text.startswith("<C> is ahead, and next is A.") and "over 2 tasks is 0.800 against 0.300" in text
    page = report(tmp_path)
    body = page.read_text().partition("</h1>")[2]
    assert re.findall("<(p|figure|table)[ >]", body)[:2] == ["p", "figure"] and "&lt;C&gt; is ahead" in body[:99]
    assert len(shown := re.findall(r"tables/(\S+)\.csv", body)) == len(set(shown)) and shown[:2] == [
        "overview",
        "wins",
    ]
    assert "overview-by-task" not in shown
    assert "| Short | 30 ± 6 | 0 ± 0 | **80 ± 6** |" in (page.parent / "tables/wins.md").read_text()


@pytest.mark.parametrize(
    ("steps", "text"),
    [
        (24_576, "25k"),
        (106_496, "106k"),
        (12_500, "12.5k"),
        (999_936, "1M"),
        (2_007_040, "2M"),
        (1.25e6, "1.25M"),
        (600, "600"),
    ],
)
def test_steps_in_short(steps, text):
    assert in_short(steps) == text
