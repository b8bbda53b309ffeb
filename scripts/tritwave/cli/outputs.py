"""The `--force` option, and overwrite protection for a command's arguments."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tritwave_sw.support.outputs import OutputFiles

# The arguments, of any command, whose values can name input files.
_INPUT_ARGUMENTS = (
    *("recordings", "check", "model", "network", "init", "recipe", "recipe_option"),
    *("config", "base", "cores", "liberty", "sram"),
)


def add_force_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--force",
        action="store_true",
        help="also replace output files that this command did not write, or that were edited",
    )


def check_outputs(args: Namespace, *paths: Path | None) -> OutputFiles:
    """Raise `InputError` unless the command may write `paths`, and return their writer."""
    from tritwave_sw.support.outputs import OutputFiles

    values = [getattr(args, name, None) or [] for name in _INPUT_ARGUMENTS]
    input_paths = tuple(
        Path(str(item).removeprefix("fit:"))
        for value in values
        for item in (value if isinstance(value, list | tuple) else [value])
    )
    outputs = OutputFiles(args.command, input_paths, args.force)
    outputs.check(*paths)
    return outputs
