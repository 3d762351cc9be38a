"""Refusing a key that would have no effect where it is set: its row in a table would have a misleading name."""

from novelty_envs.documents import InputError
from rllib_novelty.config.idle import idle_keys, keys_of_other_learners
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.config.sections import SECTIONS
from rllib_novelty.planning.outline import Outline

OF_SOME_TASKS = "model.sines", "model.symlog", "model.channels"  # may matter on a task that `--task` leaves out


def _reason(key: str, config: TrialConfig) -> str:
    if key not in keys_of_other_learners(config):
        return f"has no effect here: {idle_keys(config)[key]}. Leave it out"
    section, _, leaf = key.partition(".")
    has_namesake = leaf in SECTIONS[config.section].model_fields
    remedy = f"Write {config.section}.{leaf}" if has_namesake else f"Set `learner: {section}`, or leave it out"
    return f"is a key of {section}, and the learner here is {config.built_in_learner}. {remedy}"


def refuse_idle_keys(outline: Outline, names: list[tuple[str, str]], configs: list[TrialConfig]) -> None:
    """`names` has each config's task and variant."""
    excused = OF_SOME_TASKS if len({task for task, _ in names}) < len(outline.tasks) else ()
    for side, (axis, entries) in enumerate((("tasks", outline.tasks), ("variants", outline.variants))):
        for name, entry in entries.items():
            own = [config for pair, config in zip(names, configs, strict=True) if pair[side] == name]
            idle = [idle_keys(config) for config in own]
            for key in entry.given if own else ():
                if key not in excused and all(key in keys for keys in idle):
                    raise InputError(f"{axis}: {name}: {key}: {_reason(key, own[0])}")
    if len({config.section for config in configs}) == 1:
        for key in keys_of_other_learners(configs[0]):
            if key in outline.shared | outline.axes:
                raise InputError(f"{key}: {_reason(key, configs[0])}")
