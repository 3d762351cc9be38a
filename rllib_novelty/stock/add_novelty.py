"""`add_novelty`: the bonuses for a user's own `PPOConfig`."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.connectors.learner import AddColumnsFromEpisodesToTrainBatch
from ray.rllib.core.learner.learner import Learner
from ray.rllib.utils import force_list

from novelty_envs.documents import InputError, validate
from rllib_novelty.cluster import ray_private
from rllib_novelty.config.defaults import default_recipe, paper_defaults
from rllib_novelty.config.keys import dotted, nested
from rllib_novelty.config.limits import check_bonus
from rllib_novelty.config.schema import STOCK, Bonus
from rllib_novelty.planning.paths import anchor
from rllib_novelty.runs.writer import checked_folder
from rllib_novelty.stock.callbacks import NoveltyMetrics
from rllib_novelty.stock.connectors import NOVELTY, AddBonuses, LimitBonus, ScoreEpisodes
from rllib_novelty.stock.run_folder import WriteRunFolder, seed_of
from rllib_novelty.stock.team import team_of

ADAPTER_KEYS = "adapter.novelty_view", "adapter.countable"


def _check(config: Any) -> None:
    for refused, what in (
        (not isinstance(config, PPOConfig), f"a {type(config).__name__}, which is no PPOConfig,"),
        (getattr(config, "num_learners", 0) > 1, "num_learners above 1, which would split the lifelong state,"),
        (not getattr(config, "enable_env_runner_and_connector_v2", True), "RLlib's old API stack"),
        (
            not getattr(config, "add_default_connectors_to_learner_pipeline", True),
            "a learner pipeline without RLlib's default connectors",
        ),
        (getattr(config, "env_runner_cls", None), "a custom env_runner_cls"),
    ):
        if refused:
            raise InputError(f"add_novelty: {what} is not supported")


class NoveltyLearner(Learner):
    """Goes in front of the user's Learner class. RLlib saves no learner connector's state, so this does."""

    bonus: ClassVar[Bonus]
    limits_bonus: ClassVar[bool] = False

    def build(self) -> None:
        if hasattr(self, "_scorer"):  # RLlib may call this twice
            return
        _check(self.config)
        super().build()
        num_envs = max(self.config.num_env_runners, 1) * self.config.num_envs_per_env_runner
        _, team = team_of(self.config, self.bonus.adapter)
        limit = (
            LimitBonus(team.description.num_agents, self.config.gamma, self.bonus.novelty.least_weight)
            if self.limits_bonus
            else None
        )
        self._scorer = ScoreEpisodes(
            self.bonus.model_copy(update={"seed": seed_of(self.config)}), team, num_envs, limit
        )
        pipeline = ray_private.learner_pipeline(self)
        pipeline.prepend(self._scorer)
        pipeline.insert_before(AddColumnsFromEpisodesToTrainBatch, AddBonuses())

    def get_state(self, components: Any = None, *, not_components: Any = None, **kwargs: Any) -> dict[str, Any]:
        state = super().get_state(components, not_components=not_components, **kwargs)
        if ray_private.is_component_wanted(self, NOVELTY, components, not_components):
            state[NOVELTY] = self._scorer.get_state()
        return state

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if NOVELTY in state:
            self._scorer.set_state(state[NOVELTY])


def add_novelty(
    config: PPOConfig,
    *,
    scheme: str = "hybrid",
    sharing: str = "local",
    novelty: Mapping[str, Any] | None = None,
    adapter: Mapping[str, Any] | None = None,
    estimator_config: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    env_name: str | None = None,
) -> PPOConfig:
    """Add the bonuses to a finished multi-agent config, and return it.

    The first arguments are a config file's keys. With `out`, the run leaves a folder there that can join a report,
    under the task `env_name` if that is given.
    """
    _check(config)
    if issubclass(config.learner_class, NoveltyLearner):
        raise InputError("add_novelty: this config already has its bonuses")
    given = {"scheme": scheme, "sharing": sharing, "novelty": dict(novelty or {}), "adapter": dict(adapter or {})}
    given["estimator_config"] = dict(estimator_config or {})
    settings = anchor(dotted(given), Path())
    if unused := [key for key in settings if key.startswith("adapter.") and key not in ADAPTER_KEYS]:
        raise InputError(f"add_novelty: {unused[0]} is not supported. RLlib runs the episodes here")
    family, team = team_of(config, validate(Bonus, nested(settings)).adapter)
    defaults = {key: value for key, value in paper_defaults(family, scheme).items() if key.startswith("novelty.")}
    bonus = validate(Bonus, nested(defaults | settings))
    if bonus.sharing == "mace":
        raise InputError("add_novelty: sharing: mace is not supported. Use local or sum, or `train`")
    if bonus.novelty.observation == "state":
        raise InputError("add_novelty: RLlib's episodes have no global state. Use novelty.observation: team")
    if bonus.novelty.team:
        raise InputError("add_novelty: novelty.team is not supported. Use `train`")
    check_bonus(bonus, team.description, str(config.env))
    bonus = bonus.model_copy(update={"sources": bonus.read_code()})
    name = config.env if isinstance(config.env, str) else config.env.__name__
    recipe = "paper" if "novelty.coef" in settings else default_recipe(family, name)
    fields = {"bonus": bonus, "limits_bonus": recipe == "robust"}
    config.learners(learner_class=type("NoveltyLearner", (NoveltyLearner, config.learner_class), fields))
    if config.vf_clip_param == PPOConfig().vf_clip_param:  # it would stop the critic at returns that bonuses reach
        config.training(vf_clip_param=math.inf)
    callback: type = NoveltyMetrics
    if out is not None:
        task = {"env": env_name or name, "env_definition": team.definition or {"family": STOCK}, "recipe": recipe}
        fields = {
            "out": checked_folder(out),
            "known": bonus.model_dump() | task,
            "agents": list(map(str, team.numbers)),
        }
        callback = type("WriteRunFolder", (WriteRunFolder,), fields)
    return config.callbacks([*force_list(config.callbacks_class), callback])
