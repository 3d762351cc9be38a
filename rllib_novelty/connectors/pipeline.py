"""The connectors of a trial, in order."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import tree
from ray.rllib.connectors.connector_v2 import ConnectorV2

from novelty_envs.batched import Description
from novelty_envs.documents import InputError
from rllib_novelty import user_state
from rllib_novelty.bonuses.agents import AgentBonuses
from rllib_novelty.bonuses.building import build_team_bonus
from rllib_novelty.bonuses.mace.influence import Influence, NoveltyLevels
from rllib_novelty.bonuses.mace.posteriors import CountedPosterior, NeuralPosterior
from rllib_novelty.config.memory import MAX_STATE_BYTES, state_too_large
from rllib_novelty.config.schema import Bonus, TrialConfig
from rllib_novelty.connectors.novelty import ApplyScheme, EstimateNovelty, ShareNovelty, SumRewards
from rllib_novelty.connectors.team import ScoreTeam
from rllib_novelty.data.batch import Batch
from rllib_novelty.data.steps import State
from rllib_novelty.models.actors import Actors
from rllib_novelty.seeding import Stream, generator

BYTES_BETWEEN_WEIGHINGS = MAX_STATE_BYTES // 10  # of observations. The state cannot grow much faster than they come
LARGEST_REWARD = 1e12  # a loss sums the squares of returns, in float32


def _refuse_huge_rewards(batch: Batch) -> None:
    for name, rewards in (
        ("the task's reward", batch["extrinsic"]),
        ("the bonus", batch.get("bonus_rewards", batch["bonus"])),
        ("the reward, with its shaping and after any connector of yours,", batch["rewards"]),
    ):
        if (largest := max(np.max(rewards), -np.min(rewards))) > LARGEST_REWARD:
            raise InputError(f"{name} reaches {largest:.3g}, over the limit of {LARGEST_REWARD:g}. Scale it down")


def _influence(config: TrialConfig, env: Description) -> Influence:
    """The posterior is counted on GridWorld, and a network elsewhere."""
    coef, agents = config.novelty.influence_coef, range(env.num_agents)
    if env.tabular:
        return Influence([CountedPosterior(env.num_actions) for _ in agents], NoveltyLevels(), coef)
    rngs = [partial(generator, config.seed, Stream.POSTERIOR, agent) for agent in agents]
    return Influence([NeuralPosterior(env, rng) for rng in rngs], None, coef)


def bonus_connectors(bonus: Bonus, env: Description) -> dict[str, ConnectorV2]:
    """From steps to the bonus, by the keys that checkpoints have their states under."""
    team = AgentBonuses(bonus, env)
    return {
        "novelty": EstimateNovelty(team),
        "scheme": ApplyScheme(team),
        "sharing": ShareNovelty(team, bonus.novelty.coef),
    }


class Pipeline:
    """RLlib's own pipeline would lose the state of one of two connectors of the same class."""

    def __init__(
        self,
        config: TrialConfig,
        env: Description,
        actors: Callable[[], Actors],
        users_connectors: Sequence[ConnectorV2] = (),
    ) -> None:
        """`actors` gives those that took the newest batch's steps."""
        self._ours = bonus_connectors(config, env)
        sharing = self._ours.pop("sharing")
        if config.novelty.team:
            self._ours["team"] = ScoreTeam(build_team_bonus(config, env), "team_bonus", env, actors)
        if config.sharing == "mace":
            self._ours["influence"] = ScoreTeam(_influence(config, env), "influence", env, actors)
        rewards = SumRewards(config.keeps_bonus_apart, "shared" if config.updates.replays else "bonus")
        self._ours |= {"sharing": sharing, "rewards": rewards}
        self._users: dict[str, ConnectorV2] = {}  # by their classes' names, which are numbered from the second on
        counts = Counter[str]()
        for connector in users_connectors:
            name = type(connector).__name__
            counts[name] += 1
            self._users[name if counts[name] == 1 else f"{name}_{counts[name]}"] = connector
        self._batch_bytes, self._unweighed = 4 * config.batch_steps * env.num_agents * env.row_size, 0

    def __call__(self, batch: Batch, rl_module: Any = None, metrics: Any = None) -> Batch:
        shared: dict = {}
        for connector in (*self._ours.values(), *self._users.values()):
            batch = connector(rl_module=rl_module, batch=batch, episodes=[], shared_data=shared, metrics=metrics)
        _refuse_huge_rewards(batch)
        self._check_size()
        return batch

    def _check_size(self) -> None:
        self._unweighed += self._batch_bytes
        if self._unweighed >= BYTES_BETWEEN_WEIGHINGS:
            self._unweighed, size = 0, sum(np.asarray(leaf).nbytes for leaf in tree.flatten(self.get_state()))
            if size > MAX_STATE_BYTES:
                raise state_too_large(f"the bonuses hold {size // 10**6:,} MB, which is")

    def get_state(self) -> State:
        users = {name: user_state.stored(connector.get_state()) for name, connector in self._users.items()}
        return {key: connector.get_state() for key, connector in self._ours.items()} | {"users": users}

    def set_state(self, state: State) -> None:
        """A connector that was added since the checkpoint starts afresh."""
        for name, stored in state["users"].items():
            if name in self._users:
                self._users[name].set_state(user_state.restored(stored))
            elif stored:
                raise InputError(
                    f"the checkpoint holds the state of a connector called {name}, and this config has none of "
                    "that name. A connector's class must keep its name from a save to a restore"
                )
        for key in self._ours.keys() & state.keys():
            self._ours[key].set_state(state[key])
