"""A trial's first iterations, with its own settings and the code that `train` runs."""

from contextlib import ExitStack
from typing import Any

import numpy as np
import tree

from novelty_envs.documents import InputError
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.config.sections import Evaluation
from rllib_novelty.runs.checkpoint import pack, unpack

ITERATIONS = 2  # that are compared, of those in which the learner makes an update
FOR_EVER = 2**62  # steps


class Training(ExitStack):
    """Its methods are the checks, in their order."""

    def __init__(self, config: TrialConfig) -> None:
        super().__init__()
        in_this_process = {"num_env_runners": 0, "num_gpus": 0.0}
        unmeasured = {"steps": FOR_EVER, "stop_at_success": None, "evaluation": Evaluation()}
        self._config = config.model_copy(update=in_this_process | unmeasured)

    def _new(self) -> Any:
        from rllib_novelty.rllib.algorithm import NoveltyAlgorithm  # RLlib takes seconds to import

        algorithm = NoveltyAlgorithm.get_default_config().for_trial(self._config).build_algo()
        self.callback(algorithm.stop)
        return algorithm

    def one_iteration(self) -> None:
        self._new().train()

    def seeding(self) -> None:
        self._unbroken = self._new()
        if not _are_equal(_outcome(self._unbroken), _outcome(self._new())):
            raise InputError(
                "the same seed gave two different results. Draw random numbers from torch's or NumPy's global "
                "generator, or in a bonus from `setup.rng`"
            )

    def resuming(self) -> None:
        """Both take the state, since an environment that cannot be saved starts new episodes then."""
        state, pair = pack(self._unbroken.get_state()), (self._unbroken, self._new())
        for algorithm in pair if not self._unbroken.description.resumable else pair[1:]:
            algorithm.set_state(unpack(state))
        if not _are_equal(*map(_outcome, pair)):
            raise InputError(
                "its state does not round-trip: resumed, it does something else. Keep all that changes in a "
                "bonus's `get_state()`, a learner's `add_network` or `self.saved`, or a behaviour's `moment.saved`"
            )


def _outcome(algorithm: Any) -> list[np.ndarray]:
    """The weights after some updates, and the last batch's actions and bonuses."""
    updates = list[int]()
    while len(set(updates) - {0}) < ITERATIONS:
        updates.append(algorithm.train()["figures"].get("agent_0/updates", algorithm.batches))
    weights, batch = tree.flatten(algorithm.get_weights()), algorithm.last_batch
    if not all(np.isfinite(array).all() for array in weights):
        raise InputError("after a few updates its weights are not finite")
    return [*weights, batch["bonus"], *(steps.actions for steps in batch["steps"])]


def _are_equal(one: list[np.ndarray], other: list[np.ndarray]) -> bool:
    return all(map(np.array_equal, one, other, strict=True))
