"""The trainable behind `train`. It writes nothing: rows and checkpoints travel to the driver in its results.

So nodes need no shared storage, a folder has one writer, and the driver always holds a recent state of every
trial, to save on Ctrl-C or to retry from.
"""

import time
import traceback
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ray import tune
from ray.exceptions import RayError, RayTaskError

from novelty_envs.documents import InputError
from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.runs import visits
from rllib_novelty.runs.checkpoint import pack, unpack
from rllib_novelty.runs.trial_folder import Row

ORDER, REPORT = "order", "report"
WORK_PER_PACKING = 50  # a large state is sent less often, so that packing it stays near 2% of the time


@dataclass(repr=False)
class Order:
    config: TrialConfig
    checkpoint: bytes | None
    report_seconds: float


@dataclass(repr=False)
class Report:
    rows: list[Row] = field(default_factory=list)
    checkpoint: bytes | None = None  # the state after the last of the rows
    finished: bool = False
    error: str | None = None
    visit_maps: dict[int, np.ndarray] = field(default_factory=dict)  # by iteration


class Worker(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Order]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory(config[ORDER].config.bundles)

    def setup(self, config: dict[str, Order]) -> None:
        self._order = config[ORDER]
        self.config: dict[str, Order] = {}  # Tune would send the config back with every result
        self._algorithm: Any = None
        self._interval = self._order.report_seconds

    def reset_config(self, new_config: dict[str, Order]) -> bool:
        """A reused actor keeps its imports and compiled code, and nothing else."""
        self.cleanup()
        self.setup(new_config)
        return True

    def step(self) -> dict[str, Any]:
        """A lost process is raised, and retried. Any other error would only happen again, and is reported."""
        report = Report()
        try:
            self._work(report)
        except Exception as error:
            cause = error.cause if isinstance(error, RayTaskError) else error  # one that an EnvRunner raised
            if isinstance(cause, RayError | ConnectionError):
                raise
            known = isinstance(cause, FloatingPointError | InputError)
            report.error = str(cause) if known else "".join(traceback.format_exception(error)).strip()
        return {REPORT: report, "done": report.finished or report.error is not None}

    def _work(self, report: Report) -> None:
        # Imported here: the driver needs this class, but neither RLlib nor torch, which take seconds to load.
        from rllib_novelty.algorithm.ippo import IPPOConfig
        from rllib_novelty.callbacks.metrics import FIGURES

        if self._algorithm is None:
            self._algorithm = IPPOConfig().for_trial(self._order.config).build_algo()
            if self._order.checkpoint:
                self._algorithm.set_state(unpack(self._order.checkpoint))
        deadline = time.monotonic() + self._interval
        while not self._algorithm.finished and (not report.rows or time.monotonic() < deadline):
            report.rows.append(self._algorithm.train()[FIGURES])
            is_due = self._algorithm.finished or visits.is_kept(self._algorithm.batches)
            if is_due and (maps := self._algorithm.diagnostics.visit_maps()) is not None:
                report.visit_maps[self._algorithm.batches] = maps
        start = time.process_time()
        report.checkpoint, report.finished = pack(self._algorithm.get_state()), self._algorithm.finished
        self._interval = max(self._order.report_seconds, WORK_PER_PACKING * (time.process_time() - start))

    def cleanup(self) -> None:
        if self._algorithm is not None:
            self._algorithm.stop()
