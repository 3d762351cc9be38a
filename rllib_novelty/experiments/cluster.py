"""Starting or joining Ray, and finding out whether a trial can ever be placed on it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import ray
from ray._private import ray_constants

from novelty_envs.documents import InputError

Resources = dict[str, float]

NO_TELEMETRY = {"RAY_USAGE_STATS_ENABLED": "0"}
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # whatever its name says, this works on Linux too


@contextmanager
def environment(defaults: dict[str, str]) -> Iterator[None]:
    """Sets the variables that the user has not, for a while."""
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """The caller's Ray if there is one, else the cluster at `address` or RAY_ADDRESS, else a Ray of our own."""
    if ray.is_initialized():
        yield
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    if "://" in address:
        raise InputError(f"--address {address}: give `auto` or the head's HOST:PORT, or use `ray job submit`")
    own = address == "local"
    clustering = ray_constants.ENABLE_RAY_CLUSTER
    ray_constants.ENABLE_RAY_CLUSTER = not own and clustering  # this process read the variable on importing Ray
    with environment(NO_TELEMETRY | (LOOPBACK_ONLY if own else {})):
        try:
            try:
                ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.CRITICAL)
            except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
                raise InputError(f"cannot reach Ray at '{address}': {error}") from None
            except Exception as error:  # on an overloaded machine, Ray's timeout is a bare Exception
                raise OSError(f"Ray did not start: {error}") from error
            yield
        finally:
            ray.shutdown()
            ray_constants.ENABLE_RAY_CLUSTER = clustering


def reachable_nodes() -> list[tuple[Resources, int]]:
    """Each kind of node that the cluster has or can start, and how many of it; -1 for no limit."""
    scaling = ray._private.state.state.get_cluster_config()  # Ray has no public way to the autoscaler's limits
    groups = [(dict(group.resources), group.max_count) for group in scaling.node_group_configs] if scaling else []
    return groups or [(node["Resources"], 1) for node in ray.nodes() if node["Alive"]]


def check_fit(bundles: list[Resources], nodes: list[tuple[Resources, int]]) -> None:
    """Tune would wait for ever for a trial that does not fit."""
    cpus, gpus = sum(bundle["CPU"] for bundle in bundles), bundles[0].get("GPU", 0)
    nodes = [(resources, count) for resources, count in nodes if count and resources.get("CPU", 0) >= 1]
    if gpus and not any(resources.get("GPU", 0) >= gpus for resources, _ in nodes):
        raise InputError(f"num_gpus: a trial needs {gpus:g}, and Ray has no node with a GPU and can start none")
    available = sum(int(resources["CPU"]) * (count if count > 0 else cpus) for resources, count in nodes)
    if available < cpus:
        raise InputError(
            f"num_env_runners: a trial needs {cpus:g} CPUs, one for itself and one for each runner, "
            f"and Ray has or can get {available:g}"
        )
