"""Starting or joining Ray."""

import atexit
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import ray

from novelty_envs.documents import InputError
from rllib_novelty.cluster import ray_private

NO_TELEMETRY = {"RAY_USAGE_STATS_ENABLED": "0"}
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # whatever its name says, this works on Linux too
LEAVING_SECONDS = 3.0  # how long an interrupted command waits for Ray to shut down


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
    with ExitStack() as settings:
        settings.enter_context(environment(NO_TELEMETRY))
        if address == "local":
            settings.enter_context(environment(LOOPBACK_ONLY))
            settings.enter_context(ray_private.loopback_only())
        patience = None
        try:
            _start(address)
            yield
        except KeyboardInterrupt:
            patience = LEAVING_SECONDS
            raise
        finally:
            _shut_down(patience)


def _start(address: str) -> None:
    cores = ray_private.usable_cores() if address == "local" else None
    try:
        ray.init(
            address, num_cpus=cores, include_dashboard=False, log_to_driver=False, logging_level=logging.CRITICAL
        )
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"cannot reach Ray at '{address}': {error}") from None
    except Exception as error:  # on an overloaded machine, Ray's timeout is a bare Exception
        raise OSError(f"Ray did not start: {error}") from error


def _shut_down(patience: float | None) -> None:
    """A signal to the whole process group ends Ray's own processes too, and Ray would wait a minute for them."""
    if patience is None:
        ray.shutdown()
        return
    leaving = threading.Thread(target=ray.shutdown, daemon=True)
    leaving.start()
    leaving.join(patience)
    if leaving.is_alive():
        atexit.unregister(ray.shutdown)


def stay_connected() -> None:
    """Connects as `connected` does, if there is no Ray yet, until the process ends."""
    if not ray.is_initialized():
        connection = ExitStack()
        connection.enter_context(connected(None))
        atexit.register(connection.close)
