"""`init_from`: the weights of another trial, as a start for this one."""

from pathlib import Path

from novelty_envs.documents import InputError
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.runs import checkpoint, record

# What decides the networks' shapes, and what their inputs and outputs mean.
SHAPING_KEYS = "model.", "ppo.recurrent", "ppo.critic", "ppo.share_weights", "ppo.normalise_values"


def _sizes(config: TrialConfig) -> dict[str, object]:
    env = config.task().describe()
    return {
        "agents": env.num_agents,
        "actions": env.num_actions,
        "numbers in an observation": len(env.scale),
        "a critic for the bonus": config.has_bonus_critic,
    }


def initial_checkpoint(config: TrialConfig) -> bytes:
    """The newest checkpoint of the trial that `init_from` names, which must have networks like this trial's."""
    folder = Path(str(config.init_from))
    if not (folder / record.FILE).is_file():
        raise InputError(f"init_from: {folder} is not a trial's folder: it has no {record.FILE}")
    source = record.Record.read(folder).config
    ours, theirs = (
        {key: value for key, value in own.identity()[0].items() if key.startswith(SHAPING_KEYS)} | _sizes(own)
        for own in (config, source)
    )
    for key in ours:
        if ours[key] != theirs[key]:
            raise InputError(f"init_from: the networks differ. {key}: {ours[key]} here, {theirs[key]} in {folder}")
    data, _, _ = checkpoint.newest(folder)
    if data is None:
        raise InputError(f"init_from: {folder} has no checkpoint")
    return checkpoint.pack({"weights": checkpoint.unpack(data)["weights"]})
