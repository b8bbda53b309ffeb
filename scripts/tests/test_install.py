"""Installed copies, in fresh environments outside the checkout, with spaces in every path."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tritwave_tb.simulators.toolchain import get_verilator_toolchain

ROOT = Path(__file__).parents[2]
PARTS = ("sw", "hw", "tb", "scripts", "pyproject.toml", "README.md", "LICENSE", ".gitignore")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a command in isolation from the checkout. Only Verilator is reused."""
    cache, work_directory = map(tmp_path_factory.mktemp, ("cache", "my work"))
    if prefix := get_verilator_toolchain().prefix:
        (cache / prefix.name).symlink_to(prefix)
    env = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "TRITWAVE", "GIT_"))}
    env["TRITWAVE_CACHE"] = str(cache)

    def run(*command, status=0):
        result = subprocess.run(
            command, cwd=work_directory, env=env, capture_output=True, text=True
        )
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    return run


@pytest.fixture(scope="module")
def source(run, program, tmp_path_factory):
    """A git repository of the working tree."""
    directory = tmp_path_factory.mktemp("my source")
    for part in PARTS:
        (shutil.copytree if (ROOT / part).is_dir() else shutil.copy)(ROOT / part, directory / part)
    git = program("git"), "-C", directory, "-c", "user.name=test", "-c", "user.email=test@localhost"
    for command in ("init", "add .", "commit --no-gpg-sign -m all"):
        run(*git, *command.split())
    return directory


@pytest.fixture(scope="module")
def constraints(run, tmp_path_factory):
    """The locked versions, as a pip constraints file."""
    path = tmp_path_factory.mktemp("lock") / "constraints.txt"
    options = "--frozen", "--all-extras", "--no-hashes", "--no-emit-project"
    run(sys.executable, "-m", "uv", "export", "--project", ROOT, *options, "-o", path)
    return path


def test_pip_on_python_3_15_reports_required_version(source, run, tmp_path):
    options = "--python-version", "3.15", "--only-binary", ":all:", "--dry-run"
    run(sys.executable, "-m", "venv", tmp_path)
    error = run(tmp_path / "bin/pip", "install", *options, source, status=1)
    (line,) = (line for line in error.splitlines() if line.startswith("ERROR"))
    assert "requires a different Python" in line and ">=3.14" in line


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_package_works_without_torch(origin, source, constraints, run, tmp_path):
    directory = tmp_path / "my tools"
    run(sys.executable, "-m", "venv", directory / "venv")
    python, tritwave = directory / "venv/bin/python", directory / "venv/bin/tritwave"
    options = "--no-compile", "-c", constraints
    target = f"git+{source.as_uri()}"
    if origin == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", directory, source)
        (target,) = directory.glob("*.whl")
    run(python, "-m", "pip", "install", *options, target)
    assert "No module named 'torch'" in run(python, "-c", "import torch", status=1)
    assert run(python, "-c", "import tritwave; print(tritwave.__file__)").startswith(str(directory))

    network = shutil.copy(ROOT / "examples/waves.safetensors", directory)
    tiny_options = "--config", "tiny", "--network", network, "--json"
    simulated = json.loads(run(tritwave, "sim", *tiny_options, "--html", directory / "my run.html"))
    assert (simulated["label"], simulated["mismatches"]) == ("right_hand_wave", 0)
    assert "inferences match" in (directory / "my run.html").read_text()
    generated = json.loads(run(tritwave, "generate", *tiny_options, "--out", directory / "my rtl"))
    assert f"module {generated['top']}" in (directory / f"my rtl/{generated['top']}.v").read_text()
    example = shutil.copy(ROOT / "examples/golden_scores.py", directory)
    assert "vote for left_arm_clockwise" in run(python, example)

    for command in ([tritwave, "train", "gesture"], [python, "-c", "from tritwave import fold"]):
        advice = run(*command, status=3 if tritwave in command else 1)
        assert "this needs torch" in advice and "-m pip install" in advice
    advice = run(tritwave, "import", "none.onnx", status=3)
    run(*shlex.split(advice.split("`")[1]), *options)
    assert "none.onnx: No such file" in run(tritwave, "import", "none.onnx", status=2)
