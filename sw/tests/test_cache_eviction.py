"""The cache's size limit."""

import subprocess
import sys

import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.support.cache import cache_files, get_or_build
from tritwave_sw.support.cache_index import INDEX_DIRECTORY

# Uses a file entry for each lower-case argument and a directory entry for each other one.
CLIENT = """
import sys
from tritwave_sw.support.cache import cache_files, get_or_build

for name in sys.argv[1:]:
    if name.islower():
        cache_files("frames", [(bytes(1000), name)], lambda data, path: path.write_bytes(data))
    else:
        get_or_build(name, [], lambda directory: (directory / "data").write_bytes(bytes(1000)))
print("ready", flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITWAVE_CACHE", str(tmp_path))
    monkeypatch.delenv("TRITWAVE_CACHE_GB", raising=False)
    return tmp_path


@pytest.fixture
def evict(root, monkeypatch):
    """Evict down to `limit_bytes`, and return the first letter of each remaining entry."""

    def run(limit_bytes):
        monkeypatch.setenv("TRITWAVE_CACHE_GB", str(limit_bytes / 1e9))
        cache_files("frames", [], pytest.fail)
        paths = [*root.glob("frames/*"), *root.glob("sim_build/*/")]
        return "".join(sorted(path.name[0] for path in paths))

    return run


def run_client(names):
    subprocess.run([sys.executable, "-c", CLIENT, *names], input=b"", check=True)


def test_least_recently_used_entries_are_evicted_first(evict):
    run_client("aBcDBa")
    assert [evict(limit) for limit in (4500, 3500, 2500, 1500, 0)] == ["BDac", "BDa", "Ba", "a", ""]


def test_entries_of_a_running_process_are_kept_until_it_is_killed(evict, root):
    run_client("aBc")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", CLIENT, *"Bd"], **pipes) as process:
        assert process.stdout.readline() == b"ready\n"
        assert evict(0) == evict(0) == "Bd"
        process.kill()
    assert evict(0) == ""
    assert not [*root.glob(f"{INDEX_DIRECTORY}/*.lease"), *root.glob("sim_build/*")]


def test_new_build_evicts_old_entries(root, monkeypatch):
    run_client("a")
    monkeypatch.setenv("TRITWAVE_CACHE_GB", "0")
    assert (
        get_or_build("new", [], lambda directory: (directory / "data").touch()) / "data"
    ).exists()
    assert not (root / "frames/a").exists()


def test_user_files_are_never_evicted(evict, root):
    run_client("aBC")
    (entry,) = root.glob("sim_build/B-*/")
    user_paths = [root / "notes", root / "frames" / ("0" * 32), entry / "notes"]
    for path in user_paths:
        path.write_text("user data")
    run_client("B")
    with (root / INDEX_DIRECTORY / "journal").open("a") as journal:
        journal.write('\n["./notes", [], []]\n["frames/')
    assert evict(0) == "0B"
    assert all(path.exists() for path in user_paths)


@pytest.mark.parametrize("value", ["-1", "nan", "20GB"])
def test_invalid_limit_is_rejected_before_the_build(value, monkeypatch):
    monkeypatch.setenv("TRITWAVE_CACHE_GB", value)
    with pytest.raises(InputError, match=f"TRITWAVE_CACHE_GB .*'{value}'"):
        get_or_build("test", [], pytest.fail)
