"""Settings that hold for the whole suite."""

import os

import pytest
from hypothesis import HealthCheck, settings

import porter

pytest.register_assert_rewrite("tests.support")

# TensorFlow switches oneDNN on for some CPUs only, and it moves last bits. A test may ask for it.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

# Property tests draw the same examples on every run, and no test depends on the clock.
settings.register_profile(
    "porter",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("porter")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep a file's tests on one worker, which shares their fixtures, unless it says `spread`."""
    for item in items:
        if not item.get_closest_marker("spread"):
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Fail a `runtimes` test that skips: a green run must mean that the framework was used."""
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and item.get_closest_marker("runtimes"):
        report.outcome = "failed"
        report.longrepr = f"a test on a real runtime may not skip ({report.longrepr[-1]})"
    return report


@pytest.fixture(scope="session")
def lent(tmp_path_factory):
    """The variables under which a child process can import `porter_runtime`."""
    folder = tmp_path_factory.mktemp("lent")
    porter.copy_runtime(folder)
    return {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": ""}
