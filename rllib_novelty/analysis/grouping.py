"""From runs to groups that differ in their seed alone, and from groups to the panels and curves of a comparison."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from novelty_envs.documents import InputError, nearest
from rllib_novelty.analysis.run import Run, read_roles
from rllib_novelty.config.defaults import bonus_defaults
from rllib_novelty.config.schema import HARDWARE, STOCK
from rllib_novelty.names import SCHEMES, SHARINGS
from rllib_novelty.runs import record

USERS_NAMES = "label", "variant"  # a folder's and a variant's. They stand among the settings, after `env`
Settings = dict[str, str]


@dataclass(frozen=True, eq=False)
class Group:
    settings: Settings  # the environment, the scheme, and all else that varies in the report but for the seed
    panel_keys: tuple[str, ...]  # enough of those keys to tell the panels apart
    compared: tuple[str, ...]  # the keys that tell the curves of a panel apart
    runs: list[Run]

    @property
    def scheme(self) -> str:
        return self.settings["scheme"]

    @property
    def named_by(self) -> tuple[str, ...]:
        return *self.panel_keys, *(key for key in self.compared if key != "scheme")

    @property
    def title(self) -> str:
        """Of its panel."""
        is_set = (
            key for key in self.panel_keys if self.settings[key] != "null" or not key.startswith("env_config.")
        )
        return ", ".join(self._shown(key) for key in is_set) or "all tasks"

    @property
    def label(self) -> str:
        """Of its curve."""
        return ", ".join(map(self._shown, self.compared))

    def _shown(self, key: str) -> str:
        """A name speaks for itself, and a number needs its key."""
        value = self.settings[key]
        is_name = key in ("env", *USERS_NAMES) or (key in self.compared and key in ("scheme", "recipe"))
        return value if is_name else f"{key}={value}"

    @property
    def started(self) -> list[Run]:
        return [run for run in self.runs if len(run.metrics)]

    def finals(self, column: str) -> np.ndarray:
        """A figure's final value, for each run that has one."""
        values = np.array([run.final(column) for run in self.runs])
        return values[~np.isnan(values)]

    def scores(self) -> np.ndarray:
        """The return by which each run is judged, for each run that has one."""
        values = np.array([run.score() for run in self.runs])
        return values[~np.isnan(values)]


def find_runs(folders: Iterable[Path], unreadable: list[str] | None = None) -> list[Run]:
    """With `unreadable`, the causes of the runs that cannot be read are added to it, and else they are raised."""
    runs = []
    for folder in folders:
        if not (found := sorted(folder.rglob(record.FILE))):
            raise InputError(f"{folder} holds no run" if folder.exists() else f"{folder}: no such folder")
        for path in found:
            try:
                runs += read_roles(path.parent)
            except InputError as error:
                if unreadable is None:
                    raise
                unreadable.append(str(error))
    return runs


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def _comparable(run: Run) -> tuple[dict[str, Any], dict[str, str]]:
    """Its identity. A baseline at its default coefficient is set beside the other schemes at theirs."""
    settings, contents = run.config.identity()
    family = run.config.env_definition["family"]
    if family != STOCK and settings["novelty.coef"] == bonus_defaults(family, settings)["novelty.coef"]:
        settings["novelty.coef"] = bonus_defaults(family, {})["novelty.coef"]
    if family == STOCK:  # nothing is known of its environment but the name
        del contents["env"]
    names = {"env": settings["env"], "label": run.label, "variant": run.variant, "learner": run.config.learner}
    return names | settings, contents


def settings_of(runs: Sequence[Run]) -> list[Settings]:
    """A file goes by its name. Where one name has stood for different content, the later ones are numbered."""
    versions: dict[tuple[str, str], list[str]] = defaultdict(list)
    identities = [_comparable(run) for run in runs]
    keys = dict.fromkeys(key for settings, _ in identities for key in settings if key not in ("seed", *HARDWARE))
    named = []
    for settings, contents in identities:
        named.append(own := {key: _text(settings.get(key)) for key in keys})
        own["label"] = settings["label"] or ""
        own["variant"] = settings["variant"] or ""
        options = _text(
            {key: value for key, value in settings.items() if key.startswith(("env_config.", "adapter."))}
        )
        for key, content in contents.items():
            known = versions[settings[key], options if key == "env" else ""]
            if content not in known:
                known.append(content)
            if content != known[0]:
                own[key] += f" ({known.index(content) + 1})"
    if any(own["variant"] for own in named):  # a run from elsewhere is known by its scheme
        for own, run in zip(named, runs, strict=True):
            own["variant"] = own["variant"] or own["scheme"] + (
                " on stock PPO" if run.config.learner == STOCK else ""
            )
    return named


