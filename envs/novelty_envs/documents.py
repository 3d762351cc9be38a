"""Reading YAML that people wrote, and saying what is wrong with it."""

import difflib
import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

MAX_FILE_BYTES = 2_000_000
MAX_DEPTH = 32  # of lists and mappings inside each other
MAX_EXPANDED = 2 * MAX_FILE_BYTES  # characters, once every alias is written out
CLOSE = 0.7  # the least likeness of a name that is suggested
MOST_LISTED = 16  # names, in a message


class InputError(ValueError):
    """A config, map or argument that cannot be used. The message names the cause."""


def _likeness(typed: str, name: str) -> float:
    """By the letters that both have in order, and by those that both have at all, which forgives a swap."""
    matcher = difflib.SequenceMatcher(None, typed, name)
    is_part = min(len(typed), len(name)) > 3 and (typed in name or name in typed)
    return max((3 * matcher.ratio() + matcher.quick_ratio()) / 4 + 0.1 * is_part, CLOSE * is_part)


def nearest(name: object, valid: Iterable[str]) -> str | None:
    """The valid name that `name` stands for, if one is close. People also leave out or mistake its first part."""

    def spellings(text: str) -> tuple[str, str]:
        """The whole, and the last part."""
        whole = re.sub(r"[-_ ]", "", text.lower())
        return whole, re.split(r"[./:]", whole)[-1]

    def likenesses(other: str) -> tuple[float, float]:
        whole, last_part = map(_likeness, spellings(str(name)), spellings(other), strict=True)
        return max(whole, last_part), whole

    close = {other: best + 0.2 * whole for other in valid for best, whole in [likenesses(other)] if best >= CLOSE}
    return max(close, key=close.__getitem__, default=None)


def hint(name: object, valid: Iterable[str], prefix: str = "") -> str:
    """A sentence to follow an error, with a space before it: the name that is close, or else a short list of
    all."""
    if meant := nearest(name, valid := list(valid)):
        return f" Did you mean '{prefix}{meant}'?"
    return f" Choose from {', '.join(valid)}." if 0 < len(valid) <= MOST_LISTED else ""


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, got {str(value).lower()}")
    return value


Whole = Annotated[int, BeforeValidator(_not_boolean)]
Real = Annotated[float, BeforeValidator(_not_boolean)]


class Document(BaseModel):
    """A mapping with fixed keys, in which a misspelt key is answered with the nearest valid one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'.{hint(key, cls.model_fields)}")
        return data

    def __setstate__(self, state: dict[str, Any]) -> None:
        """RLlib's checkpoints pickle configs. One from an earlier release lacks the keys that have come since."""
        super().__setstate__(state)
        for key, field in type(self).model_fields.items():
            if key not in vars(self):
                vars(self)[key] = field.get_default(call_default_factory=True)


def validate[D: Document](model: type[D], data: Any) -> D:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] == "value_error":
            cause = str(problem["ctx"]["error"])
        elif problem["type"] == "missing":
            cause = "is required"
        else:
            cause = f"{problem['msg'].removeprefix('Input ')}, got {problem['input']!r:.60}"
        key = ".".join(map(str, problem["loc"]))
        raise InputError(f"{key}: {cause}" if key else cause) from None


def _expanded_size(node: Node, depth: int, origin: str, measured: dict[tuple[int, int], int]) -> int:
    """About the characters that `node` stands for. Raises past either limit, and so on an alias inside itself."""
    if isinstance(node, ScalarNode):
        return len(node.value) + 4
    if depth >= MAX_DEPTH:
        raise RecursionError
    if (key := (id(node), depth)) not in measured:
        inner = itertools.chain.from_iterable(node.value) if isinstance(node, MappingNode) else node.value
        measured[key] = 4 + sum(_expanded_size(child, depth + 1, origin, measured) for child in inner)
    if measured[key] > MAX_EXPANDED:
        raise InputError(f"{origin}: its aliases expand to over the limit of {MAX_EXPANDED:,} characters")
    return measured[key]


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """YAML 1.2, in which `1e-4` is a number and `n` is a letter."""
    try:
        reader = YAML(typ="safe", pure=True)
        if (root := reader.compose(text)) is None:
            return None
        _expanded_size(root, 0, origin, {})
        return reader.constructor.construct_document(root)
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"{origin}: lists and mappings are nested past the limit of {MAX_DEPTH} levels") from None
    except MarkedYAMLError as error:
        problem = f"{origin}, line {error.problem_mark.line + 1}: {error.problem:.200}"
        before, found, _ = error.problem_mark.buffer.partition("\N{NO-BREAK SPACE}")
        if found:  # it comes with text pasted from a page, and cannot be seen
            problem += (
                f". Line {len((before + found).splitlines())} has a no-break space, which YAML takes for a letter"
            )
        raise InputError(problem) from None
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{origin}: not readable as YAML in UTF-8: {str(error).splitlines()[0]}") from None


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: the file is over the limit of {MAX_FILE_BYTES:,} bytes")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_mapping(path: Path) -> dict[str, Any]:
    data = parse_yaml(read_bytes(path), str(path))
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected lines of `key: value`")
    return data
