"""`init_from`: the weights of another trial, as a start for this one."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

from novelty_envs.documents import InputError
from rllib_novelty.config.identity import shown
from rllib_novelty.config.idle import keys_of_other_learners
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.runs import checkpoint, record
from rllib_novelty.upgrade.configs import INITIAL_WEIGHTS

# What decides the networks' shapes, and what their inputs and outputs mean.
SHAPING_KEYS = (
    "model.",
    "learner",
    *("pqn.mixer", "replay.mixer", "replay.last_action", "replay.agent_index"),
    "ppo.recurrent",
    "ppo.critic",
    "ppo.team_critic",
    "ppo.share_weights",
    "ppo.normalise_values",
)
# Their defaults give way to the source's values.
FOLLOWED_KEYS = (
    *("ppo.normalise_values", "ppo.team_critic"),
    *("model.memory", "model.symlog", "model.standardise", "model.channels"),
)


class Start(NamedTuple):
    """What a config takes from the trial that `init_from` names."""

    defaults: dict[str, Any] = {}
    digest: str | None = None  # of its weights


def _weights_in(folder: Path) -> bytes | None:
    data, _, _ = checkpoint.newest(folder)
    return data and checkpoint.pack({"weights": checkpoint.unpack(data)["weights"]})


def start_of(init_from: str) -> Start:
    """Nothing, if that is no trial's folder. A trial that has already started no longer needs it."""
    if not init_from or not Path(init_from, record.FILE).is_file():
        return Start()
    settings, weights = record.Record.read(Path(init_from)).config.settings(), _weights_in(Path(init_from))
    defaults = {key: settings[key] for key in FOLLOWED_KEYS if settings[key] is not None}
    return Start(defaults, hashlib.sha256(weights).hexdigest() if weights else None)


def _shapes(config: TrialConfig) -> dict[str, object]:
    env = config.task().describe()
    unused, settings = keys_of_other_learners(config), config.settings()
    settings["ppo.team_critic"] = config.has_team_critic
    settings["model.memory"] = config.common.recurrent and config.model.memory
    keys = {
        key: shown(key, settings[key]) for key in settings if key.startswith(SHAPING_KEYS) and key not in unused
    }
    return keys | {
        "agents": env.num_agents,
        "actions": env.num_actions,
        "real numbers in an action": env.num_reals,
        "numbers in an observation": len(env.scale),
    }


def initial_checkpoint(config: TrialConfig) -> bytes:
    """The newest weights of the trial that `init_from` names, which must have networks like this trial's."""
    folder = Path(str(config.init_from))
    if not (folder / record.FILE).is_file():
        raise InputError(f"init_from: {folder} is not a trial's folder: it has no {record.FILE}")
    ours, theirs = _shapes(config), _shapes(record.Record.read(folder).config)
    for key in ours:
        if ours[key] != theirs.get(key):
            raise InputError(
                f"init_from: the networks differ. {key}: {ours[key]} here, {theirs.get(key)} in {folder}"
            )
    weights = _weights_in(folder)
    if weights is None:
        raise InputError(f"init_from: {folder} has no checkpoint")
    if config.reads.get("init_from", {}).get(INITIAL_WEIGHTS) not in (None, hashlib.sha256(weights).hexdigest()):
        raise InputError(f"init_from: {folder} has been trained further since this study began")
    return weights
