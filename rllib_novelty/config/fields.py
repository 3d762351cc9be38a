"""The kinds of value that keys of several sections take, and the error for a method that does not suit a task."""

from collections.abc import Collection
from typing import Any

from pydantic import BeforeValidator

from novelty_envs import user_code
from novelty_envs.documents import InputError, hint


class UnfitError(InputError):
    """The method cannot run on that task, whatever its settings."""


def one_of(names: Collection[str], own: str | None = None) -> BeforeValidator:
    """With `own`, a user's code may stand in place of a name, and `own` is an example of what to call it."""

    def check(value: Any) -> str:
        if own and user_code.is_reference(value):
            return value
        name = str(value).strip().lower()
        if value is None or not name:
            raise ValueError(f"is blank. Give one of {', '.join(names)}, or leave the key out")
        if name in names:
            return name
        if own and name.endswith(".py"):
            raise ValueError(f"name the {'class' if own[0].isupper() else 'function'} too, as in {value}:{own}")
        if not names:
            raise ValueError(f"expected file.py:{own}, got '{value}'")
        or_own = f" For one of your own, write file.py:{own}" if own else ""
        raise ValueError(f"unknown name '{value}'.{hint(name, names)}{or_own}")

    return BeforeValidator(check)


NoneAsNull = BeforeValidator(lambda value: None if str(value).lower() == "none" else value)
