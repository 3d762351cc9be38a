"""Trials of a user's learner, mixer or extra loss, in a few small updates."""

import numpy as np
import tree

from novelty_envs.batched import RUNNING, TIME_LIMIT
from novelty_envs.documents import InputError
from novelty_envs.global_seeds import seeded_globals
from rllib_novelty.checks.bonus import BATCHES
from rllib_novelty.checks.environment import LENGTH, NUM_ENVS
from rllib_novelty.checks.team import sampled
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.connectors.columns import Batch
from rllib_novelty.learners.learner import Learner, build_learner
from rllib_novelty.policies.actors import Actors
from rllib_novelty.runs.checkpoint import pack, unpack

SMALL = {
    "ppo": {"num_envs": NUM_ENVS, "rollout_length": LENGTH // BATCHES, "epochs": 1, "minibatches": 1},
    "pqn": {"epochs": 1, "minibatches": 1},
    "replay": {"batch_episodes": NUM_ENVS, "episodes_per_update": NUM_ENVS, "target_every": 2 * NUM_ENVS},
}


def _small(config: TrialConfig) -> TrialConfig:
    sections = {name: getattr(config, name).model_copy(update=keys) for name, keys in SMALL.items()}
    return config.model_copy(update=sections | {"num_gpus": 0.0})


def _new_learner(config: TrialConfig) -> Learner:
    return build_learner(config, config.task().describe())


def _batches(config: TrialConfig) -> list[Batch]:
    """Each ends its episodes, as a time limit would, so that a replay buffer soon has some."""
    actors = Actors(config, config.task().describe())
    actors.load(_new_learner(config).get_weights(), env_steps=0)
    batches = sampled(config, actors)
    for number, batch in enumerate(batches):
        batch["outcomes"][-1, batch["outcomes"][-1] == RUNNING] = TIME_LIMIT
        batch["env_steps"] = number * config.batch_steps
        batch["rewards"], batch["bonus_rewards"] = batch["extrinsic"], 0 * batch["extrinsic"]
    return batches


def _weights_after(learner: Learner, batches: list[Batch]) -> np.ndarray:
    for batch in batches:
        with seeded_globals(batch["env_steps"]):  # as in a trial
            learner.learn_from(batch.copy())
    weights = np.concatenate([array.ravel() for array in tree.flatten(learner.get_weights())])
    if not np.isfinite(weights).all():
        raise InputError("after a few updates its weights are not finite")
    return weights


def check_seeding(config: TrialConfig) -> None:
    config = _small(config)
    first, again = (_weights_after(_new_learner(config), _batches(config)) for _ in range(2))
    if not np.array_equal(first, again):
        raise InputError(
            "the same seed gave two different results. Draw random numbers from torch's or NumPy's global generator"
        )


def check_state(config: TrialConfig) -> None:
    config = _small(config)
    batches, unbroken, resumed = _batches(config), _new_learner(config), _new_learner(config)
    _weights_after(unbroken, batches[:2])
    saved = unpack(pack({"weights": unbroken.get_weights(), "learner": unbroken.get_state()}))
    resumed.set_weights(saved["weights"])
    resumed.set_state(saved["learner"])
    if not np.array_equal(_weights_after(unbroken, batches[2:]), _weights_after(resumed, batches[2:])):
        raise InputError(
            "its state does not round-trip: resumed, it learns something else. Give each network to `add_network`, "
            "and keep all else that changes in `self.saved`"
        )
