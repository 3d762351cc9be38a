"""From an estimator's name in the config to one agent's estimator."""

from novelty_envs.batched import Description
from rllib_novelty.bonuses.counts import EpisodicCount, LifelongCount, first_visit, inverse_root
from rllib_novelty.bonuses.steps import Estimator
from rllib_novelty.config.schema import TrialConfig


def build_estimator(kind: str, config: TrialConfig, env: Description, agent: int) -> Estimator:
    """`kind` is `lifelong` or `episodic`."""
    name, window = getattr(config.novelty, kind), config.novelty.window
    assert env.cells_of is not None
    if name == "count":
        return LifelongCount(env.cells_of, env.num_cells)
    return EpisodicCount(env.cells_of, window, {"first-visit": first_visit, "inverse-count": inverse_root}[name])
