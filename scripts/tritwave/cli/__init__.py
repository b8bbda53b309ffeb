"""The `tritwave` command.

Each command is a module with `add_arguments` and `run`, whose docstring is its help. `run` passes
the options to `workflows` and the result to `reports`. It imports them itself, so that `--help` is
fast and no command loads another's libraries.
"""

import argparse
import gc
import os
import select
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from pkgutil import iter_modules
from typing import NoReturn

from tritwave_sw.errors import InputError, ToolError

_HELPER_MODULES = ("eval_detector", "options", "outputs")  # every other module is a command
MISMATCH, BAD_INPUT, FAILURE = 1, 2, 3
INTERRUPTED, BROKEN_PIPE = 130, 141  # 128 + SIGINT and 128 + SIGPIPE, as shells report them


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def get_exit_status(has_failure: bool, has_error: bool = False) -> int:
    """Return the status of a verification run. A wrong result outranks a missing one."""
    return MISMATCH if has_failure else FAILURE if has_error else 0


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="tritwave", description=import_module("tritwave").__doc__)
    parser.add_argument("--version", action="version", version=f"tritwave {version('tritwave')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for _, name, _ in iter_modules(__path__):
        if name in _HELPER_MODULES:
            continue
        module = import_module(f"{__name__}.{name}")
        description = module.__doc__
        command = commands.add_parser(name.rstrip("_"), help=description, description=description)
        command.add_argument("--json", action="store_true", help="print one JSON object per line")
        command.set_defaults(run=module.run, command=name.rstrip("_"))
        module.add_arguments(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    # Imports and elaboration create many long-lived objects, which each collection would visit.
    gc.set_threshold(100_000)
    try:
        return _run_command(argv)
    except BrokenPipeError:
        # The interpreter flushes both streams at exit, which would raise the error again.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return BROKEN_PIPE


def _is_output_closed() -> bool:
    """Whether stdout or stderr has lost its reader. A broken pipe to a tool is a failure."""
    poller = select.poll()
    for descriptor in (1, 2):
        poller.register(descriptor, select.POLLERR | select.POLLHUP)
    return bool(poller.poll(0))


def _run_command(argv: Sequence[str] | None) -> int:
    try:
        try:
            args = make_parser().parse_args(argv)
            return args.run(args) or 0
        finally:
            print(end="", flush=True)  # reports a closed pipe or a full disk now, not at exit
    except InputError as error:
        print("tritwave:", *str(error).splitlines(), file=sys.stderr)
        return BAD_INPUT
    except (ToolError, OSError) as error:
        if isinstance(error, BrokenPipeError) and _is_output_closed():
            raise
        print("tritwave:", error, file=sys.stderr)
        return FAILURE
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        traceback.print_exc()
        return FAILURE
