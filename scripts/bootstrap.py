"""Synchronise `.venv` with `.python-version` and `uv.lock`. The arguments are extras to install.

It runs before the environment exists, so it needs only Python 3.9 and the standard library.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
TOOLS = ROOT / ".tools"  # uv and a conda-forge interpreter, where the machine lacks them
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
UV_REQUIREMENT = "uv~=0.14.1"
CONDA_INSTALL_SCRIPT = """
import asyncio, sys, rattler
async def install(specification, prefix):
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [specification], virtual_packages=system)
    await rattler.install(records, prefix, show_progress=False)
asyncio.run(install(*sys.argv[1:]))
"""


def run_command(*command: str | Path) -> None:
    """Run a command with its output on stderr, so that stdout holds only the target's results."""
    environment = {**os.environ, "UV_PROJECT_ENVIRONMENT": str(VENV)}
    subprocess.run(command, cwd=ROOT, env=environment, stdout=sys.stderr, check=True)


def get_output(*command: str | Path) -> str:
    """Return a command's stdout, or an empty string if the command is missing or fails."""
    try:
        result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return result.stdout.strip()


def install_tool(requirement: str) -> Path:
    """Install a package in the tools environment, and return that environment's `bin` directory."""
    directory = TOOLS / "venv"
    if not get_output(directory / "bin/python", "-m", "pip", "--version"):
        if find_spec("ensurepip") is None:
            sys.exit(
                f"cannot install {requirement}: {sys.executable} has no module ensurepip "
                "(on Debian and Ubuntu, install the package python3-venv)"
            )
        run_command(sys.executable, "-m", "venv", "--clear", directory)
    pip = directory / "bin/python", "-m", "pip", "--disable-pip-version-check"
    run_command(*pip, "install", "--quiet", requirement)
    return directory / "bin"


def find_uv() -> str | Path:
    return shutil.which("uv") or install_tool(UV_REQUIREMENT) / "uv"


def has_required_version(python: Path) -> bool:
    return get_output(python, "--version").startswith(f"Python {PYTHON_VERSION}.")


def find_python(uv: str | Path) -> str | Path:
    """Return an installed interpreter, or else install one through uv, or else from conda-forge."""
    find_command = uv, "python", "find", "--system", "--no-project", PYTHON_VERSION
    conda_python = TOOLS / f"python-{PYTHON_VERSION}/bin/python"
    if installed := get_output(*find_command):
        return installed
    if has_required_version(conda_python):
        return conda_python
    print(f"Installing Python {PYTHON_VERSION}", file=sys.stderr)
    get_output(uv, "python", "install", "--no-bin", PYTHON_VERSION)
    if installed := get_output(*find_command):
        return installed
    installer = install_tool("py-rattler") / "python"
    specification = f"python {PYTHON_VERSION}.* *_cp{PYTHON_VERSION.replace('.', '')}"
    run_command(installer, "-c", CONDA_INSTALL_SCRIPT, specification, conda_python.parents[1])
    return conda_python


def sync_environment(extras: list[str]) -> None:
    inputs = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "uv.lock")]
    # The path is an input because scripts and the editable install contain it.
    digest = hashlib.sha256(b"\0".join([*inputs, bytes(ROOT)])).hexdigest()[:16]
    stamps = [VENV / f"synced-{name}-{digest}" for name in ("core", *extras)]
    reusable = has_required_version(VENV / "bin/python")
    if reusable and all(stamp.exists() for stamp in stamps):
        return
    uv = find_uv()
    python = VENV / "bin/python"
    if not reusable or get_output(VENV / "bin/pip", "--version") == "":
        run_command(uv, "venv", "--quiet", "--clear", "--seed", "--python", find_python(uv), VENV)
    for stamp in VENV.glob("synced-*"):
        if not stamp.name.endswith(digest):
            stamp.unlink()
    print(f"Installing tritwave{extras or ''} into .venv".replace("'", ""), file=sys.stderr)
    # Where Python may not write bytecode, it would otherwise compile each library at each start.
    options = ["--compile-bytecode", *(f"--extra={extra}" for extra in extras)]
    run_command(uv, "sync", "--quiet", "--frozen", "--inexact", "--python", python, *options)
    for stamp in stamps:
        stamp.touch()


if __name__ == "__main__":
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # `make -j` may run several install targets at once
        try:
            sync_environment(sys.argv[1:])
        except subprocess.CalledProcessError as error:
            sys.exit(f"cannot install .venv: {error.cmd[0]} exited with status {error.returncode}")
