"""Finding Verilator, or installing it with its own C++ compiler from conda-forge."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock

from tritwave_sw.errors import ToolError
from tritwave_sw.support.cache import get_cache_root
from tritwave_sw.support.tools import run_tool

MIN_VERSION = (5, 36)  # the oldest that cocotb supports
VERSION = "5.052"
PACKAGES = (f"verilator={VERSION}", "zlib=1.3", "lz4-c=1.10")
_SEARCH_PATHS = {"PATH": "bin", "CPATH": "include", "LIBRARY_PATH": "lib"}


@dataclass(frozen=True)
class Toolchain:
    version: str
    prefix: Path | None = None  # the conda environment, or None for the tools on PATH

    def run(self, command: Sequence[str | Path], directory: Path) -> str:
        """Run `command` in `directory`, and return its output."""
        env = dict(os.environ)
        if self.prefix:
            env.pop("VERILATOR_ROOT", None)
            for name, subdirectory in _SEARCH_PATHS.items():
                entries = [str(self.prefix / subdirectory), env.get(name)]
                env[name] = os.pathsep.join(filter(None, entries))
        return run_tool(command, directory, env)


@cache
def get_verilator_toolchain() -> Toolchain:
    """Return the Verilator on PATH if it is at least `MIN_VERSION`, or else install one."""
    if shutil.which("verilator"):
        match = re.search(r"(\d+)\.(\d+)", run_tool(["verilator", "--version"], Path()))
        if match and tuple(map(int, match.groups())) >= MIN_VERSION:
            return Toolchain(match[0])
    prefix = get_cache_root() / f"verilator-{VERSION}"
    if re.search(r"\s", str(prefix)):
        raise ToolError(f"Verilator cannot run from {prefix}: set TRITWAVE_CACHE, without spaces")
    # A conda environment cannot be moved, so a marker file records that it is complete.
    with FileLock(f"{prefix}.lock"):
        if not (marker := prefix / "installed").exists():
            print(f"Installing Verilator {VERSION} in {prefix} (1.3 GB, once)", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            with ThreadPoolExecutor(1) as pool:  # a notebook's main thread has an event loop
                pool.submit(asyncio.run, _install_packages(prefix)).result()
            marker.touch()
    return Toolchain(VERSION, prefix)


async def _install_packages(prefix: Path) -> None:
    import rattler

    try:
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=system)
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:  # rattler's errors share no other base
        advice = f"put Verilator {MIN_VERSION[0]}.{MIN_VERSION[1]:03} or later on PATH"
        raise ToolError(f"cannot install Verilator from conda-forge ({advice}): {error}") from None
