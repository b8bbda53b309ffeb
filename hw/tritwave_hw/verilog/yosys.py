"""Yosys in a subprocess, because a Yosys error terminates the process."""

import sys
from pathlib import Path

from tritwave_sw.support.tools import run_tool

_MAIN = "import sys, pyosys.libyosys as y; d = y.Design(); [y.run_pass(c, d) for c in sys.argv[1:]]"


def run_yosys(directory: Path, *commands: str) -> str:
    """Run `commands` in `directory`, and return the log."""
    return run_tool([sys.executable, "-I", "-c", _MAIN, *commands], directory, name="Yosys")