def _kinds(distinct: Sequence[Settings], keys: Sequence[str]) -> int:
    return len({tuple(own[key] for key in keys) for own in distinct})


def _fewest(
    distinct: Sequence[Settings], keys: list[str], given: Sequence[str], kept: tuple[str, ...]
) -> list[str]:
    """Without the keys that only follow others or the `given` ones, as defaults follow `env`."""
    for key in keys[::-1]:
        fewer = [other for other in keys if other != key]
        is_needed = key == "env" or key.startswith(kept)
        if not is_needed and _kinds(distinct, [*given, *fewer]) == _kinds(distinct, [*given, *keys]):
            keys = fewer
    return keys


def _layout(distinct: Sequence[Settings], varied: list[str], compare: Sequence[str]) -> tuple[list[str], list[str]]:
    """The keys of the panels and of the curves. The curves are what `compare` names, else the user's labels and
    variants, else the schemes if any two share their other settings, else all that varies but for the task."""
    for key in compare:
        if key not in distinct[0]:
            raise InputError(f"--compare {key}: no such setting. Did you mean '{nearest(key, distinct[0])}'?")
    named = [key for key in USERS_NAMES if any(own[key] for own in distinct)]
    if compared := list(compare) or named:
        others = [key for key in varied if key not in compared]
        if not compare and "scheme" in _fewest(distinct, others, compared, ()):
            compared.append("scheme")
        return _fewest(distinct, [key for key in others if key not in compared], compared, ()), compared
    beside_scheme = _fewest(distinct, [key for key in varied if key != "scheme"], (), ("env_config.",))
    if _kinds(distinct, beside_scheme) < len(distinct):
        return beside_scheme, ["scheme"]
    task = [key for key in beside_scheme if key == "env" or key.startswith("env_config.")]
    return task, _fewest(distinct, [key for key in varied if key not in task], task, ()) or ["scheme"]


def _rank(text: str) -> tuple[float, str]:
    """Numbers by size, and built-in names in their own order."""
    for names in (list(SHARINGS), list(SCHEMES)):
        if text in names:
            return names.index(text), text
    return float(text) if text.replace(".", "", 1).isdecimal() else np.inf, text


def group_runs(runs: Sequence[Run], compare: Sequence[str] = ()) -> list[Group]:
    """The same settings and seed give the same run, so of two such folders only the longer counts."""
    by_settings: dict[tuple, dict[int, Run]] = defaultdict(dict)
    for run, settings in zip(runs, settings_of(runs), strict=True):
        seeds = by_settings[tuple(settings.items())]
        seeds[run.config.seed] = max(seeds.get(run.config.seed, run), run, key=lambda copy: copy.env_steps)
    distinct = [dict(items) for items in by_settings]
    varied = [key for key in distinct[0] if key == "env" or _kinds(distinct, [key]) > 1]
    panel_keys, compared = _layout(distinct, varied, compare)
    groups = [
        Group(
            {key: own[key] for key in (*varied, *compared, "scheme")},
            tuple(panel_keys),
            tuple(compared),
            [seeds[seed] for seed in sorted(seeds)],
        )
        for own, seeds in zip(distinct, by_settings.values(), strict=True)
    ]
    labels = list(dict.fromkeys(own["label"] for own in distinct))

    def place(group: Group, key: str) -> tuple[float, str]:
        """A user's names keep the order in which they were given."""
        if key == "variant":
            return min(run.variant_place for run in group.runs), group.settings[key]
        return (labels.index(group.settings[key]), "") if key == "label" else _rank(group.settings[key])

    return sorted(groups, key=lambda group: [place(group, key) for key in (*panel_keys, *compared)])


def panels(groups: Iterable[Group]) -> dict[str, list[Group]]:
    """The groups that are compared with each other, by their title."""
    by_title = defaultdict(list)
    for group in groups:
        by_title[group.title].append(group)
    return dict(by_title)
