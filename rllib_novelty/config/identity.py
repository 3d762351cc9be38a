"""What a trial is: one hash of its resolved settings, and of the content of all that it reads.

Merging trials, resuming, refusing a changed config and the report's grouping all go by this. How far a trial runs,
on what hardware, and where its files lie or what they are called, are no part of it.
"""

import hashlib
import json
from pathlib import PurePath, PureWindowsPath
from typing import Any, NamedTuple

import tree

from novelty_envs import user_code
from novelty_envs.catalog import is_name
from novelty_envs.outside.adapter import Adapter
from rllib_novelty.config.idle import idle_keys
from rllib_novelty.config.schema import HARDWARE, STOCK, Contents, Settings, TrialConfig
from rllib_novelty.config.secrets import withheld
from rllib_novelty.config.sections import OPEN_SECTIONS

EXTENT = "steps", *HARDWARE  # how far a trial goes, and on what
# These say what is measured of a trial, or when it has done enough, and change nothing that it learns.
MEASURING = (
    *("stop_at_success", "evaluation.every", "evaluation.episodes"),
    *("adapter.success", "adapter.checkpoints", "adapter.infos"),
)
NAMED_FILE = ""  # among a key's contents: the file that the key itself names
PLAIN_ADAPTER = {f"adapter.{key}": value for key, value in Adapter().model_dump().items()}


def digest_of(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def _bare(value: Any) -> Any:
    return PurePath(value).name if isinstance(value, str) and value.startswith("/") else value


def shown(key: str, value: Any) -> Any:
    """A setting with its files known by their bare names, which hold on any machine, and without its secrets."""
    if key == "env" and not is_name(value):
        return PureWindowsPath(value).name  # which reads both kinds of slash
    if key == "init_from" and value:
        return "/".join(PureWindowsPath(value).parts[-2:])
    return (
        tree.map_structure(_bare, withheld(value, key))
        if key.startswith(OPEN_SECTIONS)
        else user_code.portable(value)
    )


def _without_file(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_file(item) for item in value]
    return value.removeprefix(user_code.file_of(value) or "") if isinstance(value, str) else value


class Identity(NamedTuple):
    values: Settings  # of the keys that can change the trial, without the names of what they read
    contents: dict[str, Contents]  # by key
    is_complete: bool  # if not, it has read things of which nothing is known, and those agree with anything

    @property
    def hash(self) -> str:
        return digest_of([self.values, self.contents])

    def changed_content(self, key: str, other: Identity) -> str | None:
        """The name of something that `key` makes both read, and that is not the same in the two."""
        ours, theirs = self.contents.get(key, {}), other.contents.get(key, {})
        names = ours.keys() | theirs if self.is_complete and other.is_complete else ours.keys() & theirs
        return min((name for name in names if ours.get(name) != theirs.get(name)), default=None)

    def differences(self, other: Identity) -> list[str]:
        """The keys in which the two differ, with those first whose contents do."""
        keys = self.values | other.values
        edited = [key for key in keys if self.changed_content(key, other) is not None]
        return edited + [key for key in keys if self.values[key] != other.values[key] and key not in edited]


def _code_contents(value: Any, sources: user_code.Sources) -> Contents:
    if not isinstance(value, list):
        return user_code.contents(value, sources)
    return {
        f"{name or user_code.portable(item)} (entry {number})": digest
        for number, item in enumerate(value, 1)
        for name, digest in user_code.contents(item, sources).items()
    }


def reads_of(config: TrialConfig) -> dict[str, Contents]:
    """What it reads that it does not carry: helpers on Python's path, and files that the user's own keys name."""
    sources, reads = config.all_sources, {}
    for key, value in config.settings().items() if config.runs_user_code else ():
        texts = [leaf for leaf in tree.flatten(value) if isinstance(leaf, str)]
        reads[key] = (user_code.data_files if key.startswith(OPEN_SECTIONS) else user_code.helpers)(texts, sources)
    return {key: contents for key, contents in reads.items() if contents}


def _env_contents(definition: dict[str, Any]) -> Contents:
    if definition["family"] == STOCK:
        return {}
    if "factory" not in (definition := definition.get("compiled", definition)):
        return {NAMED_FILE: digest_of(definition)}
    agents = sorted(definition["agents"], key=lambda agent: str(agent["name"]))  # their order may be a set's
    return user_code.contents(definition["factory"], definition["sources"]) | {"its spaces": digest_of(agents)}


def identity_of(config: TrialConfig) -> Identity:
    left_out, sources = {*idle_keys(config), *EXTENT, "recipe"}, config.all_sources
    values, contents = Settings(), {}
    for key, value in config.settings().items():
        if key in left_out or (key, value) in PLAIN_ADAPTER.items():
            continue
        carried = _env_contents(config.env_definition) if key == "env" else _code_contents(value, sources)
        if found := carried | config.reads.get(key, {}):
            contents[key] = found
        values[key] = shown(key, value) if key.startswith(OPEN_SECTIONS) else _without_file(value)
    if NAMED_FILE in contents.get("env", ()) and not user_code.is_reference(config.env):
        values["env"] = None  # a built-in task is its definition
    values["init_from"] = bool(config.init_from)
    if config.learner == STOCK:
        contents["learner"] = {"RLlib's settings": digest_of(withheld(config.rllib_settings))}
    return Identity(values, contents, config.reads_known)
