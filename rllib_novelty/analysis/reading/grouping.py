"""From runs to groups that differ in their seed alone, and from groups to the panels and curves of a comparison."""

import dataclasses
import functools
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from novelty_envs.documents import InputError, hint
from rllib_novelty.analysis.reading.group import USERS_NAMES, Group, Settings, on_equal_terms, panels
from rllib_novelty.analysis.reading.run import Run, read_grid_points
from rllib_novelty.config.defaults import default_coef
from rllib_novelty.config.identity import Identity, identity_of
from rllib_novelty.config.idle import idle_keys
from rllib_novelty.config.publishing import public_settings
from rllib_novelty.config.schema import HARDWARE, STOCK
from rllib_novelty.names import SCHEMES, SHARINGS
from rllib_novelty.runs import manifest, record
from rllib_novelty.runs.manifest import Manifest, Point

SAME_TASK = "env_config.backend", "env_config.render_mode"  # any other key of `env_config` makes another task


def find_runs(folders: Iterable[Path], lost: list[str] | None = None, slim: bool = False) -> list[Run]:
    """With `lost`, the causes of the runs that are missing or cannot be read are added to it.

    Without it, a run that cannot be read raises.
    """
    runs, manifest_of = list[Run](), functools.cache(Manifest.read)
    for folder in folders:
        if not (found := sorted(folder.rglob(record.FILE))):
            raise InputError(f"{folder} holds no run" if folder.exists() else f"{folder}: no such folder")
        for study, paths in itertools.groupby(sorted(found, key=_study_of), _study_of):
            own, present = list[Run](), set[str]()
            for path in paths:
                present.add(path.parent.name)
                try:
                    own += read_grid_points(path.parent, manifest_of(study), slim, named=path.parent == folder)
                except InputError as error:
                    if lost is None:
                        raise
                    lost.append(str(error))
            planned = [] if (folder / record.FILE).exists() else manifest_of(study).points
            for name in sorted({point.trial for point in planned} - present) if lost is not None else ():
                lost.append(f"{name} is planned in {manifest.FILE}, and its folder is missing")  # type: ignore[union-attr]
            runs += with_missing_seeds(own, planned)
    return runs


def _study_of(record_path: Path) -> Path:
    return record_path.parent.resolve().parent


def with_missing_seeds(runs: Sequence[Run], planned: Sequence[Point]) -> list[Run]:
    """Each of a study's runs, with the `planned` trials that differ from it in the seed alone and are not there."""

    def but_for_the_seed(name: str) -> str:
        return re.sub(r"(?<![^,])seed=\d+|~\w+$", "", name)

    missing = defaultdict(list)
    for name in sorted({point.trial for point in planned} - {run.name for run in runs}):
        missing[but_for_the_seed(name)].append(name)
    return [dataclasses.replace(run, missing=tuple(missing[but_for_the_seed(run.name)])) for run in runs]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def _version(key: str, identity: Identity, known: list[Identity]) -> int:
    """Which of the `known` contents a key makes this trial read, counted from 1. A new one is added to them."""
    for number, other in enumerate(known, 1):
        if identity.changed_content(key, other) is None:
            return number
    known.append(identity)
    return len(known)


def settings_of(runs: Sequence[Run]) -> list[Settings]:
    """A file goes by its name. Where one name has stood for different content, the later ones are numbered."""
    public = public_settings([run.config for run in runs])
    keys = dict.fromkeys(key for settings in public for key in settings if key not in ("seed", *HARDWARE))
    idle = set.intersection(*(idle_keys(run.config).keys() - run.point.axes for run in runs))
    versions: dict[tuple[str, ...], list[Identity]] = defaultdict(list)
    named = []
    for run, settings in zip(runs, public, strict=True):
        names = {"task": run.task_name or "", "env": "", "label": run.label or "", "variant": run.variant or ""}
        texts = names | {key: "null" if key in idle else _text(settings[key]) for key in keys}
        identity = identity_of(run.config)
        task_options = [text for key, text in texts.items() if key.startswith(("env_config.", "adapter."))]
        for key in [key for key, contents in identity.contents.items() if contents]:
            name = key, texts[key], *(task_options if key == "env" else ())
            if (number := _version(key, identity, versions[name])) > 1:
                texts[key] += f" ({number})"
        named.append(texts)
    if any(run.task_name for run in runs):  # a run from elsewhere is known by its environment
        for texts in named:
            texts["task"] = texts["task"] or texts["env"]
    if any(run.variant for run in runs):  # a run from elsewhere is known by its scheme
        for texts, run in zip(named, runs, strict=True):
            learner = " on stock PPO" if run.config.learner == STOCK else ""
            texts["variant"] = texts["variant"] or texts["scheme"] + learner
    return named


def _has_default_coef(run: Run) -> bool:
    config = run.config
    return config.novelty.coef == default_coef(config.family, config.recipe, config.scheme)


def _kinds(distinct: Sequence[Settings], keys: Sequence[str]) -> int:
    return len({tuple(settings[key] for key in keys) for settings in distinct})


