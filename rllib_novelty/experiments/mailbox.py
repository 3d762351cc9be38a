"""Where the driver leaves a trial's assignment, and a worker its reports.

Both hold a checkpoint. Tune keeps every config, and every result of a running trial, so neither can travel that
way. It also starts a lost trial again with its first config, which would rewind it.
"""

import pickle
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rllib_novelty.config.schema import TrialConfig
from rllib_novelty.runs.metrics import Row


@dataclass(repr=False)
class Assignment:
    config: TrialConfig
    checkpoint: bytes | None = None
    report_seconds: float = 0.0
    initial_weights: bytes | None = None  # for `init_from`


@dataclass(repr=False)
class Report:
    rows: list[Row] = field(default_factory=list)
    checkpoint: bytes | None = None  # the state after the last of the rows
    finished: bool = False
    error: str | None = None
    visit_maps: dict[int, np.ndarray] = field(default_factory=dict)  # by iteration
    warnings: list[str] = field(default_factory=list)  # what the user should know of the environment or the bonus
    output: str = ""  # what the trial has printed


class Mailbox:
    """A handle that can be sent to workers. The messages wait in a small actor beside the driver."""

    def __init__(self) -> None:
        class Messages:  # defined here and holding bytes, so that its process imports nothing of ours
            def __init__(self) -> None:
                self.messages: dict[str, bytes] = {}

            def put(self, key: str, message: bytes) -> None:
                self.messages[key] = message

            def take(self, key: str) -> bytes:
                return self.messages.pop(key)

        beside_driver = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self._actor = ray.remote(num_cpus=0, scheduling_strategy=beside_driver)(Messages).remote()

    def put(self, key: str, message: Any) -> None:
        ray.get(self._actor.put.remote(key, pickle.dumps(message)))

    def take(self, key: str) -> Any:
        return pickle.loads(ray.get(self._actor.take.remote(key)))

    def close(self) -> None:
        ray.kill(self._actor)
