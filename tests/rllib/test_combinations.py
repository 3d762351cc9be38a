"""Every pair of choices, in some run."""

import itertools
import random
import re

import pytest

import own_code
import own_learners
from cases import KITCHEN, ROOT, SMALL, all_finite, figures
from rllib_novelty import InputError, dry_run
from rllib_novelty.algorithms.config import COMMON_KEYS
from rllib_novelty.config.keys import KEYS
from rllib_novelty.config.sections import SECTIONS
from rllib_novelty.names import ESTIMATORS, LEARNERS, SCHEMES, SHARINGS

CONTINUOUS = "mpe/simple_spread"
CHOICES = {
    "env": (SMALL["env"], KITCHEN["env"], "smax/3m", CONTINUOUS),
    "subclass": (False, True),
    "scheme": (*SCHEMES, f"{own_code.__file__}:product"),
    "sharing": (*SHARINGS, f"{own_code.__file__}:total"),
    "novelty.lifelong": tuple(ESTIMATORS["lifelong"]),
    "novelty.episodic": tuple(ESTIMATORS["episodic"]),
    "novelty.window": (None, 3),
    "novelty.observation": ("own", "team"),
    "learner": ("ppo", "happo", "pqn", "replay"),
    "recipe": ("paper", "robust"),
    "minibatches": (1, 3),
    "mixer": ("none", "qmix"),
    "model.latent_size": (0, 2),
    "ppo.optimistic": (False, True),
    "ppo.recurrent": (False, True),
    "ppo.critic": ("own", "central", "state"),
    "ppo.share_weights": (False, True),
    "ppo.bonus_critic": (False, True),
    "ppo.normalise_values": (False, True),
    "ppo.lr": (7e-4, ((0, 1e-3), (1000, 0))),
    "model.network": ("mlp", f"{ROOT}/examples/own_network.py:build"),
    "model.depth": (2, 1),
    "evaluation.every": (None, 200),
}
_RNG = random.Random(0)
DRAWN = [{key: _RNG.choice(values) for key, values in CHOICES.items()} for _ in range(1500)]


def counts_without_cells(case):
    brought = SCHEMES.get(case["scheme"], SCHEMES["hybrid"]).estimators
    counts = any(ESTIMATORS[kind][brought.get(kind, case[f"novelty.{kind}"])].counts for kind in ESTIMATORS)
    return case["env"] != SMALL["env"] and counts


def has_a_window_by_entry(case):
    return case["novelty.episodic"] in ("entry-first-visit", "feature-first-visit") and case["novelty.window"]


def is_refused_for_its_learner(case):
    is_too_shallow = case["ppo.recurrent"] and case["model.depth"] == 1 and case["recipe"] == "robust"
    if case["env"] == CONTINUOUS and case["learner"] in ("pqn", "replay"):
        return True
    return (case["learner"] == "happo" and case["ppo.share_weights"]) or (
        is_too_shallow and case["learner"] != "replay"
    )


def for_its_learner(case):
    """With the keys that its learner has, under their names."""
    section = LEARNERS[case["learner"]].section
    keys = {f"{section}.{key}" if key in ("minibatches", "mixer") else key: value for key, value in case.items()}
    others = [
        f"ppo.{key}" for key in SECTIONS["ppo"].model_fields if section != "ppo" and f"ppo.{key}" not in COMMON_KEYS
    ]
    return {key: value for key, value in keys.items() if key in (*KEYS, "subclass") and key not in others}


def pairs_at_work(case):
    """An estimator that the scheme does not use covers nothing, and nor does the depth of a user's network."""
    scheme = SCHEMES.get(case["scheme"], SCHEMES["hybrid"])
    idle = {f"novelty.{kind}" for kind in ESTIMATORS if kind not in scheme.factors or kind in scheme.estimators}
    idle |= {"novelty.window"} if "episodic" not in scheme.factors else set()
    idle |= {"model.depth"} if case["model.network"] != "mlp" else set()
    return set(itertools.combinations([item for item in for_its_learner(case).items() if item[0] not in idle], 2))


def pairwise_cover():
    cases = [
        (case, pairs_at_work(case))
        for case in DRAWN
        if not (counts_without_cells(case) or has_a_window_by_entry(case) or is_refused_for_its_learner(case))
    ]
    missing = set().union(*(pairs for _, pairs in cases))
    while missing:
        case, pairs = max(cases, key=lambda entry: len(entry[1] & missing))
        missing -= pairs
        yield for_its_learner(case)


@pytest.mark.parametrize(
    "case",
    list(pairwise_cover()),
    ids=lambda case: f"{case['learner']}-{case['scheme'][-8:]}-{case['sharing'][-5:]}",
)
def test_an_accepted_combination_runs(build, case):
    keys = case | {"evaluation.episodes": 2, "model.hidden": 16}
    keys |= {"replay.batch_episodes": 4} if case["learner"] == "replay" else {}
    keys |= (
        {"env_config.continuous_actions": True, "env_config.max_cycles": 40}
        if case["env"] == CONTINUOUS
        else {"env_config.max_steps": 40}
    )
    if keys.pop("subclass"):
        keys["learner"] = f"{own_learners.__file__}:PenalisingOn{case['learner'].title()}"
    algorithm = build(**keys)
    *_, row = figures(algorithm, 2)
    # Reals have no accuracy, MPE has no success, and most episodes of SMAX are too short for `reachability`.
    blank = {CONTINUOUS: "accuracy|success", "smax/3m": "reachability"}.get(case["env"], "^$")
    assert all_finite({name: value for name, value in row.items() if not re.search(blank, name)})
    assert row["episodes"] + algorithm.last_batch["scouting"].sum() >= 8 or case["env"] == "smax/3m"
    assert (row["agent_1/bonus"] > 0) == (case["scheme"] != "none")
    assert ("agent_1/learner_extra_loss" in row) == case["subclass"]
    assert ("agent_1/influence" in row) == (case["sharing"] == "mace")


def test_the_rest_are_refused_with_a_reason(tmp_path):
    for case in [case for case in DRAWN if counts_without_cells(case) and not has_a_window_by_entry(case)][:40]:
        with pytest.raises(InputError, match="counts cells"):
            keys = for_its_learner(case | {"model.depth": 2})
            dry_run({key: keys[key] for key in keys if key != "subclass"}, out=tmp_path)
    with pytest.raises(InputError, match="has one agent"):
        dry_run(
            {"env": "grid/maze", "sharing": "mace", "env_config": {"grid": "0" + "\n".join(["." * 30] * 30)[1:]}}
        )
