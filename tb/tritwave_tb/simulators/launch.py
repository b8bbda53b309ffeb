"""Running cocotb tests in a built simulator."""

import os
import select
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from xml.etree import ElementTree

from cocotb_tools import config as cocotb_config
from find_libpython import find_libpython

from tritwave_sw.errors import ToolError

from ..build import Simulator
from .interface import PROGRESS_FD_VARIABLE

TIMEOUT_SECONDS = 600  # the longest time between progress lines
_LOG_TAIL_LINES = 40
# cocotb's default entry points. Garbage collection would take a quarter of their time, and then
# visit the imported modules' objects again in each full collection and at exit.
_ENTRY_POINTS = (
    "gc:disable",
    "cocotb.logging:_configure",
    "cocotb._init:init_package_from_simulation",
    "cocotb.regression:_run_regression",
    *("gc:freeze", "gc:enable"),
)


def run_cocotb_tests(
    simulator: Simulator,
    module: str | Path,
    directory: Path,
    *,
    env: Mapping[str, str] = {},
    seed: int = 1,
    waves: Path | None = None,
) -> Iterator[str]:
    """Run the cocotb tests of `module` in `directory`, and yield their progress lines.

    `seed` determines the random initial state of registers and RAMs. Raise `ToolError` if the
    simulator crashes or times out, if a test fails, or if no test ran.
    """
    log_path, results_path = directory / "simulator.log", directory / "results.xml"
    results_path.unlink(missing_ok=True)
    cocotb_env = _build_environment(simulator, module, results_path, seed)
    command = [*simulator.command, "+verilator+rand+reset+2", f"+verilator+seed+{seed % 2**30 + 1}"]
    if waves:
        waves.parent.mkdir(parents=True, exist_ok=True)
        command += ["--trace", "--trace-file", str(waves.absolute())]
    command += simulator.plusargs
    read_fd, write_fd = os.pipe()
    with log_path.open("w") as log, open(read_fd, "rb", buffering=0) as progress_pipe:
        process = subprocess.Popen(
            command,
            cwd=directory,
            env={**os.environ, **cocotb_env, PROGRESS_FD_VARIABLE: str(write_fd), **env},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[write_fd],
        )
        os.close(write_fd)
        try:
            while select.select([progress_pipe], [], [], TIMEOUT_SECONDS)[0]:
                if not (line := progress_pipe.readline()):
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(TIMEOUT_SECONDS)
                    break
                yield line.decode().strip()
        finally:
            timed_out = process.poll() is None
            process.kill()
            process.wait()
    if timed_out:
        failure: str | None = f"timed out after {TIMEOUT_SECONDS} s without progress"
    else:
        failure = _find_failure(process.returncode, results_path)
    if failure:
        lines = log_path.read_text(errors="replace").splitlines()
        errors = [line for line in lines if " INFO " not in line and "**" not in line]
        raise ToolError(
            "\n".join([f"the simulation failed: {failure}", *errors[-_LOG_TAIL_LINES:]])
        )


def _build_environment(
    simulator: Simulator, module: str | Path, results_path: Path, seed: int
) -> dict[str, str]:
    """Return cocotb's environment variables. `module` is a file or an importable name."""
    if not (libpython := find_libpython()):
        raise ToolError(f"cocotb needs Python's shared library, and {sys.executable} has none")
    python_paths = [os.path.abspath(path) for path in sys.path]
    module_name, rewritten_files = str(module), ""
    if isinstance(module, Path):
        python_paths.insert(0, str(module.parent))
        module_name, rewritten_files = module.stem, module.name
    library_paths = [str(cocotb_config.libs_dir), os.environ.get("LD_LIBRARY_PATH")]
    return {
        "GPI_USERS": f"{libpython};{_find_pygpi_entry_point()}",
        "PYGPI_USERS": ",".join(_ENTRY_POINTS),
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(python_paths),
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, library_paths)),
        "OPENBLAS_NUM_THREADS": "1",
        "TOPLEVEL_LANG": "verilog",
        "COCOTB_TOPLEVEL": simulator.top,
        "COCOTB_TEST_MODULES": module_name,
        "COCOTB_RESULTS_FILE": str(results_path),
        "COCOTB_RANDOM_SEED": str(seed),
        "COCOTB_TRUST_INERTIAL_WRITES": "0" if simulator.four_state else "1",
        "COCOTB_REWRITE_ASSERTION_FILES": rewritten_files,
    }


def _find_pygpi_entry_point() -> str:
    """Do as `cocotb_config.pygpi_entry_point`, which takes long to import cocotb and pytest."""
    module = PathFinder.find_spec("simulator", [str(cocotb_config.base_cocotb_dir)])
    assert module
    return f"{module.origin},initialize"


def _find_failure(exit_status: int, results_path: Path) -> str | None:
    if exit_status != 0 or not results_path.exists():
        return f"the simulator exited early, with status {exit_status}"
    test_cases = list(ElementTree.parse(results_path).iter("testcase"))
    failed_names = [
        case.attrib["name"]
        for case in test_cases
        if any(child.tag in ("failure", "error") for child in case)
    ]
    if failed_names:
        return f"failures in {', '.join(failed_names)}"
    if all(case.find("skipped") is not None for case in test_cases):
        return "no test ran"
    return None
