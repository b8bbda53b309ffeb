"""The time and memory of a command, run as a subprocess."""

import os
import sys
import time
from pathlib import Path

from tritwave_sw.support.tools import run_tool

_MAIN = "import sys, tritwave.cli; sys.exit(tritwave.cli.main())"
# A process's peak memory starts at its parent's, so a small intermediate process runs it.
_METER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(*resource.getrusage(resource.RUSAGE_CHILDREN)[:3])"
)


def measure_command(command: str, directory: Path, **variables: str) -> dict[str, float]:
    """Return wall and CPU seconds, and the peak memory of the largest process."""
    arguments = [sys.executable, "-c", _METER, sys.executable, "-c", _MAIN, *command.split()]
    start = time.perf_counter()
    output = run_tool(arguments, directory, os.environ | variables, f"tritwave {command}")
    user, system, peak = map(float, output.split()[-3:])
    peak *= 1 if sys.platform == "darwin" else 1024
    return {"wall_s": time.perf_counter() - start, "cpu_s": user + system, "peak_mb": peak / 1e6}
