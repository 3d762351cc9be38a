"""A trial as an RLlib config, whose values are the ones in use."""

import inspect
import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.utils import force_list

from novelty_envs.documents import InputError, validate
from rllib_novelty.algorithms.config import COMMON_KEYS
from rllib_novelty.config.limits import check_trial
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.upgrade.pickles import upgraded_rllib_config

# RLlib's settings that are a key of ours under another name.
SAME_AS = {
    "lr": "ppo.lr",
    "gamma": "ppo.gamma",
    "lambda_": "ppo.gae_lambda",
    "clip_param": "ppo.clip",
    "entropy_coeff": "ppo.entropy_coef",
    "grad_clip": "ppo.grad_clip",
    "num_epochs": "ppo.epochs",
    "rollout_fragment_length": "ppo.rollout_length",
    "seed": "seed",
    "num_env_runners": "num_env_runners",
    "num_gpus_per_learner": "num_gpus",
    "evaluation_duration": "evaluation.episodes",
}
# Those that follow from several keys.
DERIVED = "num_envs_per_env_runner", "train_batch_size_per_learner", "minibatch_size", "evaluation_interval"
# There are no episode objects, and no Gymnasium environment, to hand to the other hooks.
HOOKS = (
    *("on_algorithm_init", "on_train_result", "on_sample_end"),
    *("on_evaluate_start", "on_evaluate_end", "on_checkpoint_loaded"),
)
# The settings that are honoured as they are.
PASSED_ON = (
    *("callbacks_class", "_learner_connector", "log_level", "log_sys_usage", "custom_resources_per_env_runner"),
    *(f"callbacks_{hook}" for hook in HOOKS),
)
UNCOMPARED = "trial", "algo_class", "_is_frozen", "stats_cls_lookup", "_per_module_overrides", "policies"


def same_as(trial: TrialConfig) -> dict[str, str]:
    """`SAME_AS`, for the trial's learner."""
    own = {"lr": "lr", "grad_clip": "grad_clip"} | trial.updates.in_rllibs_words
    common = {name: key for name, key in SAME_AS.items() if not key.startswith("ppo.") or key in COMMON_KEYS}
    return common | {name: f"{trial.section}.{key}" for name, key in own.items()}


def own_module(agent: str, *args: Any, **kwargs: Any) -> str:
    return agent


def shared_module(agent: str, *args: Any, **kwargs: Any) -> str:
    return "shared"


class ModuleOfType(NamedTuple):
    module_ids: tuple[str, ...]

    def __call__(self, agent: str, *args: Any, **kwargs: Any) -> str:
        return self.module_ids[int(agent.removeprefix("agent_"))]


class NoveltyConfig(AlgorithmConfig):
    """Change it with RLlib's own methods. What cannot be honoured is refused, by name, when it is built."""

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class)
        self.trial: Any = None
        self.lambda_ = self.clip_param = self.entropy_coeff = None
        self.add_default_connectors_to_learner_pipeline = False  # they are for episode objects
        self.log_sys_usage = False

    def training(self, **settings: Any) -> Self:
        """RLlib's, and three of PPO's."""
        for name in list(settings):
            if name in ("lambda_", "clip_param", "entropy_coeff"):
                setattr(self, name, settings.pop(name))
            elif name not in inspect.signature(AlgorithmConfig.training).parameters:
                raise _refusal([name])
        return super().training(**settings)

    def for_trial(self, trial: TrialConfig) -> Self:
        """Takes every value from `trial`."""
        self.trial, settings = trial, trial.settings()
        for name, key in (SAME_AS | same_as(trial)).items():
            setattr(self, name, settings[key])
        self.env, self.env_config = trial.env, dict(trial.env_config)
        self.num_envs_per_env_runner = math.ceil(trial.common.num_envs / max(trial.num_env_runners, 1))
        minibatch_size = math.ceil(trial.batch_steps / trial.updates.num_minibatches)
        self.training(train_batch_size_per_learner=trial.batch_steps, minibatch_size=minibatch_size)
        every = trial.evaluation.every
        self.evaluation_interval = math.ceil(every / trial.batch_steps) if every else None
        module_ids = trial.module_ids(trial.task().describe())
        mapping = {False: own_module, True: shared_module, "type": ModuleOfType(tuple(module_ids))}
        return self.multi_agent(policies=set(module_ids), policy_mapping_fn=mapping[trial.common.share_weights])

    def validate(self) -> None:
        """The Algorithm calls this on its copy. The trial takes in what was changed through RLlib's methods."""
        if self.trial is None:
            raise InputError("this config has no trial. Get one from `rllib_novelty.build_config`")
        unchanged = NoveltyConfig().for_trial(self.trial)
        changed = {
            name.removeprefix("_"): getattr(self, name)  # RLlib keeps several settings behind a property
            for name, value in vars(unchanged).items()
            if name not in (*PASSED_ON, *UNCOMPARED) and getattr(self, name) != value
        }
        refused = [name for name in changed if name not in (*same_as(self.trial), *DERIVED)]
        if set(self.policies) != set(unchanged.policies):
            refused.append("policies")
        for callback in force_list(self.callbacks_class):
            for hook, default in vars(RLlibCallback).items():
                if hook.startswith("on_") and hook not in HOOKS and getattr(callback, hook, None) is not default:
                    refused.append(f"{callback.__name__}.{hook}")
        if refused:
            raise _refusal(refused)
        if changed:
            self.for_trial(_with_changes(self.trial, changed))

    def get_state(self) -> dict[str, Any]:
        """RLlib's drops a value of -1, its mark for a deprecated setting, which would hide a bad one."""
        return super().get_state() | {name: getattr(self, name) for name in SAME_AS}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Any:
        return upgraded_rllib_config(state, cls, PASSED_ON) or super().from_state(state)


def _refusal(names: list[str]) -> InputError:
    return InputError(
        f"{', '.join(names)}: this learner cannot honour that. docs/guides/rllib.md lists what it can, "
        "and `add_novelty` puts the bonuses into a stock PPOConfig"
    )


def _with_changes(trial: TrialConfig, changed: Mapping[str, Any]) -> TrialConfig:
    keys = {key: changed[name] for name, key in same_as(trial).items() if name in changed}
    runners = keys.get("num_env_runners", trial.num_env_runners)
    if "num_envs_per_env_runner" in changed:
        keys["ppo.num_envs"] = changed["num_envs_per_env_runner"] * max(runners, 1)
    num_envs = keys.get("ppo.num_envs", trial.common.num_envs)
    size = changed.get("train_batch_size_per_learner")
    if size and size != num_envs * keys.setdefault("ppo.rollout_length", size // num_envs):
        raise InputError(f"train_batch_size_per_learner: {size} is not {num_envs} environments times a rollout")
    batch_steps = num_envs * keys.get("ppo.rollout_length", trial.common.rollout_length)
    if "minibatch_size" in changed:
        keys[f"{trial.section}.minibatches"], rest = divmod(batch_steps, changed["minibatch_size"] or batch_steps)
        if rest:
            raise InputError(
                f"minibatch_size: {changed['minibatch_size']} does not divide the batch, {batch_steps}"
            )
    if "evaluation_interval" in changed:
        keys["evaluation.every"] = (changed["evaluation_interval"] or 0) * batch_steps or None
    data = trial.model_dump()
    for key, value in keys.items():
        section, _, leaf = key.rpartition(".")
        (data[section] if section else data)[leaf] = value
    new = validate(TrialConfig, data)
    check_trial(new, new.task().describe())
    return new
