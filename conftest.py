import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
# The same defaults as the Makefile's, for a direct call of pytest.
os.environ.setdefault("TRITWAVE_DATA", str(Path(__file__).parent / "../shared/data"))
os.environ.setdefault("TRITWAVE_QUICK_BUILD", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # each of pytest's workers has one core
gc.set_threshold(100_000)  # by default, collections take a sixth of each elaboration


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail tests that lack data or a tool")


def apply_no_skips(report, config):
    if report.skipped and config.getoption("no_skips"):
        report.outcome, report.longrepr = "failed", str(report.longrepr)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return apply_no_skips((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """A module-level `importorskip` skips during collection, before any test has a report."""
    return apply_no_skips((yield), collector.config)


@pytest.fixture(scope="session")
def data():
    """The directory of real recordings, which the project does not contain."""
    directory = Path(os.environ["TRITWAVE_DATA"])
    if not directory.is_dir():
        pytest.skip(f"no real recordings at {directory}: set TRITWAVE_DATA")
    return directory.resolve()


@pytest.fixture(scope="session")
def program():
    """Finds a program from .ci/debian-packages, which pip cannot install."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")
