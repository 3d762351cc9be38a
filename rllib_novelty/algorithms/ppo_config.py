"""The keys of PPO and HAPPO, with the paper's values for GridWorld as their defaults."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from novelty_envs.batched import Description
from novelty_envs.documents import InputError, Real, Whole
from rllib_novelty.algorithms.config import Common, Updates, require_discrete_actions
from rllib_novelty.config.fields import NoneAsNull, one_of
from rllib_novelty.config.schedules import NotNegativeSchedule, PositiveSchedule


class Ppo(Updates, Common):
    in_rllibs_words = {
        "num_epochs": "epochs",
        "lambda_": "gae_lambda",
        "clip_param": "clip",
        "entropy_coeff": "entropy_coef",
    }

    lr: PositiveSchedule = 7e-4  #: Adam's learning rate, or a schedule.
    #: `adam`, or [`soap`](../methods/robust.md#the-optimiser), which takes over from Adam once wins are common.
    optimiser: Annotated[str, one_of(("adam", "soap"))] = "adam"
    epochs: Whole = Field(10, ge=1)  #: The passes over each batch.
    minibatches: Whole = Field(1, ge=1)  #: The minibatches that a batch is shuffled into.
    gae_lambda: Real = Field(0.97, ge=0, le=1)  #: The lambda of GAE.
    clip: Real = Field(0.2, gt=0)  #: The clip of the probability ratio, and of the value's change.
    entropy_coef: NotNegativeSchedule = 0.05  #: The entropy's coefficient, or a schedule.
    #: [A floor under the entropy](../methods/robust.md#a-floor-under-the-entropy), as a share of a uniform
    #: policy's.
    entropy_floor: Real = Field(0.0, ge=0, lt=1)
    #: The wins in a batch below which they are [kept and imitated](../methods/robust.md#while-wins-are-rare). 0
    #: also switches the next two keys off.
    kept_wins: Whole = Field(0, ge=0, le=1000)
    #: While wins are rare: the largest share of steps on which the agents' actions are sampled with one random
    #: number.
    shared_draws: Real = Field(0.0, ge=0, le=1)
    #: While wins are rare: the largest share of environments that are exploration workers.
    scouts: Real = Field(0.0, ge=0, le=0.5)
    optimistic: bool = False  #: Set negative advantages to 0.
    #: What the critic sees: the agent's `own` observation, all of them if `central`, or the global `state`.
    critic: Annotated[str, one_of(("own", "central", "state"))] = "own"
    #: A shared `central` or `state` critic runs once for the team, with an output for each agent.
    team_critic: bool = False
    #: `file.py:function`, [a term on each actor's loss](../guides/own-learner.md#a-term-on-one-actors-loss).
    extra_loss: Annotated[Annotated[str, one_of((), own="my_loss")] | None, NoneAsNull] = None
    #: Give the bonus [a critic of its own](../methods/robust.md#a-critic-for-the-bonus).
    bonus_critic: bool = False
    #: The weight of that critic's standardised advantages. With `null`, they are added as they are.
    bonus_weight: Annotated[Real | None, NoneAsNull] = Field(None, ge=0)
    bonus_critic_recedes: bool = False  #: That critic trains for fewer epochs as the bonus decays.
    normalise_values: bool = False  #: Standardise the critics' targets, by PopArt.

    @model_validator(mode="after")
    def _weight_has_its_critic(self) -> Self:
        if self.bonus_weight is not None and not self.bonus_critic:
            raise ValueError("bonus_weight weighs the advantages of the bonus's own critic. Set bonus_critic too")
        return self

    @classmethod
    def defaults_for(cls, learner: str, env: Description) -> dict[str, Any]:
        return {"ppo.critic": "state" if env.state_size else "central"} if learner == "happo" else {}

    def check(self, config: Any, env: Description) -> None:
        if self.critic == "state" and not env.state_size:
            raise InputError(
                f"ppo.critic: {config.env} has no global state. Give it a `state()`, or use `central`, which sees "
                "all the agents' observations"
            )
        if config.built_in_learner == "happo" and self.share_weights:
            raise InputError(
                "ppo.share_weights: happo updates one agent after another, so each needs its own weights"
            )
        if config.built_in_learner == "improved-eoi":
            require_discrete_actions(config, env)
        if self.extra_loss and config.model.latent_size:
            raise InputError(
                "ppo.extra_loss: it is not given the latent. Write `extra_loss` in a learner of your own"
            )

    def idle_keys(self, config: Any) -> dict[str, str]:
        idle, exploring = {}, ("ppo.shared_draws", "ppo.scouts")
        if self.bonus_weight is None or not config.has_bonus:
            idle["ppo.bonus_critic_recedes"] = "no bonus has a weight that decays"
        if not self.kept_wins:
            idle |= dict.fromkeys(exploring, "it acts only with `ppo.kept_wins`")
        elif config.task().describe().continuous:
            idle |= dict.fromkeys(exploring, "it acts only on `Discrete` actions")
        if not config.can_have_a_team_critic:
            idle["ppo.team_critic"] = (
                "it takes a `central` or `state` critic, shared weights and `model.network: mlp`"
            )
        return idle

    @property
    def critic_sees(self) -> str:
        return self.critic

    @property
    def weighs_bonus(self) -> bool:
        return self.bonus_critic
