import inspect
import os
import secrets
from contextlib import ExitStack
from pathlib import Path

os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)  # or two Rays that start at once race to write its file
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # here JAX takes longer to compile than to run
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).parent / "support/startup"), os.environ.get("PYTHONPATH")])
)

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Figures that Ray gathers for its dashboard, several times a second for as long as the tests run.
UNREAD = {
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "REPORTER_UPDATE_INTERVAL_MS": "3600000",
    "RAY_LOG_MONITOR_MANY_FILES_THRESHOLD": "0",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that asks for Ray has the marker `cluster`. Those come last, since an idle Ray takes time too."""
    for item in items:
        if "local_ray" in item.fixturenames:
            item.add_marker(pytest.mark.cluster)
    items.sort(
        key=lambda item: "local_ray" in item.fixturenames or "num_env_runners" in inspect.getsource(item.function)
    )


@pytest.fixture(scope="session", autouse=True)
def known_frames():
    """RLlib calls `inspect.stack()` for each connector that is made. For a frame without a file, as xdist's are,
    that searches every loaded module, and does not remember that it found nothing."""
    for frame in inspect.stack():
        if frame.filename.startswith("<"):
            inspect.modulesbyfile[frame.filename] = "__main__"


@pytest.fixture(autouse=True)
def seeded_torch():
    """Or a network's first weights would depend on the tests that have run before."""
    import torch

    torch.default_generator.manual_seed(0)


@pytest.fixture(scope="session")
def local_ray():
    """With two CPUs on any machine: room for an EnvRunner, and few workers to start."""
    from rllib_novelty.cluster.connection import connected, environment

    with ExitStack() as stack:  # Ray outlasts the variables, which the tests' own Ray nodes must not inherit
        with environment({"RAY_OVERRIDE_RESOURCES": '{"CPU": 2}'} | UNREAD):
            stack.enter_context(connected("local"))
        yield


@pytest.fixture
def build(request):
    """`build_algorithm`, for the small map unless told otherwise, and stopped after the test."""
    from cases import SMALL
    from rllib_novelty import build_algorithm

    built = []

    def build(**settings):
        if settings.get("num_env_runners"):
            assert request.node.get_closest_marker("cluster"), "EnvRunners start Ray: mark this test `cluster`"
            request.getfixturevalue("local_ray")
        is_ppo = not {"pqn", "replay", "cds", "maven", "vdn", "qmix", "qplex"} & {
            settings.get("learner"),
            settings.get("recipe"),
        }
        is_ppo &= not str(settings.get("learner")).endswith(("OnPqn", "OnReplay"))
        small = {key: value for key, value in SMALL.items() if key != "ppo.epochs" or is_ppo}
        built.append(build_algorithm(small | settings))
        return built[-1]

    yield build
    for algorithm in built:
        algorithm.stop()
