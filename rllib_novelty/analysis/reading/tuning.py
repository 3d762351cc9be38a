"""`--tune-on`: each method at its best setting of a grid, chosen on some seeds and shown on the others.

The best of several noisy scores is too high. Seeds that had no part in the choice give a fair one.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from novelty_envs.documents import InputError
from rllib_novelty.analysis.reading.group import OF_THE_TASK, Group, episodes_behind, on_equal_terms
from rllib_novelty.analysis.reading.grouping import settings_of
from rllib_novelty.analysis.reading.run import Run
from rllib_novelty.config.idle import idle_keys
from rllib_novelty.config.schema import HARDWARE

# Keys that say what the task is, and which method runs on it. Any other axis of a grid is a setting to choose.
NAMING = *OF_THE_TASK, "steps", "label", "variant", "scheme", "learner", "recipe"


class Tuning(NamedTuple):
    runs: list[Run]  # those to show
    seeds: Sequence[int] = ()  # that chose
    keys: list[str] = []  # whose values were chosen
    table: pd.DataFrame = pd.DataFrame()  # each setting's score on the seeds that chose


def tuned(runs: Sequence[Run], seeds: Sequence[int], compare: Sequence[str], greedy: bool) -> Tuning:
    """The choice is made for each task and method apart, by the mean final return. A tie goes to the first."""
    if not isinstance(seeds, Sequence) or not all(type(seed) is int for seed in seeds):
        raise InputError(f"--tune-on: expected seeds, as in 0,1, got {seeds!r:.60}")
    if not seeds:
        return Tuning(list(runs))
    settings = settings_of(runs)
    naming = [key for key in settings[0] if key.partition(".")[0] in NAMING or key in compare]
    axes = dict.fromkeys(key for run in runs for key in run.point.axes)
    if not (keys := [key for key in axes if key not in (*naming, "seed", *HARDWARE)]):
        raise InputError("--tune-on: the study has no grid of settings to choose from, such as `--grid ppo.lr=...`")

    methods: dict[tuple, dict[tuple, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run, own in zip(runs, settings, strict=True):
        varied = set(run.point.axes) - idle_keys(run.config).keys()
        setting = tuple(own[key] if key in varied else "-" for key in keys)
        methods[tuple(own[key] for key in naming)][setting].append(run)
    shown, rows = list[Run](), []
    for method, by_setting in methods.items():
        groups = _choosing(by_setting, seeds, greedy)
        best = max(groups, key=lambda setting: groups[setting].scores().mean())
        if not (others := [run for run in by_setting[best] if run.config.seed not in seeds]):
            raise InputError("--tune-on: no seed is left to show. Name fewer, or train more seeds")
        shown += {run.config.seed: run for run in reversed(others)}.values()
        for setting, group in groups.items():
            verdict = "nothing to choose" if len(groups) == 1 else "yes" if setting == best else ""
            terms = {"scored by": group.source, "step": group.real_step, "episodes": episodes_behind([group])}
            cells = dict(zip((*naming, *keys), (*method, *setting), strict=True))
            rows.append(cells | {"return": float(group.scores().mean()), "chosen": verdict} | terms)
    table = pd.DataFrame(rows)
    return Tuning(shown, seeds, keys, table.drop(columns=_needless(table, naming)))


def _choosing(by_setting: dict[tuple, list[Run]], seeds: Sequence[int], greedy: bool) -> dict[tuple, Group]:
    """Every setting must have every one of `seeds`, or one would be judged on other luck than another."""
    groups = []
    for runs in by_setting.values():
        own = {run.config.seed: run for run in runs if run.config.seed in seeds and run.status == "finished"}
        if lacking := sorted(set(seeds) - own.keys()):
            raise InputError(f"--tune-on: the setting of {runs[0].name} has no finished run with seed {lacking[0]}")
        groups.append(Group({}, (), (), list(own.values())))
    return dict(zip(by_setting, on_equal_terms(groups, greedy), strict=True))


def _needless(table: pd.DataFrame, naming: list[str]) -> list[str]:
    """The names that tell no rows apart which the names before them do not."""
    kept: list[str] = []
    for key in sorted(naming, key=lambda key: key not in ("task", "label", "variant")):
        if len(table[[*kept, key]].drop_duplicates()) > (len(table[kept].drop_duplicates()) if kept else 1):
            kept.append(key)
    return [key for key in naming if key not in kept]
