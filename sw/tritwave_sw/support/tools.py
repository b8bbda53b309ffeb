"""Running external programs."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import PIPE, STDOUT

from ..errors import ToolError


def run_tool(
    command: Sequence[str | Path],
    directory: Path,
    env: Mapping[str, str] | None = None,
    name: str = "",
) -> str:
    """Return the command's output. On failure, raise `ToolError` with its last 30 lines."""
    result = subprocess.run(command, cwd=directory, env=env, text=True, stdout=PIPE, stderr=STDOUT)
    if result.returncode:
        tail = result.stdout.splitlines()[-30:]
        raise ToolError("\n".join([f"{name or command[0]} failed:", *tail]))
    return result.stdout