def _fewest(
    distinct: Sequence[Settings], keys: list[str], given: Sequence[str], kept: tuple[str, ...]
) -> list[str]:
    """Without the keys that only follow others or the `given` ones, as defaults follow `env`."""
    for key in keys[::-1]:
        fewer = [other for other in keys if other != key]
        is_needed = key == "task" or ("task" not in (*keys, *given) and (key == "env" or key.startswith(kept)))
        if not is_needed and _kinds(distinct, [*given, *fewer]) == _kinds(distinct, [*given, *keys]):
            keys = fewer
    return keys


def _layout(
    distinct: Sequence[Settings], varied: list[str], compare: Sequence[str], own_axes: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The keys of the panels and of the curves. The curves are what `compare` names, else the user's labels and
    variants, else the schemes if any two share their other settings, else all that varies but for the task.

    The keys of a variant's `own_axes` tell its curves apart.
    """
    for key in compare:
        if key not in distinct[0]:
            raise InputError(f"--compare {key}: no such setting.{hint(key, distinct[0])}")
    named = [key for key in USERS_NAMES if any(settings[key] for settings in distinct)]
    if compared := list(compare) or (named and named + [key for key in own_axes if key in varied]):
        others = [key for key in varied if key not in compared]
        if not compare and "scheme" in _fewest(distinct, others, compared, ()):
            compared.append("scheme")
        panel_keys = _fewest(distinct, [key for key in others if key not in compared], compared, ())
        for key in others if not compare else ():  # returns on unlike tasks are not compared unasked
            is_of_the_task = key == "env" or (key.startswith("env_config.") and key not in SAME_TASK)
            if is_of_the_task and _kinds(distinct, [*panel_keys, key]) > _kinds(distinct, panel_keys):
                panel_keys.append(key)
        return panel_keys, compared
    beside_scheme = _fewest(distinct, [key for key in varied if key != "scheme"], (), ("env_config.",))
    if _kinds(distinct, beside_scheme) < len(distinct):
        return beside_scheme, ["scheme"]
    task = [key for key in beside_scheme if key in ("task", "env") or key.startswith("env_config.")]
    return task, _fewest(distinct, [key for key in varied if key not in task], task, ()) or ["scheme"]


def _rank(text: str) -> tuple[float, str]:
    """Numbers by size, and built-in names in their own order."""
    for names in (list(SHARINGS), list(SCHEMES)):
        if text in names:
            return names.index(text), text
    return float(text) if text.replace(".", "", 1).isdecimal() else np.inf, text


def _progress(run: Run) -> tuple[bool, int]:
    return run.status == "finished", run.env_steps


def group_runs(
    runs: Sequence[Run], compare: Sequence[str] = (), greedy: bool = False, chosen: Sequence[str] = ()
) -> list[Group]:
    """The same settings and seed give the same run, so of two such folders only the longer counts.

    `chosen` are the keys of which each method has its own best value. They tell no panels or curves apart.
    """
    by_settings: dict[tuple, dict[int, Run]] = defaultdict(dict)
    for run, settings in zip(runs, settings_of(runs), strict=True):
        seeds = by_settings[tuple(settings.items())]
        seeds[run.config.seed] = max(seeds.get(run.config.seed, run), run, key=_progress)
    distinct = [dict(items) for items in by_settings]
    always = ("task", "env") if distinct[0]["task"] else ("env",)
    varied = [key for key in distinct[0] if key in always or _kinds(distinct, [key]) > 1]
    # Schemes that are each at their own default coefficient belong side by side.
    follows_scheme = ["novelty.coef"] if all(map(_has_default_coef, runs)) else []
    grids = [set(run.point.axes) for run in runs if run.variant]
    own_axes = sorted(set.union(*grids) - set.intersection(*grids)) if grids else []
    panel_keys, compared = _layout(
        distinct, [key for key in varied if key not in (*follows_scheme, *chosen)], compare, own_axes
    )
    groups = [
        Group(
            {key: settings[key] for key in (*varied, *compared, "scheme")},
            tuple(panel_keys),
            tuple(
                key
                for key in compared
                if key not in own_axes or key in (*compare, *next(iter(seeds.values())).point.axes)
            ),
            [seeds[seed] for seed in sorted(seeds)],
        )
        for settings, seeds in zip(distinct, by_settings.values(), strict=True)
    ]
    labels = list(dict.fromkeys(settings["label"] for settings in distinct))

    def place(group: Group, key: str) -> tuple[float, str]:
        """A user's names keep the order in which they were given."""
        if key in ("task", "variant"):
            return min(run.place(key) for run in group.runs), group.settings[key]
        return (labels.index(group.settings[key]), "") if key == "label" else _rank(group.settings[key])

    groups.sort(key=lambda group: [place(group, key) for key in (*panel_keys, *compared)])
    return [group for panel in panels(groups).values() for group in on_equal_terms(panel, greedy)]
