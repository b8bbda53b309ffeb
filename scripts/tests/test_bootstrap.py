"""scripts/bootstrap.py with the real uv, offline, in a minimal project; and the lock file."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from zipfile import ZipFile

import pytest
from uv import find_uv_bin

from tritwave.cli import main

ROOT = Path(__file__).parents[2]
PYPROJECT = """
[project]
name = "example"
version = "1"
requires-python = ">=3.14"
optional-dependencies.test = []
"""
# `uv venv --seed` installs pip, and the script runs `pip --version`.
PIP_WHEEL_FILES = {
    "pip.py": "def main(): print('pip 1')",
    "pip-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: pip\nVersion: 1\n",
    "pip-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "pip-1.dist-info/entry_points.txt": "[console_scripts]\npip = pip:main\n",
    "pip-1.dist-info/RECORD": "",
}


@pytest.fixture
def run_offline(tmp_path):
    """Runs a command with uv and Python 3.14 on PATH, an empty cache and no uv configuration."""
    (bin_directory := tmp_path / "bin").mkdir()
    (bin_directory / "uv").symlink_to(find_uv_bin())
    (bin_directory / "python3.14").symlink_to(Path(sys.executable).resolve())
    environment = {"PATH": f"{bin_directory}:{os.defpath}", "HOME": str(tmp_path)}
    environment |= {"UV_OFFLINE": "1", "UV_NO_CONFIG": "1"}

    def run(directory, *command, **variables):
        env = environment | variables
        return subprocess.run(command, cwd=directory, env=env, capture_output=True, text=True)

    return run


@pytest.fixture
def checkout(tmp_path, run_offline):
    directory = tmp_path / "my checkout"
    (directory / "scripts").mkdir(parents=True)
    for name in ("scripts/bootstrap.py", ".python-version", "Makefile"):
        shutil.copy(ROOT / name, directory / name)
    (directory / "pyproject.toml").write_text(PYPROJECT)
    run_offline(directory, "uv", "lock").check_returncode()
    return directory


@pytest.fixture
def install(checkout, run_offline, tmp_path):
    """Runs a `make install-*` target, and returns its stderr."""
    with ZipFile(tmp_path / "pip-1-py3-none-any.whl", "w") as wheel:
        for name, text in PIP_WHEEL_FILES.items():
            wheel.writestr(name, text)

    def run_make(extra="core", directory=checkout):
        command = shutil.which("make"), f"install-{extra}", "PYTHON=python3.14"
        result = run_offline(directory, *command, UV_FIND_LINKS=str(tmp_path))
        assert (result.returncode, result.stdout) == (0, ""), result.stderr
        return result.stderr

    return run_make


def get_modification_times(directory):
    return {path: path.lstat().st_mtime_ns for path in directory.rglob("*")}


def test_current_venv_is_not_modified(checkout, install):
    assert "Installing tritwave[test]" in install("test")
    expected = get_modification_times(checkout / ".venv")
    assert install("test") == install("core") == ""
    assert get_modification_times(checkout / ".venv") == expected


@pytest.mark.parametrize("script", ["echo Python 3.15.1", "echo Python 3.13.0", "exit 127"])
def test_venv_of_other_or_missing_python_is_rebuilt(checkout, install, run_offline, script):
    install()
    (marker := checkout / ".venv/marker").touch()
    (python := checkout / ".venv/bin/python").unlink()
    python.write_text(f"#!/bin/sh\n{script}\n")
    python.chmod(0o755)
    assert "Installing" in install()
    assert run_offline(checkout, python, "--version").stdout.startswith("Python 3.14.")
    assert not marker.exists()


@pytest.mark.parametrize("name", ["uv.lock", "pyproject.toml"])
def test_changed_input_synchronises_venv_in_place(checkout, install, name):
    install()
    (marker := checkout / ".venv/marker").touch()
    (checkout / name).write_text((checkout / name).read_text() + "\n")
    assert "Installing" in install() and marker.exists()


def test_moved_checkout_gets_working_scripts(checkout, install, run_offline):
    old_directory = checkout.rename(checkout.with_name("old checkout"))
    install(directory=old_directory)
    old_directory.rename(checkout)
    assert "Installing" in install()
    assert run_offline(checkout, checkout / ".venv/bin/pip").stdout == "pip 1\n"


def test_missing_ensurepip_is_reported_in_one_line(checkout, run_offline):
    code = "import runpy, sys; sys.modules['ensurepip'] = None; "
    code += "runpy.run_path('scripts/bootstrap.py', run_name='__main__')"
    result = run_offline(checkout, sys.executable, "-c", code, PATH=str(checkout))
    (message,) = result.stderr.splitlines()
    assert result.returncode == 1 and "ensurepip" in message and "python3-venv" in message


@pytest.mark.parametrize("extra_dependency", ["", '"absl-py",'])
def test_lock_file_matches_pyproject(extra_dependency, run_offline, tmp_path):
    shutil.copy(ROOT / "uv.lock", tmp_path)
    text, start = (ROOT / "pyproject.toml").read_text(), "\ndependencies = ["
    (tmp_path / "pyproject.toml").write_text(text.replace(start, start + extra_dependency))
    result = run_offline(tmp_path, "uv", "lock", "--check")
    assert (result.returncode != 0) == bool(extra_dependency), result.stderr


def test_lock_file_names_only_default_index():
    text = (ROOT / "uv.lock").read_text()
    sources = {
        item for package in tomllib.loads(text)["package"] for item in package["source"].items()
    }
    assert sources == {("registry", "https://pypi.org/simple"), ("editable", ".")}
    assert set(re.findall(r"\w+://([^/]*)", text)) == {"pypi.org", "files.pythonhosted.org"}


def test_version_option_prints_project_version(capsys):
    expected = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["--version"])
    assert capsys.readouterr().out == f"tritwave {expected}\n"
