"""Every pair of choices, in some run."""

import itertools

import pytest

from cases import KITCHEN, SMALL, all_finite, figures
from rllib_novelty import InputError, dry_run
from rllib_novelty.config import schema

CHOICES = {
    "env": (SMALL["env"], KITCHEN["env"]),
    "scheme": schema.SCHEMES,
    "sharing": schema.SHARINGS,
    "novelty.lifelong": schema.LIFELONG,
    "novelty.episodic": schema.EPISODIC,
    "novelty.window": (None, 3),
    "ppo.optimistic": (False, True),
    "ppo.recurrent": (False, True),
}
EVERY = [dict(zip(CHOICES, values, strict=True)) for values in itertools.product(*CHOICES.values())]


def counts_in_a_kitchen(case):
    return case["env"] == KITCHEN["env"] and {case["novelty.lifelong"], case["novelty.episodic"]} & set(
        schema.COUNTING
    )


def pairs_at_work(case):
    """An estimator that the scheme does not use covers nothing."""
    idle = {"none": "novelty.", "lifelong": ("novelty.episodic", "novelty.window"), "episodic": "novelty.lifelong"}
    used = [item for item in case.items() if not item[0].startswith(idle.get(case["scheme"], ()))]
    return set(itertools.combinations(used, 2))


def pairwise_cover():
    cases = [(case, pairs_at_work(case)) for case in EVERY if not counts_in_a_kitchen(case)]
    missing = set().union(*(pairs for _, pairs in cases))
    while missing:
        case, pairs = max(cases, key=lambda entry: len(entry[1] & missing))
        missing -= pairs
        yield case


@pytest.mark.parametrize("case", list(pairwise_cover()), ids=lambda case: "-".join(map(str, case.values()))[-70:])
def test_an_accepted_combination_runs(build, case):
    *_, row = figures(build(**case, **{"env_config.max_steps": 40}), 2)
    assert row["episodes"] >= 8 and all_finite(row)
    assert (row["agent_1/bonus"] > 0) == (case["scheme"] != "none")
    assert ("agent_1/influence" in row) == (case["sharing"] == "mace")


def test_the_rest_are_refused_with_a_reason(tmp_path):
    for case in list(filter(counts_in_a_kitchen, EVERY))[::7]:
        with pytest.raises(InputError, match="counts cells"):
            dry_run(case, out=tmp_path)
    with pytest.raises(InputError, match="has one agent"):
        dry_run(
            {"env": "grid/maze", "sharing": "mace", "env_config": {"grid": "0" + "\n".join(["." * 30] * 30)[1:]}}
        )
