"""Keys as people write them, dotted or nested, and what a misspelt one may have meant."""

from collections.abc import Sequence
from typing import Any

from novelty_envs.documents import InputError, nearest
from rllib_novelty.config.schema import NO_SETTINGS, TrialConfig
from rllib_novelty.config.sections import OPEN_SECTIONS, SECTIONS

KEYS = (
    *(key for key in TrialConfig.model_fields if key not in (*SECTIONS, *OPEN_SECTIONS, *NO_SETTINGS)),
    *(f"{section}.{key}" for section, model in SECTIONS.items() for key in model.model_fields),
)


# What other libraries call some of them.
OTHER_WORDS = {
    "ppo.lr": ("learning_rate",),
    "ppo.gamma": ("discount",),
    "ppo.gae_lambda": ("lambda",),
    "ppo.entropy_coef": ("ent_coef",),
    "ppo.grad_clip": ("max_grad_norm",),
    "ppo.rollout_length": ("n_steps", "num_steps", "batch_size"),
    "ppo.share_weights": ("parameter_sharing",),
    "ppo.recurrent": ("use_rnn", "gru"),
    "steps": ("total_timesteps", "t_max", "budget"),
    "learner": ("algorithm", "algo"),
    "pqn.trace": ("pqn.lambda",),
    "env": ("environment", "map"),
    "env_config": ("env_args", "env_kwargs"),
}


def dotted(nested: dict[str, Any], beside: Sequence[str] = ()) -> dict[str, Any]:
    """`{ppo: {lr: 1}}` as `{ppo.lr: 1}`. People write both, and mix them.

    `beside` are the other keys that may stand in this place, which a misspelt one may have meant.
    """
    flat: dict[str, Any] = {}
    for outer, content in nested.items():
        if outer not in (*SECTIONS, *OPEN_SECTIONS):
            pairs = {str(outer): content}
        elif content is None or isinstance(content, dict):
            pairs = {f"{outer}.{inner}": value for inner, value in (content or {}).items()}
        else:
            raise InputError(f"{outer}: expected keys with values, got {content!r}")
        for key, value in pairs.items():
            if key in flat:
                raise InputError(f"{key}: given twice")
            if key not in KEYS and not ("." in key and key.partition(".")[0] in OPEN_SECTIONS):
                raise InputError(f"unknown key '{key}'. {_hint(key, beside)}")
            flat[key] = value
    return flat


def _hint(key: str, beside: Sequence[str]) -> str:
    section, dot, leaf = key.partition(".")
    if key == "score":
        return "It belongs to a task, as in `tasks: {Mine: {env: ..., score: [0, 30]}}`"
    if dot and (meant := nearest(section, [*SECTIONS, *OPEN_SECTIONS])) in OPEN_SECTIONS:
        return f"Did you mean '{meant}.{leaf}'?"
    known = {name: name for name in (*KEYS, *SECTIONS, *OPEN_SECTIONS, *beside)}
    known |= {word: name for name, words in OTHER_WORDS.items() for word in words}
    if meant := nearest(key, known):
        return f"Did you mean '{known[meant]}'?"
    return "`--dry-run` on a valid config shows all the keys"


def nested(flat: dict[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        section, dot, leaf = key.partition(".")
        (tree.setdefault(section, {}) if dot else tree)[leaf or section] = value
    return tree
