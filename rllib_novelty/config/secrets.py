"""Passwords and keys among a user's options, which must not reach a run folder, a report or a logger."""

import functools
import hashlib
import re
from collections.abc import Iterator
from typing import Any

import tree

WORDS = r"pass(word|wd|phrase)|pwd|secret|token|credentials?|auth(orization)?|cookie"
WORDS += r"|(api|access|private|licen[sc]e)_?key"
NAME = re.compile(rf"(?<![a-z])({WORDS})(?![a-z])")
IN_A_URL = re.compile(rf"://[^/\s]*:[^/\s]*@|[?&]\w*({WORDS}|key|sig|signature)=", re.IGNORECASE)
WITHHELD = re.compile(r"<secret \w+>")


@functools.cache
def _placeholder(secret: str) -> str:
    """With a digest that tells two trials apart, and is too short and too slow to find the secret by."""
    return f"<secret {hashlib.scrypt(secret.encode(), salt=b'', n=2**14, r=8, p=1, dklen=3).hex()}>"


def _is_secret(path: tuple, value: Any) -> bool:
    if not isinstance(value, str) or not value or WITHHELD.fullmatch(value):
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", ".".join(map(str, path))).lower()  # apiKey as api_key
    return bool(NAME.search(words) or IN_A_URL.search(value))


def withheld(options: Any, key: str = "") -> Any:
    """The value of `key`, with a placeholder for each text in it whose name or form says that it is a secret."""
    return tree.map_structure_with_path(
        lambda path, value: _placeholder(value) if _is_secret((key, *path), value) else value, options
    )


def secrets_in(options: Any) -> Iterator[tuple[str, str]]:
    """Each one's dotted key, and the secret."""
    return (
        (".".join(map(str, path)), text) for path, text in tree.flatten_with_path(options) if _is_secret(path, text)
    )


def without_secrets(text: str, options: Any) -> str:
    for _, secret in secrets_in(options):
        text = text.replace(secret, _placeholder(secret))
    return text


def placeholders_in(options: Any) -> list[str]:
    """The dotted keys whose values a run folder did not keep."""
    leaves = tree.flatten_with_path(options)
    return [".".join(map(str, path)) for path, value in leaves if WITHHELD.fullmatch(str(value))]
