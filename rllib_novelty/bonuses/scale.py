"""Whether a bonus is out of scale with the task's own reward."""

from novelty_envs.batched import Description
from rllib_novelty.config.schedules import value_at
from rllib_novelty.config.schema import TrialConfig

TOO_LARGE, TOO_SMALL = 3.0, 1e-4  # an episode's discounted bonuses, over the task's reward


def scale_warning(
    config: TrialConfig, env: Description, per_step: float, episode_length: float, largest_return: float
) -> str | None:
    """From the mean bonus of a step, and the largest size that an episode's return has had so far."""
    gamma, coef = config.common.gamma, value_at(config.novelty.coef, 0)
    worth = abs(per_step) * (episode_length if gamma == 1 else (1 - gamma**episode_length) / (1 - gamma))
    if not worth or config.updates.bonus_weight is not None:  # which takes any scale
        return None
    size = f"at first it gives {per_step:.2g} a step, which is {worth:.2g} in an episode"
    if not (reward := max(env.goal_reward or 0, largest_return)):
        return f"random play earned no reward to set the bonus against: {size}. The reward should be above that"
    if TOO_SMALL <= worth / reward <= TOO_LARGE:
        return None
    return (
        f"the bonus is out of scale with the task: {size}, against a reward of {reward:.3g}. "
        f"A novelty.coef of about {coef * reward / worth / 3:.1g} would make it a third of the reward"
    )
