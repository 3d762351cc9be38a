"""From folders to groups of runs that differ in their seed alone."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from novelty_envs.documents import InputError
from rllib_novelty.analysis.run import Run, read_run
from rllib_novelty.config.schema import HARDWARE
from rllib_novelty.names import SCHEMES, SHARINGS
from rllib_novelty.runs import record


@dataclass(frozen=True, eq=False)
class Group:
    scheme: str
    settings: dict[str, str]  # all that varies in the report, but for the scheme and the seed
    named_by: tuple[str, ...]  # enough of those keys to tell the groups apart
    runs: list[Run]

    @property
    def title(self) -> str:
        """The same for groups that differ in their scheme alone."""
        shown = (
            key for key in self.named_by[1:] if self.settings[key] != "null" or not key.startswith("env_config.")
        )
        return ", ".join([self.settings["env"], *(f"{key}={self.settings[key]}" for key in shown)])

    @property
    def started(self) -> list[Run]:
        return [run for run in self.runs if len(run.metrics)]

    def finals(self, column: str) -> np.ndarray:
        """Of the runs that have one."""
        values = np.array([run.final(column) for run in self.runs])
        return values[~np.isnan(values)]


def find_runs(folders: Iterable[Path], unreadable: list[str] | None = None) -> list[Run]:
    """With `unreadable`, the causes of the runs that cannot be read are added to it, unless no run can be."""
    runs, causes = [], []
    for folder in folders:
        if not (found := sorted(folder.rglob(record.FILE))):
            raise InputError(f"{folder} holds no run" if folder.exists() else f"{folder}: no such folder")
        for path in found:
            try:
                runs.append(read_run(path.parent))
            except InputError as error:
                causes.append(str(error))
    if causes and (unreadable is None or not runs):
        raise InputError(causes[0])
    if unreadable is not None:
        unreadable += causes
    return runs


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def _settings(runs: Sequence[Run]) -> list[dict[str, str]]:
    """A file goes by its name. Where one name has stood for different content, the later ones are numbered."""
    versions: dict[tuple[str, str], list[str]] = defaultdict(list)
    identities = [run.config.identity() for run in runs]
    keys = dict.fromkeys(key for settings, _ in identities for key in settings if key not in ("seed", *HARDWARE))
    named = []
    for settings, contents in identities:
        named.append({key: _text(settings.get(key)) for key in keys})
        options = _text(
            {key: value for key, value in settings.items() if key.startswith(("env_config.", "adapter."))}
        )
        for key, content in contents.items():
            known = versions[settings[key], options if key == "env" else ""]
            known += [content] * (content not in known)
            named[-1][key] += f" ({known.index(content) + 1})" * (content != known[0])
    return named


def group_runs(runs: Sequence[Run]) -> list[Group]:
    """The same settings and seed give the same run, so of two such folders only the longer counts."""
    by_settings: dict[tuple, dict[int, Run]] = defaultdict(dict)
    for run, settings in zip(runs, _settings(runs), strict=True):
        seeds = by_settings[tuple(settings.items())]
        seeds[run.config.seed] = max(seeds.get(run.config.seed, run), run, key=lambda copy: copy.env_steps)
    distinct = [dict(items) for items in by_settings]
    varied = [
        key for key in distinct[0] if key == "env" or (key != "scheme" and len({own[key] for own in distinct}) > 1)
    ]

    def kinds(keys: Sequence[str]) -> int:
        return len({tuple(own[key] for key in keys) for own in distinct})

    named_by = varied
    for key in reversed(varied[1:]):  # a key that only follows others, as defaults follow `env`, names nothing
        fewer = [other for other in named_by if other != key]
        if kinds(fewer) == kinds(varied) and not key.startswith("env_config."):
            named_by = fewer
    groups = [
        Group(
            own["scheme"],
            {key: own[key] for key in varied},
            tuple(named_by),
            [seeds[seed] for seed in sorted(seeds)],
        )
        for own, seeds in zip(distinct, by_settings.values(), strict=True)
    ]
    return sorted(
        groups,
        key=lambda group: (
            [_rank(group.settings[key]) for key in named_by],
            [*SCHEMES, group.scheme].index(group.scheme),
        ),
    )


def _rank(text: str) -> tuple[float, str]:
    """Numbers by size, and sharings from least to most."""
    size = float(text) if text.replace(".", "", 1).isdecimal() else np.inf
    return (list(SHARINGS).index(text) if text in SHARINGS else size), text


def panels(groups: Iterable[Group]) -> dict[str, list[Group]]:
    """The groups whose schemes can be compared, by their title."""
    by_title = defaultdict(list)
    for group in groups:
        by_title[group.title].append(group)
    return dict(by_title)
