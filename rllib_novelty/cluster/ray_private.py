"""Every private name of Ray's that this package uses, each with its reason.

Ray is pinned to 2.61. Before raising that pin, run tests/cluster/test_ray_private.py, which tries each of these on
the real Ray and fails if another module uses a private name.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
import ray
from ray._private import ray_constants, state, utils, worker


@contextmanager
def loopback_only() -> Iterator[None]:
    """Makes a Ray that starts here listen on loopback. Ray reads the public variable for that once, on import."""
    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


@contextmanager
def without_counting_loggers() -> Iterator[None]:
    """For its usage statistics, even when they are off, Tune takes seconds to import each logger's package."""
    from ray.air._internal import usage

    before, usage.tag_callbacks = usage.tag_callbacks, lambda callbacks: False
    try:
        yield
    finally:
        usage.tag_callbacks = before


def usable_cores() -> int:
    """Ray knows a container's share of the cores, and Numba those that `taskset` or Slurm allows this process."""
    allowed = numba.config.NUMBA_DEFAULT_NUM_THREADS
    return min(utils.get_num_cpus(override_docker_cpu_warning=True), allowed)


def was_started_here() -> bool:
    """Whether this process started the running Ray, which then cannot grow. `ray.init()` tells only its caller."""
    return bool(worker._global_node and worker._global_node.is_head())


def reported_node_groups() -> list[tuple[dict[str, float], int]]:
    """The resources and the largest number of each kind of node, where the platform reports them.

    -1 stands for no limit. Ray has no public way to an autoscaler's limits.
    """
    reported = state.state.get_cluster_config() if ray.is_initialized() else None
    return [(dict(group.resources), group.max_count) for group in reported.node_group_configs] if reported else []


def env_creator(name: str) -> Callable[..., Any] | None:
    """What `register_env` stored under `name`. The registry has a public way in, and none out."""
    from ray.tune.registry import ENV_CREATOR, _global_registry

    return _global_registry.get(ENV_CREATOR, name) if _global_registry.contains(ENV_CREATOR, name) else None


def learner_pipeline(learner: Any) -> Any:
    """A Learner's connectors. The config can add pieces only ahead of RLlib's own, and one of ours goes between."""
    return learner._learner_connector


def is_component_wanted(learner: Any, name: str, components: Any, not_components: Any) -> bool:
    """Whether `get_state` was asked for a component. RLlib's rule for that is in a private method."""
    return bool(learner._check_component(name, components, not_components))


def set_iteration(algorithm: Any, iteration: int) -> None:
    """`Trainable.iteration` has no setter, and RLlib sets it only from a pickled checkpoint."""
    algorithm._iteration = iteration
