"""The build cache under concurrent, killed and failed builds."""

import subprocess
import sys

import pytest

from tritwave_sw.errors import ToolError
from tritwave_sw.support.cache import get_or_build
from tritwave_tb.build import build_simulator

BUILD_SCRIPT = """
import sys
from tritwave_sw.support.cache import get_or_build

def write_files(directory):
    (directory / "first").touch()
    print("building", flush=True)
    input()
    (directory / "second").touch()

print("started", flush=True)
print(*sorted(file.name for file in get_or_build("test", [], write_files).iterdir()))
"""


@pytest.fixture
def start_build(tmp_path, monkeypatch):
    """Returns a function that starts a build process, which blocks halfway on stdin."""
    monkeypatch.setenv("TRITWAVE_CACHE", str(tmp_path))
    processes = []

    def start_process():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        processes.append(process := subprocess.Popen([sys.executable, "-c", BUILD_SCRIPT], **pipes))
        assert process.stdout.readline() == "started\n"
        return process

    yield start_process
    for process in processes:
        process.kill()


def test_concurrent_builds_run_once(start_build):
    first = start_build()
    assert first.stdout.readline() == "building\n"
    second = start_build()
    assert [process.communicate("\n")[0] for process in (first, second)] == ["first second\n"] * 2


def test_killed_build_is_repeated_and_leaves_no_partial_directory(start_build):
    killed = start_build()
    assert killed.stdout.readline() == "building\n"
    waiting = start_build()
    killed.kill()
    assert waiting.communicate("\n")[0] == "building\nfirst second\n"
    entry = get_or_build("test", [], pytest.fail)
    assert [path for path in entry.parent.iterdir() if path.is_dir()] == [entry]


def test_failed_build_is_not_cached(tmp_path):
    (path := tmp_path / "invalid.v").write_text("module top(;")
    for _ in range(2):
        with pytest.raises(ToolError, match="syntax error"):
            build_simulator([path], "top")
