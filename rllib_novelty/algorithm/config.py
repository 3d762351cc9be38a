"""A trial as an RLlib config, whose values are the ones in use."""

import math
from collections.abc import Mapping
from typing import Any, Self

from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.utils import force_list

from novelty_envs.documents import InputError, validate
from rllib_novelty import ray_private
from rllib_novelty.algorithm.env_runner import ArrayEnvRunner
from rllib_novelty.algorithm.learner import IPPOLearner
from rllib_novelty.algorithm.module import team_spec
from rllib_novelty.config.limits import check_trial
from rllib_novelty.config.schema import TrialConfig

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
# Those that RLlib itself honours here, and our own.
PASSED_ON = (
    *("callbacks_class", "learner_connector", "log_level", "log_sys_usage", "stats_cls_lookup"),
    *("custom_resources_per_env_runner", "extra_python_environs_for_worker", "algo_class", "is_frozen"),
    *("trial", "module_options", "initial_state", "rl_module_spec", "policies", "per_module_overrides"),
)
# There are no episode objects, and no Gymnasium environment, to hand to the other hooks.
HOOKS = (
    *("on_algorithm_init", "on_train_result", "on_sample_end"),
    *("on_evaluate_start", "on_evaluate_end", "on_checkpoint_loaded"),
)


def own_module(agent: str, *args: Any, **kwargs: Any) -> str:
    return agent


def shared_module(agent: str, *args: Any, **kwargs: Any) -> str:
    return "shared"


def _public_values(config: Any) -> dict[str, Any]:
    """By the names that users know: RLlib keeps several settings behind a property, with a leading underscore."""
    return {name.removeprefix("_"): value for name, value in vars(config).items()}


class IPPOConfig(PPOConfig):
    """Change it with RLlib's own methods. What cannot be honoured is refused, by name, when it is built."""

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class)
        self.trial: TrialConfig | None = None
        self.module_options: dict[str, bool] = {}  # for `team_spec`
        self.initial_state: bytes | None = (
            None  # the checkpoint that `init_from` names, where the driver has read it
        )
        self.runner_callbacks: Any = None  # the Algorithm sets this to `callbacks_class`
        self.env_runner_cls = ArrayEnvRunner
        ray_private.skip_runner_syncing(self)
        self.add_default_connectors_to_learner_pipeline = False  # they are for episode objects
        # A restarted runner would have lost its episodes. The trial fails instead, and resumes exactly.
        self.restart_failed_env_runners = False
        self.log_sys_usage = False
        self.training(use_kl_loss=False, kl_coeff=0.0, vf_loss_coeff=1.0, vf_clip_param=math.inf)
        self.training(shuffle_batch_per_epoch=False)
        self.env_runners(create_local_env_runner=True)

    def for_trial(self, trial: TrialConfig) -> Self:
        """Takes every value from `trial`."""
        self.trial, settings = trial, trial.settings()
        for name, key in SAME_AS.items():
            setattr(self, name, settings[key])
        self.env, self.env_config = trial.env, dict(trial.env_config)
        self.num_envs_per_env_runner = math.ceil(trial.ppo.num_envs / max(trial.num_env_runners, 1))
        self.training(train_batch_size_per_learner=trial.batch_steps, minibatch_size=trial.batch_steps)
        self.train_batch_size = trial.batch_steps
        every = trial.evaluation.every
        self.evaluation_interval = math.ceil(every / trial.batch_steps) if every else None
        spec = team_spec(trial, **self.module_options)
        mapping = shared_module if trial.ppo.share_weights else own_module
        self.multi_agent(policies=set(spec.rl_module_specs), policy_mapping_fn=mapping)
        return self.rl_module(rl_module_spec=spec)

    def in_use(self) -> "IPPOConfig":
        """A copy whose trial has taken in what was changed through RLlib's methods."""
        if self.trial is None:
            raise InputError("this config has no trial. Get one from `rllib_novelty.build_config`")
        unchanged = IPPOConfig().for_trial(self.trial)
        values, old = _public_values(self), _public_values(unchanged)
        changed = {
            name: value
            for name, value in values.items()
            if name in old and name not in PASSED_ON and value != old[name]
        }
        self._refuse_unsupported(changed, unchanged)
        trial = _with_changes(self.trial, changed) if changed.keys() & {*SAME_AS, *DERIVED} else self.trial
        return self.copy(copy_frozen=False).for_trial(trial)

    def _refuse_unsupported(self, changed: Mapping[str, Any], unchanged: "IPPOConfig") -> None:
        refused = [name for name in changed if name not in (*SAME_AS, *DERIVED)]
        refused = [name for name in refused if name.removeprefix("callbacks_") not in HOOKS]
        if set(self.policies) != set(unchanged.policies):
            refused.append("policies")
        specs = getattr(self.rl_module_spec, "rl_module_specs", None)
        if not isinstance(specs, dict) or not all("trial" in (spec.model_config or {}) for spec in specs.values()):
            refused.append("rl_module_spec")
        if self.algorithm_config_overrides_per_module:
            refused.append("algorithm_config_overrides_per_module")
        for callback in force_list(self.callbacks_class):
            hooks = (name for name in vars(RLlibCallback) if name.startswith("on_") and name not in HOOKS)
            refused += [
                f"{callback.__name__}.{hook}"
                for hook in hooks
                if getattr(callback, hook, None) is not getattr(RLlibCallback, hook)
            ]
        if refused:
            raise InputError(
                f"{', '.join(refused)}: this learner cannot honour that. docs/learner.md lists what it can, "
                "and `add_novelty` puts the bonuses into a stock PPOConfig"
            )

    def validate_train_batch_size_vs_rollout_fragment_length(self) -> None:
        """Runners may differ by one environment here, which RLlib's check does not expect."""

    def get_default_learner_class(self) -> type:
        return IPPOLearner


def _with_changes(trial: TrialConfig, changed: Mapping[str, Any]) -> TrialConfig:
    keys = {key: changed[name] for name, key in SAME_AS.items() if name in changed}
    runners = keys.get("num_env_runners", trial.num_env_runners)
    if "num_envs_per_env_runner" in changed:
        keys["ppo.num_envs"] = changed["num_envs_per_env_runner"] * max(runners, 1)
    num_envs = keys.get("ppo.num_envs", trial.ppo.num_envs)
    size = changed.get("train_batch_size_per_learner")
    if size and size != num_envs * keys.setdefault("ppo.rollout_length", size // num_envs):
        raise InputError(f"train_batch_size_per_learner: {size} is not {num_envs} environments times a rollout")
    batch_steps = num_envs * keys.get("ppo.rollout_length", trial.ppo.rollout_length)
    if changed.get("minibatch_size") not in (None, batch_steps):
        raise InputError(f"minibatch_size: this learner takes each step on the whole batch, of {batch_steps} steps")
    if "evaluation_interval" in changed:
        keys["evaluation.every"] = (changed["evaluation_interval"] or 0) * batch_steps or None
    data = trial.model_dump()
    for key, value in keys.items():
        section, _, leaf = key.rpartition(".")
        (data[section] if section else data)[leaf] = value
    new = validate(TrialConfig, data)
    check_trial(new, new.task().describe())
    return new
