"""A study as its file and the command line give it: shared settings, the grid's axes, named tasks and variants."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from novelty_envs.documents import Document, InputError, Real, validate
from rllib_novelty.config.keys import dotted
from rllib_novelty.config.presets import preset_files
from rllib_novelty.planning.paths import Source, anchor, read_source

LONGEST_NAME, MOST_EXTENDED = 200, 16
STUDY_KEYS = "extends", "grid_search", "tasks", "variants"
EXAMPLES = {"tasks": "Warehouse: {env: rware:rware-tiny-2ag-v2}", "variants": "No bonus: {scheme: none}"}

Keys = dict[str, Any]  # values by dotted key, with the paths of files made absolute


class Named(NamedTuple):
    """A task or a variant."""

    keys: Keys
    score: tuple[float, float] | None = None  # a task's: the returns that count as 0 and 1
    axes: dict[str, list[Any]] = {}  # a variant's own `grid_search`

    @property
    def given(self) -> list[str]:
        return [*self.keys, *self.axes]


class Outline(NamedTuple):
    name: str
    shared: Keys
    axes: dict[str, list[Any]]
    tasks: dict[str, Named]
    variants: dict[str, Named]

    def axes_of(self, variant: str) -> dict[str, list[Any]]:
        return self.axes | (self.variants[variant].axes if variant else {})

    @property
    def varied(self) -> set[str]:
        """The keys of the grid, and of every variant's own."""
        return {*self.axes, *(key for variant in self.variants.values() for key in variant.axes)}

    def written(self) -> list[tuple[str, Any]]:
        """Every key that the user has given, with each of its values."""
        grids = self.axes, *(variant.axes for variant in self.variants.values())
        in_axes = [(key, value) for axes in grids for key, axis in axes.items() for value in axis]
        named = [item for entry in (*self.tasks.values(), *self.variants.values()) for item in entry.keys.items()]
        return [*self.shared.items(), *in_axes, *named]

    def under(self, top: Outline) -> Outline:
        """What `top` says takes the place of this, key by key. Its shared keys but `env` hold in these tasks."""
        axes = {key: axis for key, axis in self.axes.items() if key not in top.shared}
        tasks = {
            name: Named({key: value for key, value in keys.items() if key not in top.shared or key == "env"}, score)
            for name, (keys, score, _) in self.tasks.items()
        }
        named = {"task": _merged(tasks, top.tasks), "variant": _merged(self.variants, top.variants)}
        for key, (kind, entries) in itertools.product(top.shared, named.items()):
            if entries and all(key in entry.given for entry in entries.values()):
                raise InputError(f"{key}: would have no effect, since every {kind} sets its own")
        return Outline(top.name, self.shared | top.shared, axes | top.axes, *named.values())


def _merged(entries: dict[str, Named], top: dict[str, Named]) -> dict[str, Named]:
    merged = dict(entries)
    for name, (keys, score, axes) in top.items():
        base = entries.get(name, Named({}))
        kept_axes = {key: axis for key, axis in base.axes.items() if key not in keys}
        merged[name] = Named(base.keys | keys, score or base.score, kept_axes | axes)
    return merged


def read_outline(
    source: Source, overrides: Mapping[str, Any] | None, grid: Mapping[str, Sequence[Any]] | None
) -> Outline:
    """`overrides` and `grid` are `--set` and `--grid`."""
    written = _read_file(source, depth=0)
    fixed, varied = anchor(dotted(dict(overrides or {})), Path()), _axes(dict(grid or {}), Path())
    if both := fixed.keys() & varied.keys():
        raise InputError(f"{min(both)}: given twice, as one value and as a grid")
    outline = written.under(Outline(written.name, fixed, varied, {}, {}))
    _refuse_keys_given_twice(outline, [*outline.axes, *fixed])
    return outline


def _refuse_keys_given_twice(outline: Outline, taken: list[str]) -> None:
    setters = dict.fromkeys(taken, "the grid or --set")
    for kind, entries in (("task", outline.tasks), ("variant", outline.variants)):
        for name, entry in entries.items():
            if twice := setters.keys() & entry.given:
                raise InputError(f"{min(twice)}: given twice, by the {kind} {name} and by {setters[min(twice)]}")
        setters |= {key: f"the {kind} {name}" for name, entry in reversed(entries.items()) for key in entry.given}


def _read_file(source: Source, depth: int) -> Outline:
    name, document, folder = read_source(source)
    base, axes = document.pop("extends", None), document.pop("grid_search", None) or {}
    tasks, variants = (_named(axis, document.pop(axis, None) or {}, folder) for axis in ("tasks", "variants"))
    outline = Outline(name, anchor(dotted(document, STUDY_KEYS), folder), _axes(axes, folder), tasks, variants)
    if base is None:
        return outline
    if not isinstance(base, str | Path) or depth >= MOST_EXTENDED:
        raise InputError(f"extends: expected a preset or a file that does not lead back here, got {base!r:.60}")
    is_file = base not in preset_files() and Path(base).suffix
    return _read_file(folder / Path(base).expanduser() if is_file else base, depth + 1).under(outline)


def _named(axis: str, written: Any, folder: Path) -> dict[str, Named]:
    if not isinstance(written, dict):
        raise InputError(f"{axis}: expected names with their settings, as in `{EXAMPLES[axis]}`")
    entries = {}
    for given, settings in written.items():
        name = " ".join(str(given).split())
        if given is None or not 0 < len(name) <= LONGEST_NAME or name in entries:
            raise InputError(
                f"{axis}: each needs a name of its own, of up to {LONGEST_NAME} characters, got {given!r:.60}"
            )
        if not isinstance(settings or {}, dict):
            raise InputError(f"{axis}: {name}: expected keys with values, got {settings!r:.60}")
        try:
            keys = dict(settings or {})
            score = _score(keys.pop("score", None)) if axis == "tasks" else None
            axes = _axes(keys.pop("grid_search", None) or {}, folder) if axis == "variants" else {}
            keys = anchor(dotted(keys, ["score" if axis == "tasks" else "grid_search"]), folder)
            if both := keys.keys() & axes.keys():
                raise InputError(f"{min(both)}: given twice, as one value and as a grid")
            entries[name] = Named(keys, score, axes)
        except InputError as error:
            raise InputError(f"{axis}: {name}: {error}") from None
    return entries


class _Scored(Document):
    score: tuple[Real, Real] | None


def _score(given: Any) -> tuple[float, float] | None:
    is_pair = isinstance(given, list | tuple) and len(given) == 2
    score = validate(_Scored, {"score": given}).score if is_pair else None
    if given is not None and not (score and score[0] < score[1]):
        raise InputError(f"score: expected the returns that count as 0 and as 1, as in [0, 30], got {given!r:.60}")
    return score


def _axes(written: Any, folder: Path) -> dict[str, list[Any]]:
    if not isinstance(written, dict):
        raise InputError("grid_search: expected keys with lists of values, as in `seed: [0, 1]`")
    axes = {}
    for key, values in dotted(written).items():
        if isinstance(values, str) or not isinstance(values, Sequence):
            raise InputError(f"grid_search: {key} needs a list of values, got {values!r}")
        if not values:
            raise InputError(f"grid_search: the list for {key} is empty")
        axes[key] = [anchor({key: value}, folder)[key] for value in values]
    return axes
