"""The one Tune trainable, behind `train` and for a Tuner of the user's own."""

import traceback
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from ray import tune
from ray.exceptions import RayError

from novelty_envs.documents import InputError
from rllib_novelty.experiments.links import Link, OwnTuner
from rllib_novelty.experiments.mailbox import Report
from rllib_novelty.experiments.stepping import algorithm_for, train_for


class NoveltyTrainable(tune.Trainable):
    """One trial as a Trainable for your own `tune.Tuner`, whose `param_space` has the keys of a config file.

    Every ten iterations it reports the newest value of each metric. It stops by `steps` and `stop_at_success`. With
    one more key, `out`, each trial also leaves a run folder in that folder, which must be an absolute path.
    """

    link_for: ClassVar[Any] = OwnTuner  # from a trial's config to its `Link`. `train` sets another

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory(cls.link_for(config).bundles)

    def setup(self, config: dict[str, Any]) -> None:
        self._link: Link = type(self).link_for(config)
        self._link.open(self)
        self._error: str | None = None

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        """A reused actor keeps its imports and compiled code. One that has run a user's code keeps too much."""
        if "algorithm" in vars(self) and self.algorithm.trial.runs_user_code:
            warnings.warn("an actor that has run a user's code is reused. Set reuse_actors=False", stacklevel=1)
        self.cleanup()
        self.setup(new_config)
        return True

    @cached_property
    def algorithm(self) -> Any:
        return algorithm_for(self._link.assignment())

    def step(self) -> dict[str, Any]:
        """A lost process is raised, and retried. Any other error would only happen again.

        That is reported first, with the rows before it, and then raised, so that Tune's trial fails too.
        """
        if self._error:
            raise RuntimeError(self._error)
        report = Report()
        try:
            with self._link.capturing(report):
                train_for(report, self.algorithm, self._link.is_due)
                self._link.add_checkpoint(report, self.algorithm)
        except RayError, ConnectionError:
            raise
        except Exception as error:
            is_explained = isinstance(error, FloatingPointError | InputError)
            self._error = report.error = str(error) if is_explained else traceback.format_exc().strip()
        return self._link.deliver(report)

    def save_checkpoint(self, checkpoint_dir: str | Path) -> None:
        self.algorithm.save_checkpoint(checkpoint_dir)

    def load_checkpoint(self, checkpoint_dir: str | Path) -> None:
        self.algorithm.load_checkpoint(checkpoint_dir)

    def cleanup(self) -> None:
        if algorithm := self.__dict__.pop("algorithm", None):
            self._link.close(algorithm)
            algorithm.stop()
